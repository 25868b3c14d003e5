/* What the rows of ai.onnx.ml share. None is evaluated. Where the standard leaves a shape open,
 * they give onnxruntime's. */
#ifndef FP_OPS_ONNX_ML_ML_H
#define FP_OPS_ONNX_ML_ML_H

#include "ops/onnx/tensor/operands.h"

#define FP_ML_DOMAIN "ai.onnx.ml"

/* The items in a list attribute; 0 if there is none. */
static inline int64_t fp_ml_count(const fp_rule *c, const char *name)
{
    const fp_attr *attr = fp_attr_find(c->node, name);
    return attr ? attr->count : 0;
}

/* Input 0 has a row for each sample, or is a single sample. */
static inline fp_dim fp_ml_samples(const fp_rule *c)
{
    return fp_in(c, 0)->rank < 2 ? fp_dim_of(1) : fp_in(c, 0)->dims[0];
}

/* Gives an output a row of that width for each sample. */
static inline fp_status fp_ml_set_rows(fp_rule *c, int index, int64_t width)
{
    if (width <= 0)
        return FP_DECLINE(c, "its attributes do not say how wide its result is");
    fp_dim dims[] = {fp_ml_samples(c), fp_dim_of(width)};
    return fp_set_out(c, index, fp_out_dtype(c, index), 2, dims);
}

#endif
