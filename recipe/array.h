/* Operations on arrays in an evaluator's scratch, as calls to its back end. For block.c. */
#ifndef FP_RECIPE_ARRAY_H
#define FP_RECIPE_ARRAY_H

#include "recipe/block.h"

/* Is there a back end that should still be called? */
bool fp_evaluator_is_live(const fp_evaluator *e);
uintptr_t fp_evaluator_take(fp_evaluator *e, int64_t bytes);

fp_array fp_array_new(fp_evaluator *e, const int64_t *dims, int rank, fp_dtype dtype);
/* Room for an elementwise result, laid out like its operands so that loops run along memory. Where
 * they all repeat along an axis, so does it. */
fp_array fp_array_like(fp_evaluator *e, const fp_array *operands, int count, fp_dtype dtype);
/* Would that room be laid out as `array` is, with no axis repeating? */
bool fp_array_runs_like(const fp_array *array, const fp_array *operands, int count);
bool fp_array_is_dense(const fp_evaluator *e, const fp_array *array, fp_dtype dtype);
/* `array` itself if it is dense, row-major and aligned, else such a copy. */
fp_array fp_array_densify(fp_evaluator *e, const fp_array *array, fp_dtype dtype);

/* Completes `loop` with the arrays, the result first, and runs it. */
void fp_array_loop(fp_evaluator *e, fp_loop *loop, const fp_array *arrays, int count);
void fp_array_copy(fp_evaluator *e, const fp_array *to, const fp_array *from, fp_dtype dtype);
void fp_array_map(fp_evaluator *e, fp_map_kind map, fp_dtype dtype, const fp_array *to,
                  const fp_array *x, const fp_array *y);

fp_array fp_array_reduce(fp_evaluator *e, const fp_expr *reduction, fp_array x);
/* For a product, or a convolution that has been unfolded into one. */
fp_array fp_array_product(fp_evaluator *e, const fp_expr *x, fp_array a, fp_array b);
fp_array fp_array_conv(fp_evaluator *e, const fp_expr *conv, const fp_box *box, fp_array x,
                       fp_array w);

#endif
