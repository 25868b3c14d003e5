/* Boxes: rectangular parts of a tensor, their grids, and their bytes in a file. */
#ifndef FP_RECIPE_BOX_H
#define FP_RECIPE_BOX_H

#include "recipe/expr.h"

/* A call to read costs about as much as this many bytes more. So what lies no further apart is read
 * together, gaps and all. */
#define FP_CLOSE_BYTES 4096
#define FP_READ_BYTE_NANOSECONDS 0.15

typedef struct {
    int rank;
    int64_t start[FP_MAX_RANK], size[FP_MAX_RANK];
} fp_box;

fp_box fp_box_whole(const int64_t *dims, int rank);
int64_t fp_box_count(const fp_box *box);
bool fp_box_contains(const fp_box *outer, const fp_box *inner);

/* `area` is divided into cells of `size` (smaller at its far edges), numbered in row-major order.
 */
int64_t fp_grid_count(const fp_box *area, const int64_t *size);
fp_box fp_grid_cell(const fp_box *area, const int64_t *size, int64_t index);

/* A box of a dense tensor, as the equal stretches of bytes that make it up, in order. */
typedef struct {
    const fp_expr *tensor; /* gives the shape and dtype */
    const fp_box *box;
    int outer_rank; /* the axes before the stretch */
    int64_t count, bytes_each;
} fp_box_bytes;

fp_box_bytes fp_box_bytes_of(const fp_expr *tensor, const fp_box *box);

/* Where the first stretch begins in the tensor. */
int64_t fp_box_bytes_start(const fp_box_bytes *s);

/* What reading the box asks of its file. Stretches that lie close are read together. */
typedef struct {
    double calls, bytes;
} fp_read_effort;

fp_read_effort fp_box_bytes_effort(const fp_box_bytes *s);

/* These move `size` bytes of the box's own dense form, from `skip` bytes into it. The first reads a
 * leaf; the second writes to a tensor that begins at `offset` in `sink`. */
FP_MUST_USE fp_status fp_box_bytes_read(const fp_box_bytes *s, int64_t skip, char *buffer,
                                        int64_t size, fp_error *err);
FP_MUST_USE fp_status fp_box_bytes_write(const fp_box_bytes *s, fp_sink *sink, int64_t offset,
                                         int64_t skip, const char *buffer, int64_t size,
                                         fp_error *err);

#endif
