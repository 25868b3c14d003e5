/* Operators that draw random numbers. They have shapes, and are never folded. */
#include "ops/onnx/tensor/operands.h"

static fp_dtype drawn_dtype(const fp_rule *c, int output)
{
    (void)output;
    return fp_dtype_attr(c, "dtype", c->node->op->result_dtype);
}

static fp_status multinomial_shape(fp_rule *c)
{
    FP_TRY(fp_need_rank(c, 0, 2, 2));
    fp_dim samples = fp_dim_of(fp_attr_int(c->node, "sample_size", 1));
    return fp_set_out_resized(c, 0, drawn_dtype(c, 0), 1, samples);
}

#define DRAWN(fallback, rule) FP_RANDOM, .shape = (rule), drawn_dtype, .result_dtype = (fallback)

static const fp_op rows[] = {
    {"RandomNormal", 1, .in = {0, 0}, DRAWN(FP_F32, fp_shape_stated)},
    {"RandomUniform", 1, .in = {0, 0}, DRAWN(FP_F32, fp_shape_stated)},
    {"Multinomial", 7, .in = {1, 1}, DRAWN(FP_I32, multinomial_shape)},
    {"RandomNormalLike", 1, .in = {1, 1}, FP_RANDOM, .shape = fp_shape_converted,
     .dtype = fp_dtype_chosen},
    {"RandomUniformLike", 1, .in = {1, 1}, FP_RANDOM, .shape = fp_shape_converted,
     .dtype = fp_dtype_chosen},
    {"Bernoulli", 15, .in = {1, 1}, FP_RANDOM, .shape = fp_shape_converted,
     .dtype = fp_dtype_chosen},
};

FP_FAMILY(fp_tensor_random, "", rows);
