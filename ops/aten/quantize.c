/* Quantization: kept for the compiler to fuse, unless the user asks to fold it. */
#include "ops/aten/rule.h"

/* A scale or zero point in float32; those of a channel-wise operator run along `axis`. */
static fp_ex parameter(fp_rule *c, const char *single, const char *plural)
{
    const char *name = fp_aten_has(c, single) ? single : plural;
    fp_ex x = fp_aten_self(c);
    fp_ex values = fp_aten_has(c, name) ? fp_aten_as(c, name, FP_F32) : fp_ex_real(c->b, FP_F32, 0);
    int64_t axis = fp_attr_int(c->node, "axis", 0);
    if (!x || !values || fp_expr_count(values) == 1)
        return fp_ex_reshape(c->b, values, (fp_shape){0});
    if (axis < -x->rank || axis >= x->rank)
        return fp_ex_refuse(c->b, "its axis does not fit its input");
    return fp_nn_along(c->b, values, (int)(axis < 0 ? axis + x->rank : axis), x->rank);
}

/* PyTorch multiplies by the inverse of the scale. A Python number is inverted in double. */
static fp_ex quantized(fp_rule *c, bool inverts_in_double)
{
    fp_builder *b = c->b;
    double scale = inverts_in_double ? fp_attr_float(c->node, "scale", 0) : 0;
    fp_ex inverse = scale != 0 ? fp_ex_real(b, FP_F32, 1 / scale)
                               : over(b, fp_ex_real(b, FP_F32, 1), parameter(c, "scale", "scales"));
    fp_ex steps = times(b, fp_ex_cast(b, fp_aten_self(c), FP_F32), inverse);
    steps = plus(b, fp_ex_unary(b, FP_ROUND, steps), parameter(c, "zero_point", "zero_points"));
    steps = fp_ex_binary(b, FP_MAX, steps, fp_aten_as(c, "quant_min", FP_F32));
    return fp_ex_binary(b, FP_MIN, steps, fp_aten_as(c, "quant_max", FP_F32));
}

static fp_ex dequantized(fp_rule *c, fp_ex steps)
{
    steps = minus(c->b, fp_ex_cast(c->b, steps, FP_F32), parameter(c, "zero_point", "zero_points"));
    return times(c->b, steps, parameter(c, "scale", "scales"));
}

static fp_status lower_quantize(fp_rule *c)
{
    return fp_aten_set(c, 0, quantized(c, true));
}

static fp_status lower_dequantize(fp_rule *c)
{
    return fp_aten_set(c, 0, dequantized(c, fp_aten_self(c)));
}

static fp_status lower_fake_quantize(fp_rule *c)
{
    return fp_aten_set(c, 0, dequantized(c, quantized(c, false)));
}

#define QUANTIZER(name, rule) ATEN(name, FP_QUANTIZES, FP_KIND_QUANTIZE, .lower = rule)
#define DEQUANTIZER(name, rule) ATEN(name, FP_QUANTIZES, FP_KIND_DEQUANTIZE, .lower = rule)

static const fp_op aten_rows[] = {
    QUANTIZER("fake_quantize_per_tensor_affine", lower_fake_quantize),
    QUANTIZER("fake_quantize_per_channel_affine", lower_fake_quantize),
    QUANTIZER("fake_quantize_per_tensor_affine_cachemask", NULL),
    QUANTIZER("fake_quantize_per_channel_affine_cachemask", NULL),
    QUANTIZER("_fake_quantize_per_tensor_affine_cachemask_tensor_qparams", NULL),
    QUANTIZER("_fake_quantize_learnable_per_tensor_affine", NULL),
    QUANTIZER("_fake_quantize_learnable_per_channel_affine", NULL),
    QUANTIZER("quantize_per_tensor", NULL),
    QUANTIZER("quantize_per_channel", NULL),
    /* Of a tensor that is not quantized, this gives the tensor itself. */
    ATEN("dequantize", FP_QUANTIZES | FP_VIEW_OF_INPUT | FP_MAY_COPY, FP_KIND_DEQUANTIZE),
};

static const fp_op decomposed_rows[] = {
    QUANTIZER("quantize_per_tensor", lower_quantize),
    QUANTIZER("quantize_per_channel", lower_quantize),
    DEQUANTIZER("dequantize_per_tensor", lower_dequantize),
    DEQUANTIZER("dequantize_per_channel", lower_dequantize),
    QUANTIZER("quantize_per_token", NULL),
    DEQUANTIZER("dequantize_per_token", NULL),
    QUANTIZER("quantize_per_channel_group", NULL),
    DEQUANTIZER("dequantize_per_channel_group", NULL),
    QUANTIZER("choose_qparams", NULL),
};

static const fp_op torchao_rows[] = {
    QUANTIZER("quantize_affine", NULL),
    QUANTIZER("quantize_affine_float8_non_decomposed", NULL),
    DEQUANTIZER("dequantize_affine", NULL),
    DEQUANTIZER("dequantize_affine_float8_non_decomposed", NULL),
    ATEN("choose_qparams_affine", FP_QUANTIZES),
    ATEN("choose_scale_float8", FP_QUANTIZES),
};

FP_FAMILY(fp_aten_torchao_quantizers, "torchao", torchao_rows);
FP_FAMILY(fp_aten_quantizers, "aten", aten_rows);
FP_FAMILY(fp_aten_decomposed_quantizers, "quantized_decomposed", decomposed_rows);
