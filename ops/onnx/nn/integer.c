/* Products and convolutions of 8-bit integers. They are summed in float64, where they are exact
 * and the libraries' kernels apply. */
#include "ops/kinds/axes.h"
#include "ops/lower/shorthand.h"
#include "ops/onnx/nn/shared.h"

/* A scale or a zero point, ready to broadcast: a vector runs along `axis` of `rank` axes. */
static fp_ex parameter(fp_rule *c, int index, fp_dtype dtype, int axis, int rank)
{
    fp_ex given = fp_ex_cast(c->b, fp_in_expr(c, index), dtype);
    if (given && fp_expr_count(given) == 1)
        return fp_ex_reshape(c->b, given, (fp_shape){0});
    return given && given->rank == 1 ? fp_nn_along(c->b, given, axis, rank) : given;
}

/* An input less its zero point. */
static fp_ex centred(fp_rule *c, int index, int zero_index, int axis)
{
    fp_ex x = fp_ex_cast(c->b, fp_in_expr(c, index), FP_F64);
    if (!x || !fp_has_in(c, zero_index))
        return x;
    return minus(c->b, x, parameter(c, zero_index, FP_F64, axis, x->rank));
}

static fp_ex wrapped(fp_builder *b, fp_ex sum)
{
    return fp_ex_cast(b, fp_ex_cast(b, sum, FP_I64), FP_I32);
}

/* Only the second factor can have a zero point for each channel, so the first gets no axis. */
static fp_ex product(fp_rule *c, int x_zero, int w_zero)
{
    int w = fp_nn_second_operand(c);
    return wrapped(c->b, fp_nn_matmul(c->b, centred(c, 0, x_zero, -1),
                                      centred(c, w, w_zero, fp_in(c, w)->rank - 1)));
}

static fp_status convolution(fp_rule *c, int x_zero, int w_zero, fp_ex *sum)
{
    FP_TRY(fp_nn_convolve(c, centred(c, 0, x_zero, -1),
                          centred(c, fp_nn_second_operand(c), w_zero, 0), sum));
    *sum = wrapped(c->b, *sum);
    return FP_OK;
}

static fp_status matmul_integer_lower(fp_rule *c)
{
    return fp_set_expr(c, 0, product(c, 2, 3));
}

static fp_status conv_integer_lower(fp_rule *c)
{
    fp_ex sum;
    FP_TRY(convolution(c, 2, 3, &sum));
    return fp_set_expr(c, 0, sum);
}

/* The inputs of the QLinear operators. */
enum { X_SCALE = 1, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };

fp_dtype fp_nn_qlinear_dtype(const fp_rule *c, int output)
{
    (void)output;
    return fp_nn_in_dtype(c, Y_ZERO);
}

/* The sum in steps of the result's scale. */
static fp_ex rescaled(fp_rule *c, fp_ex sum, int channel_axis)
{
    fp_builder *b = c->b;
    fp_dtype dtype = fp_in(c, X_SCALE)->dtype;
    fp_ex w_scale = parameter(c, W_SCALE, dtype, channel_axis, fp_out(c, 0)->rank);
    fp_ex factor = over(b, times(b, parameter(c, X_SCALE, dtype, -1, 0), w_scale),
                        parameter(c, Y_SCALE, dtype, -1, 0));
    return times(b, fp_ex_cast(b, sum, FP_F32), fp_ex_cast(b, factor, FP_F32));
}

static fp_ex requantized(fp_rule *c, fp_ex steps, fp_dtype dtype)
{
    fp_ex zero = parameter(c, Y_ZERO, FP_F32, -1, 0);
    return zero ? fp_nn_round_to(c->b, steps, zero, dtype) : NULL;
}

/* A result out of range saturates in onnxruntime, but wraps in the reference of ONNX 1.21. */
static fp_status qlinear_matmul_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    if (fp_dtype_is_float(fp_in(c, 0)->dtype) || fp_dtype_is_float(fp_in(c, W)->dtype) ||
        fp_dtype_is_float(fp_out(c, 0)->dtype))
        return FP_DECLINE(c, "only its integer forms are computed");
    fp_ex steps = rescaled(c, product(c, X_ZERO, W_ZERO), fp_out(c, 0)->rank - 1);
    fp_ex y = requantized(c, steps, FP_I16);
    fp_ex wrapped_y = cast_like(b, fp_ex_cast(b, y, fp_out(c, 0)->dtype), y);
    return fp_set_expr(c, 0, fp_nn_provided(b, y, fp_ex_binary(b, FP_EQUAL, y, wrapped_y)));
}

static fp_status qlinear_conv_lower(fp_rule *c)
{
    fp_ex sum;
    FP_TRY(convolution(c, X_ZERO, W_ZERO, &sum));
    fp_ex steps = rescaled(c, with_channels(c, FP_ADD, sum, BIAS), 1);
    return fp_set_expr(c, 0, requantized(c, steps, fp_out(c, 0)->dtype));
}

/* A zero point for each row would have to be cut too. */
static bool matmul_integer_follow(fp_rule *c, int axis, fp_reach *reaches)
{
    return fp_in(c, 1)->rank == 2 && (!fp_has_in(c, 2) || fp_in(c, 2)->rank == 0) &&
           fp_follow_rows(c, axis, reaches);
}

static const fp_op rows[] = {
    ROW("MatMulInteger", 10, 2, 4, .kind = FP_KIND_PRODUCT, .shape = fp_nn_matmul_shape,
        .dtype = fp_nn_dtype_int32, .lower = matmul_integer_lower, .follow = matmul_integer_follow),
    ROW("ConvInteger", 10, 2, 4, .kind = FP_KIND_CONV, .shape = fp_nn_conv_shape,
        .dtype = fp_nn_dtype_int32, .lower = conv_integer_lower),
    ROW("QLinearMatMul", 10, 8, 8, .kind = FP_KIND_PRODUCT, .operand = W,
        .shape = fp_nn_matmul_shape, .dtype = fp_nn_qlinear_dtype, .lower = qlinear_matmul_lower),
    ROW("QLinearConv", 10, 8, 9, .kind = FP_KIND_CONV, .operand = W, .shape = fp_nn_conv_shape,
        .dtype = fp_nn_qlinear_dtype, .lower = qlinear_conv_lower),
};

FP_FAMILY(fp_integer_ops, "", rows);
