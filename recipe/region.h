/* Region rules: for this box of a primitive's result, which box of each operand.
 *
 * All are monotone: a smaller box never needs anything that a larger one does not. So what was
 * loaded for a tile serves every block inside it. */
#ifndef FP_RECIPE_REGION_H
#define FP_RECIPE_REGION_H

#include "recipe/box.h"

/* The axes that a primitive runs along for each element of its result: those of a reduction, a
 * product's K, a convolution's channels, the places of a gather. Rank 0 for the others. At the root
 * of a recipe these can be taken a chunk at a time. */
fp_box fp_region_inner(const fp_expr *x);

/* Sets `needed` for a box of the result and a `chunk` of the inner axes (NULL for all). False if
 * the box needs nothing of that operand. */
bool fp_region_of(const fp_expr *x, int operand, const fp_box *box, const fp_box *chunk,
                  fp_box *needed);

/* Can the function compute a part of its result along that axis? */
bool fp_region_splits(const fp_host_function *call, int axis);

/* A reshape pairs runs of axes that hold equal numbers of elements. Ends are exclusive. */
typedef struct {
    int in_begin, in_end, out_begin, out_end;
} fp_axis_group;

/* Advances to the next group; start from zeros. False after the last. */
bool fp_region_next_group(const fp_expr *reshape, fp_axis_group *group);

/* The row-major position of a box's first element, counting only axes `begin` to `end`. */
int64_t fp_region_position(const fp_box *box, const int64_t *dims, int begin, int end);

#endif
