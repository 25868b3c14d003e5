/* Linear quantization and its reverse: per tensor, per axis and in blocks. */
#include "ops/lower/shorthand.h"
#include "ops/onnx/nn/shared.h"

fp_dtype fp_nn_quantized_dtype(const fp_rule *c, int output)
{
    (void)output;
    return fp_has_in(c, 2) ? fp_nn_in_dtype(c, 2) : fp_dtype_attr(c, "output_dtype", FP_U8);
}

fp_dtype fp_nn_dequantized_dtype(const fp_rule *c, int output)
{
    (void)output;
    return fp_dtype_attr(c, "output_dtype", fp_nn_in_dtype(c, 1));
}

/* Repeats each element of `parameter` for its block of `x`. */
static fp_ex per_block(fp_builder *b, fp_ex parameter, fp_ex x, int axis, int64_t block)
{
    bool fits = parameter->rank == x->rank;
    for (int i = 0; fits && i < x->rank; i++)
        fits = parameter->dims[i] == (i == axis ? fp_ceil_div(x->dims[i], block) : x->dims[i]);
    if (!fits)
        return fp_ex_refuse(b, "its scale or zero point does not have one element a block");
    fp_ex blocks = over(b, fp_ex_iota(b, x->dims[axis], 0, 1), fp_ex_integer(b, FP_I64, block));
    return fp_ex_take(b, parameter, blocks, axis);
}

/* The scale or the zero point in `dtype`, ready to broadcast against input 0. */
static fp_ex parameter(fp_rule *c, int index, fp_dtype dtype)
{
    fp_builder *b = c->b;
    fp_ex x = fp_in_expr(c, 0), given = fp_ex_cast(b, fp_in_expr(c, index), dtype);
    if (!x || !given)
        return NULL;
    int64_t axis = fp_attr_int(c->node, "axis", 1), block = fp_attr_int(c->node, "block_size", 0);
    if (fp_expr_count(given) == 1)
        return fp_ex_reshape(b, given, (fp_shape){0});
    if (axis < -x->rank || axis >= x->rank)
        return fp_ex_refuse(b, "axis %" PRId64 " does not fit rank %d", axis, x->rank);
    axis += axis < 0 ? x->rank : 0;
    if (block > 0)
        return per_block(b, given, x, (int)axis, block);
    if (given->rank != 1 || given->dims[0] != x->dims[axis])
        return fp_ex_refuse(b, "its scale or zero point does not fit its axis");
    return fp_nn_along(b, given, (int)axis, x->rank);
}

/* Runtimes ignore the zero point of a float type or add it, so it has to be zero. */
static fp_ex float_scale(fp_rule *c, fp_ex scale)
{
    if (!fp_has_in(c, 2))
        return scale;
    fp_ex is_zero = fp_ex_scalar(c->b, FP_EQUAL, parameter(c, 2, FP_F32), 0);
    return fp_nn_provided(c->b, scale, is_zero);
}

fp_status fp_nn_dequantize_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    fp_dtype stored = fp_in(c, 0)->dtype;
    fp_ex x = fp_in_expr(c, 0), scale = parameter(c, 1, FP_F32);
    if (fp_dtype_is_float(stored)) {
        scale = float_scale(c, scale);
    } else if (fp_has_in(c, 2)) {
        fp_dtype exact = fp_dtype_bits(stored) > 16 ? FP_I64 : FP_F32;
        x = minus(b, fp_ex_cast(b, x, exact), parameter(c, 2, exact));
    }
    return fp_set_expr(c, 0, times(b, fp_ex_cast(b, x, FP_F32), scale));
}

fp_ex fp_nn_round_to(fp_builder *b, fp_ex x, fp_ex zero, fp_dtype dtype)
{
    if (!fp_dtype_is_integer(dtype) || fp_dtype_bits(dtype) > 16)
        return fp_ex_refuse(b, "quantizing to %s is not supported", fp_dtype_name(dtype));
    int levels = 1 << fp_dtype_bits(dtype), low = fp_dtype_is_signed(dtype) ? -levels / 2 : 0;
    x = fp_ex_unary(b, FP_ROUND, fp_ex_widen(b, x));
    if (zero)
        x = plus(b, x, cast_like(b, zero, x));
    return fp_ex_cast(b, clamped(b, x, low, low + levels - 1), dtype);
}

