/* Operands and attributes that several of this folder's operators read alike. */
#ifndef FP_OPS_ONNX_TENSOR_OPERANDS_H
#define FP_OPS_ONNX_TENSOR_OPERANDS_H

#include "ops/kinds/shapes.h"

/* A list that older versions of an operator hold in `attribute`, and newer ones in input `index`.
 */
bool fp_list_is_given(const fp_rule *c, int index, const char *attribute);
fp_ints fp_list_ints(fp_rule *c, int index, const char *attribute);
fp_elements fp_list_elements(fp_rule *c, int index, const char *attribute);

/* An input that holds a shape. Declines if its length is unknown or above FP_MAX_RANK. */
FP_MUST_USE fp_status fp_in_sizes(fp_rule *c, int index, fp_elements *sizes);
/* An integer input's only element; an opaque symbol if that is not known. */
fp_dim fp_in_element(fp_rule *c, int index);

/* Distinct axes in [0, rank), in the order given. With no list, the first `fallback_count`. */
FP_MUST_USE fp_status fp_axis_list(fp_rule *c, fp_ints list, int fallback_count, int rank,
                                   fp_shape *axes);

/* For rows: the "dtype" attribute, or else input 0's dtype. */
fp_dtype fp_dtype_chosen(const fp_rule *c, int output);
/* For rows: `result_dtype` for output 0, and int64 for the others. */
fp_dtype fp_dtype_stated(const fp_rule *c, int output);

/* The `read` of rows with nothing but an "axis", whose default is the row's. */
fp_status fp_read_axis_attr(fp_rule *c, fp_meaning *m);

#endif
