/* Loans: a model's data files that the caller holds in memory, or hands over a piece at a time. */
#ifndef FP_IO_FILE_LOANS_H
#define FP_IO_FILE_LOANS_H

#include "base/map.h"
#include "io/file/mappings.h"

typedef struct {
    const char *name;
    int64_t size_bytes;
    const void *memory; /* or NULL, if there is `read` */
    int (*read)(void *user, int64_t offset, void *buffer, int64_t size_bytes);
    void *user;
} fp_loan;

typedef FP_LIST(fp_loan) fp_loans;

typedef struct {
    fp_bytes bytes;
    int64_t size_bytes;
} fp_lent_file;

/* Maps each name to the fp_lent_file of its last loan. Reading one that is longer than
 * `readable_bytes` fails with FP_UNSUPPORTED. Real files that are opened are added to `files`. */
fp_map *fp_loans_open(fp_arena *arena, const fp_loans *loans, int64_t readable_bytes,
                      fp_files *files);

#endif
