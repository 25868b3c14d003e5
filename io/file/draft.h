/* Drafts: files that get their name only once they are whole. */
#ifndef FP_IO_FILE_DRAFT_H
#define FP_IO_FILE_DRAFT_H

#include "io/file/file.h"
#include "io/file/place.h"

/* Unless published, a draft vanishes with its arena. Where the file system has unnamed files, it
 * vanishes with the process too; elsewhere a kill leaves a file called .foldplan-*.tmp. */
typedef struct {
    fp_file *file;
    const fp_place *place;
    char temporary[48]; /* its name for now; empty if it has none */
} fp_draft;

FP_MUST_USE fp_status fp_draft_new(fp_arena *arena, const fp_place *place, fp_draft **draft,
                                   fp_error *err);
/* Sets its size and takes the disk space, so that writing will not run out. */
FP_MUST_USE fp_status fp_draft_reserve(fp_draft *draft, int64_t size_bytes, fp_error *err);
/* Gives it the permissions of the regular file at `model`, if there is one. */
void fp_draft_inherit_mode(fp_draft *draft, const fp_place *model);
/* Drops its temporary name, for a draft that will never be published. */
void fp_draft_hide(fp_draft *draft);

/* Publishes it in one step, in place of whatever has its name. */
FP_MUST_USE fp_status fp_draft_replace(fp_draft *draft, fp_error *err);
/* Publishes it, unless its name is taken. */
FP_MUST_USE fp_status fp_draft_add(fp_draft *draft, fp_error *err);

#endif
