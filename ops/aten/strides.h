/* Between PyTorch's strided tensors and recipes, which are dense. */
#ifndef FP_OPS_ATEN_STRIDES_H
#define FP_OPS_ATEN_STRIDES_H

#include "recipe/build.h"

/* Element `index` is at offset + the sum of index[i] * strides[i]. None of these is negative. */
typedef struct {
    fp_shape shape;
    int64_t strides[FP_MAX_RANK];
    int64_t offset;
} fp_strided;

fp_strided fp_strided_dense(fp_shape shape);
/* False unless all are plain numbers. A NULL layout is dense. */
bool fp_strided_of(const fp_type *type, const fp_layout *layout, fp_strided *place);
/* One past its last element; 0 if it has none; INT64_MAX on overflow. */
int64_t fp_strided_extent(const fp_strided *place);
/* Do they differ at most in their offsets, and in the strides of axes of size 1? */
bool fp_strided_alike(const fp_strided *a, const fp_strided *b);

/* The elements of a storage that begins at `bytes`. */
fp_ex fp_ex_stored_strided(fp_builder *b, fp_dtype dtype, const fp_strided *place, fp_bytes bytes);
/* The elements of a storage that is a recipe of rank 1. */
fp_ex fp_ex_strided(fp_builder *b, fp_ex storage, const fp_strided *place);

/* The reverse: a storage for `x`, with its axes in the order that `place` has. Repeated elements
 * are stored once. Gaps are closed, which keeps every `view` of it valid, and `place` is updated.
 */
fp_ex fp_ex_storage_for(fp_builder *b, fp_ex x, fp_strided *place);
/* If `x` only selects from one leaf by strides: that leaf, and the place in it. Else NULL. */
fp_ex fp_ex_viewed_leaf(fp_ex x, fp_strided *place);

#endif