/* The result if the division is done in `precision`. */
static fp_ex quantized(fp_rule *c, fp_dtype precision)
{
    fp_builder *b = c->b;
    fp_dtype dtype = fp_out(c, 0)->dtype;
    fp_ex x = fp_ex_cast(b, fp_in_expr(c, 0), precision), scale = parameter(c, 1, precision);
    if (fp_dtype_is_float(dtype)) {
        fp_rounding rounding = fp_attr_int(c->node, "saturate", 1) ? FP_SATURATE : FP_OVERFLOW;
        fp_ex ratio = over(b, x, float_scale(c, scale));
        if (fp_has_in(c, 2) && fp_dtype_bits(dtype) < 8) /* Adding zero makes -0 positive. */
            ratio = fp_ex_scalar(b, FP_ADD, ratio, 0);
        return fp_ex_cast_rounding(b, ratio, dtype, rounding);
    }
    fp_ex zero = fp_has_in(c, 2) ? parameter(c, 2, FP_F32) : NULL;
    return zero || !fp_has_in(c, 2) ? fp_nn_round_to(b, over(b, x, scale), zero, dtype) : NULL;
}

/* The standard divides in the precision of the scale, onnxruntime in float32. Where those are two,
 * the node folds only if the results agree. */
fp_status fp_nn_quantize_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    FP_TRY(fp_nn_need_floats(c));
    if (fp_in(c, 0)->dtype == FP_F16 && fp_dtype_is_integer(fp_out(c, 0)->dtype) &&
        !flag(c, "block_size"))
        return FP_DECLINE(c, "onnxruntime 1.24 truncates float16 where the standard rounds");
    fp_dtype precision = fp_dtype_attr(c, "precision", fp_in(c, 1)->dtype);
    fp_ex y = quantized(c, FP_F32);
    if (precision == FP_F32 || precision == FP_F8E8M0)
        return fp_set_expr(c, 0, y);
    fp_ex other = fp_ex_widen(b, quantized(c, precision));
    return fp_set_expr(c, 0,
                       fp_nn_provided(b, y, fp_ex_binary(b, FP_EQUAL, fp_ex_widen(b, y), other)));
}

static fp_dtype dynamic_dtype(const fp_rule *c, int output)
{
    (void)c;
    return output == 1 ? FP_F32 : FP_U8;
}

static fp_status dynamic_shape(fp_rule *c)
{
    FP_TRY(fp_set_out(c, 1, FP_F32, 0, NULL));
    FP_TRY(fp_set_out(c, 2, FP_U8, 0, NULL));
    return fp_shape_converted(c);
}

/* The scale spreads the range of the input, zero included, over 255 steps. */
static fp_status dynamic_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    fp_ex x = wide_in(c, 0);
    uint32_t all = axes_from(0, fp_in(c, 0)->rank);
    fp_ex low = fp_ex_scalar(b, FP_MIN, fp_ex_reduce(b, FP_MIN, x, all), 0);
    fp_ex high = fp_ex_scalar(b, FP_MAX, fp_ex_reduce(b, FP_MAX, x, all), 0);
    fp_ex scale = fp_ex_select(b, fp_ex_binary(b, FP_EQUAL, low, high), fp_ex_like(b, x, 1),
                               fp_ex_scalar(b, FP_DIV, minus(b, high, low), 255));
    fp_ex zero = fp_nn_round_to(b, fp_ex_unary(b, FP_NEG, over(b, low, scale)), NULL, FP_U8);
    FP_TRY(fp_set_expr(c, 1, scale));
    FP_TRY(fp_set_expr(c, 2, zero));
    return fp_set_expr(c, 0, fp_nn_round_to(b, over(b, x, scale), zero, FP_U8));
}

static const fp_op rows[] = {
    ROW("QuantizeLinear", 10, 2, 3, FP_QUANTIZES | FP_ANY_RANK, .shape = fp_shape_converted,
        .dtype = fp_nn_quantized_dtype, .lower = fp_nn_quantize_lower, .kind = FP_KIND_QUANTIZE),
    ROW("DequantizeLinear", 10, 2, 3, FP_QUANTIZES | FP_ANY_RANK, .shape = fp_shape_converted,
        .dtype = fp_nn_dequantized_dtype, .lower = fp_nn_dequantize_lower,
        .kind = FP_KIND_DEQUANTIZE),
    ROW("DynamicQuantizeLinear", 11, 1, 1, FP_QUANTIZES | FP_ANY_RANK, .shape = dynamic_shape,
        .dtype = dynamic_dtype, .lower = dynamic_lower, .kind = FP_KIND_QUANTIZE),
};

FP_FAMILY(fp_quantize_ops, "", rows);
