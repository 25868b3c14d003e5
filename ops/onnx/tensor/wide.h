/* Single elements in one of the wide dtypes (f32, f64, i64, u64), for this folder's host loops. */
#ifndef FP_OPS_ONNX_TENSOR_WIDE_H
#define FP_OPS_ONNX_TENSOR_WIDE_H

#include "ops/lower/indexing.h"

/* Joins `next` to `*held`. Integers wrap, and NaN wins a minimum or maximum. FP_JOIN_REPLACE takes
 * any dtype. */
void fp_wide_join(fp_dtype dtype, fp_join join, void *held, const void *next);
/* Negative, zero or positive as element `i` of `elements` is below, level with or above element
 * `j`. NaN is above all numbers. */
int fp_wide_compare(fp_dtype dtype, const void *elements, int64_t i, int64_t j);

#endif
