/* What each file of this folder gives the pipeline. Its opening comment says why it is sound. */
#ifndef FP_PASSES_LIST_H
#define FP_PASSES_LIST_H

#include "passes/rewrite.h"

extern const fp_rewrite fp_small_constant_rewrites[];
extern const fp_rewrite fp_constant_if_rewrites[];
extern const fp_rewrite fp_unroll_rewrites[];
extern const fp_rewrite fp_no_op_rewrites[];
extern const fp_rewrite fp_identity_rewrites[];
extern const fp_rewrite fp_expand_rewrites[];
extern const fp_rewrite fp_fill_rewrites[];
extern const fp_rewrite fp_cast_rewrites[];
extern const fp_rewrite fp_masked_cast_rewrites[];
extern const fp_rewrite fp_reciprocal_rewrites[];
extern const fp_rewrite fp_transpose_rewrites[];
extern const fp_rewrite fp_reshape_rewrites[];
extern const fp_rewrite fp_kept_axis_rewrites[];
extern const fp_rewrite fp_slice_rewrites[];
extern const fp_rewrite fp_sequence_rewrites[];
extern const fp_rewrite fp_conv_pad_rewrites[];
extern const fp_rewrite fp_spelling_rewrites[];
extern const fp_rewrite fp_adapter_rewrites[];
extern const fp_rewrite fp_affine_rewrites[];
extern const fp_rewrite fp_gemm_rewrites[];

fp_status fp_pass_functions(fp_pass *p);
fp_status fp_pass_duplicate_weights(fp_pass *p);
fp_status fp_pass_common(fp_pass *p);
fp_status fp_pass_shape_values(fp_pass *p);

#endif
