/* Where tensor bytes come from and go to. Files implement both (io/file/file.h). */
#ifndef FP_BASE_BYTES_H
#define FP_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Random access, from several threads at once, with no allocation. Embed it in a larger struct. */
typedef struct fp_source {
    /* Reads exactly `size` bytes, or fails naming the file. */
    fp_status (*read)(const struct fp_source *source, int64_t offset, void *buffer, size_t size,
                      fp_error *err);
    /* The descriptor if offsets are plain file offsets, so that the kernel can copy; or -1. */
    int fd;
} fp_source;

typedef struct fp_sink {
    fp_status (*write)(struct fp_sink *sink, int64_t offset, const void *buffer, size_t size,
                       fp_error *err);
    int fd;        /* likewise */
    bool computes; /* on the bytes, so that writers gain by running side by side */
    /* Must the bytes at that offset go through `write`, although there is an `fd`? May be NULL. */
    bool (*must_see)(const struct fp_sink *sink, int64_t offset);
} fp_sink;

/* The start of a byte range: in `source` at `offset`, or else at `memory`. */
typedef struct {
    const fp_source *source;
    int64_t offset;
    const void *memory;
} fp_bytes;

/* Reads `size` bytes from `skip` bytes into the range. */
FP_MUST_USE fp_status fp_bytes_read(fp_bytes bytes, int64_t skip, void *buffer, size_t size,
                                    fp_error *err);

#endif
