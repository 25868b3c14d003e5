/* The families of neural-network operators. */
#include "ops/op.h"

extern const fp_family fp_conv_ops, fp_integer_ops, fp_normalize_ops, fp_pool_ops, fp_product_ops,
    fp_quantize_ops, fp_reduce_ops, fp_resize_ops, fp_softmax_ops;

const fp_family *const fp_nn_families[] = {
    &fp_conv_ops,     &fp_integer_ops, &fp_normalize_ops, &fp_pool_ops,    &fp_product_ops,
    &fp_quantize_ops, &fp_reduce_ops,  &fp_resize_ops,    &fp_softmax_ops, NULL,
};
