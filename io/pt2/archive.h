/* The container: which kind of zip this is, its program's JSON, and its tensors' storages. */
#ifndef FP_IO_PT2_ARCHIVE_H
#define FP_IO_PT2_ARCHIVE_H

#include "base/json.h"
#include "io/format.h"
#include "io/pt2/long_texts.h"

/* Parameters and persistent buffers are weights; all else that the program holds is a constant. */
typedef enum { FP_PT2_WEIGHTS, FP_PT2_CONSTANTS, FP_PT2_FOLDERS } fp_pt2_folder;

/* One file of bytes, which several tensors may view. As a source it takes its holder's offsets. */
typedef struct {
    fp_source source;
    const fp_source *holder;   /* NULL if the bytes cannot be had: reading is then FP_UNSUPPORTED */
    const fp_zip_entry *entry; /* NULL then too, or if they are lent */
    fp_pt2_folder folder;
    const char *name; /* of the entry, within that folder */
    int64_t offset, size_bytes;
    fp_json meta; /* of its first tensor, whose dtype and device PyTorch loads it with */
} fp_pt2_storage;

/* A config's entry for one tensor or object. */
typedef struct {
    fp_json json, meta;
    bool is_pickled;
    fp_pt2_storage *storage; /* NULL for an empty file, which is no data and not shared data */
} fp_pt2_stored;

typedef struct {
    fp_zip zip;
    const char *root;                     /* "model/", before every entry's name; or "" */
    const char *name;                     /* of the program */
    const fp_zip_entry *entry;            /* that holds it */
    fp_json program;                      /* with marks for its long texts */
    fp_pt2_sources sources;               /* that those marks point to */
    fp_json config_rest[FP_PT2_FOLDERS];  /* what the configs have beside their tensors */
    fp_map *stored[FP_PT2_FOLDERS];       /* by qualified name; empty before PyTorch 2.9 */
    FP_LIST(const fp_zip_entry *) others; /* entries that a writer carries over */
    const char *cannot_fold;              /* as in fp_model */
} fp_pt2_archive;

FP_MUST_USE fp_status fp_pt2_open(fp_arena *arena, const fp_file *file, const fp_supplies *supplies,
                                  fp_pt2_archive *archive, fp_error *err);

/* A copy of an object without the members listed. */
fp_json fp_pt2_without(fp_arena *arena, fp_json object, const char *const *keys);
#define FP_PT2_WITHOUT(arena, object, ...) \
    fp_pt2_without(arena, object, (const char *const[]){__VA_ARGS__, NULL})

/* What follows the root and `prefix` in the entry's name, or NULL. */
const char *fp_pt2_name_under(const fp_pt2_archive *archive, const fp_zip_entry *entry,
                              const char *prefix);
/* Entries' names, root included. */
const char *fp_pt2_program_path(fp_arena *arena, const fp_pt2_archive *archive);
const char *fp_pt2_config_path(fp_arena *arena, const fp_pt2_archive *archive,
                               fp_pt2_folder folder);
const char *fp_pt2_tensor_path(fp_arena *arena, const fp_pt2_archive *archive, fp_pt2_folder folder,
                               const char *name);

/* Stands in for bytes that the archive lacks, so that folds over them can still be planned. */
fp_pt2_storage *fp_pt2_absent_storage(fp_arena *arena, fp_pt2_folder folder, int64_t size_bytes,
                                      fp_json meta);
/* The storage that a source is, or NULL. */
const fp_pt2_storage *fp_pt2_storage_of(const fp_source *source);

#endif
