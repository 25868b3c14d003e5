/* Softmax, LogSoftmax and Hardmax, and the gated linear units. */
#include "ops/nn/shorthand.h"

/* Before opset 13 they work on all axes from `axis` on, as if flattened. */
static fp_status softmax_axes(fp_rule *c, int *axis, uint32_t *axes)
{
    bool flattens = c->node->version < 13;
    int rank = fp_in(c, 0)->rank;
    FP_TRY(fp_axis(c, fp_attr_int(c->node, "axis", flattens ? 1 : -1), rank, axis));
    *axes = flattens ? axes_from(*axis, rank) : 1U << *axis;
    return FP_OK;
}

static fp_status softmax_lower(fp_rule *c)
{
    int axis;
    uint32_t axes;
    FP_TRY(softmax_axes(c, &axis, &axes));
    return fp_set_expr(c, 0, fp_nn_softmax(c->b, fp_in_expr(c, 0), axes));
}

static fp_status log_softmax_lower(fp_rule *c)
{
    int axis;
    uint32_t axes;
    FP_TRY(softmax_axes(c, &axis, &axes));
    return fp_set_expr(c, 0, fp_nn_log_softmax(c->b, fp_in_expr(c, 0), axes));
}

static fp_status hardmax_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    int axis;
    uint32_t axes;
    FP_TRY(softmax_axes(c, &axis, &axes));
    fp_ex x = fp_nn_not_nan(b, wide_in(c, 0));
    fp_shape shape = fp_out_shape(c, 0);
    shape.dims[axis] = fp_nn_reduced_count(x, axes);
    if (axes != 1U << axis)
        shape.rank = axis + 1;
    fp_ex first = fp_nn_arg_extreme(b, FP_MAX, fp_ex_reshape(b, x, shape), axis, false);
    fp_ex places = fp_ex_iota(b, shape.dims[axis], axis, shape.rank);
    return fp_set_expr(c, 0, fp_ex_binary(b, FP_EQUAL, places, first));
}

static fp_status set_gated(fp_rule *c, fp_ex gate)
{
    if (!fp_type_same_shape(fp_in(c, 0), fp_in(c, 1)))
        return FP_DECLINE(c, "its inputs differ in shape");
    return fp_set_expr(c, 0, times(c->b, gate, wide_in(c, 1)));
}

static fp_status swiglu_lower(fp_rule *c)
{
    return set_gated(c, fp_nn_swish(c->b, fp_in_expr(c, 0), fp_attr_float(c->node, "alpha", 1)));
}

static fp_status geglu_lower(fp_rule *c)
{
    int by_tanh;
    FP_TRY(fp_word_attr(c, "approximate", (const char *[]){"none", "tanh", NULL}, &by_tanh));
    return set_gated(c, fp_nn_gelu(c->b, fp_in_expr(c, 0), by_tanh));
}

static const fp_op rows[] = {
    ROW("Softmax", 1, 1, 1, FP_ANY_RANK, FP_KERNEL_SOFTMAX, .shape = fp_shape_as_input,
        .lower = softmax_lower),
    ROW("LogSoftmax", 1, 1, 1, FP_ANY_RANK, FP_KERNEL_SOFTMAX, .shape = fp_shape_as_input,
        .lower = log_softmax_lower),
    ROW("Hardmax", 1, 1, 1, FP_ANY_RANK, .shape = fp_shape_as_input, .lower = hardmax_lower),
    ROW("SwiGLU", 28, 2, 2, FP_ANY_RANK | FP_ELEMENTWISE, .shape = fp_shape_as_input,
        .lower = swiglu_lower),
    ROW("GeGLU", 29, 2, 2, FP_ANY_RANK | FP_ELEMENTWISE, .shape = fp_shape_as_input,
        .lower = geglu_lower),
};

FP_FAMILY(fp_softmax_ops, "", rows);
