/* Rules and steps that one family of this folder defines and others use too. */
#ifndef FP_OPS_ONNX_NN_SHARED_H
#define FP_OPS_ONNX_NN_SHARED_H

#include "ops/kinds/shapes.h"

/* product.c. The row's `operand` is the index of the second factor; 0 stands for 1. */
fp_status fp_nn_matmul_shape(fp_rule *c);
fp_status fp_nn_gemm_shape(fp_rule *c);
/* Output 0 has the shape of the product of inputs 0 and `second`, and the row's dtype. */
FP_MUST_USE fp_status fp_nn_set_product(fp_rule *c, int second);
/* A factor, transposed as the attributes say. */
fp_ex fp_nn_factor(fp_rule *c, int index);

/* conv.c. The row's `operand` is the index of the weights; 0 stands for 1. */
fp_status fp_nn_conv_shape(fp_rule *c);
fp_status fp_nn_causal_conv_shape(fp_rule *c);
/* Output 0 has the shape of input 0 convolved with weights [M, C / groups, kernel...]. */
FP_MUST_USE fp_status fp_nn_set_convolved(fp_rule *c, const fp_type *w, bool channels_last);
/* The node's convolution of `x` and `w`, which stand for its input and its weights. */
FP_MUST_USE fp_status fp_nn_convolve(fp_rule *c, fp_ex x, fp_ex w, fp_ex *y);

/* integer.c */
fp_dtype fp_nn_qlinear_dtype(const fp_rule *c, int output);

/* linear_attention.c */
fp_status fp_nn_linear_attention_shape(fp_rule *c);
fp_dtype fp_nn_linear_attention_dtype(const fp_rule *c, int output);

/* pool.c */
fp_status fp_nn_pool_shape(fp_rule *c);
fp_status fp_nn_global_pool_shape(fp_rule *c);

/* sample.c */
fp_status fp_nn_grid_sample_shape(fp_rule *c);

/* recurrent.c. Each unrolled step adds to the graph's memory, so there is a limit. */
#define FP_MAX_STEPS 64
fp_status fp_nn_recurrent_shape(fp_rule *c);
FP_MUST_USE fp_status fp_nn_count_steps(fp_rule *c, int64_t length, int *steps);

/* quantize.c */
fp_dtype fp_nn_quantized_dtype(const fp_rule *c, int output);
fp_dtype fp_nn_dequantized_dtype(const fp_rule *c, int output);
fp_status fp_nn_quantize_lower(fp_rule *c);
fp_status fp_nn_dequantize_lower(fp_rule *c);
/* Rounds `x`, adds `zero` unless NULL, and saturates to an integer dtype of at most 16 bits. */
fp_ex fp_nn_round_to(fp_builder *b, fp_ex x, fp_ex zero, fp_dtype dtype);

/* The index that a row's `operand` gives its second operand. */
static inline int fp_nn_second_operand(const fp_rule *c)
{
    return c->node->op->operand ? c->node->op->operand : 1;
}

#endif
