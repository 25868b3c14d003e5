/* Matrix products and attention. Sums are kept in the wide type and rounded once, with any bias. */
#include "ops/aten/rule.h"

static fp_ex wide_input(fp_rule *c, int index)
{
    return fp_ex_widen(c->b, fp_in_expr(c, index));
}

static fp_status lower_matmul(fp_rule *c)
{
    return fp_aten_set(c, 0, fp_nn_matmul(c->b, fp_in_expr(c, 0), fp_in_expr(c, 1)));
}

static fp_status lower_outer(fp_rule *c)
{
    return fp_aten_set(
        c, 0,
        times(c->b, fp_ex_unsqueeze(c->b, fp_aten_wide(c, "self"), 1), fp_aten_wide(c, "vec2")));
}

/* `x` as a matrix, with a column for each element of the listed axes. */
static fp_status as_matrix(fp_rule *c, fp_ex *x, fp_ints summed)
{
    uint32_t axes;
    if (!*x || summed.count < 0)
        return FP_DECLINE(c, "its operands or axes are missing");
    FP_TRY(fp_axes(c, summed, (*x)->rank, &axes));
    fp_shape order = {0}, shape = FP_SHAPE(1, 1);
    for (int axis = 0; axis < (*x)->rank; axis++) {
        shape.dims[axes >> axis & 1] *= (*x)->dims[axis];
        if (!(axes >> axis & 1))
            order.dims[order.rank++] = axis;
    }
    for (int i = 0; i < summed.count && order.rank < (*x)->rank; i++)
        order.dims[order.rank++] = (summed.at[i] + (*x)->rank) % (*x)->rank;
    *x = fp_ex_reshape(c->b, fp_ex_transpose(c->b, *x, order), shape);
    return FP_OK;
}

static fp_status lower_tensordot(fp_rule *c)
{
    fp_ex x = fp_aten_self(c), y = fp_aten_arg(c, "other");
    FP_TRY(as_matrix(c, &x, fp_attr_ints(c->node, "dims_self")));
    FP_TRY(as_matrix(c, &y, fp_attr_ints(c->node, "dims_other")));
    return fp_aten_set(c, 0, fp_nn_matmul(c->b, x, transposed(c->b, y)));
}

/* Each axis of the result is one of `self` with one of `other` inside it. */
static fp_status lower_kron(fp_rule *c)
{
    fp_ex x = fp_aten_wide(c, "self"), y = fp_aten_wide(c, "other");
    int rank = fp_aten_shape_out(c, 0).rank;
    while (x && x->rank < rank)
        x = fp_ex_unsqueeze(c->b, x, 0);
    while (y && y->rank < rank)
        y = fp_ex_unsqueeze(c->b, y, 0);
    for (int axis = 0; axis < rank; axis++) {
        x = fp_ex_unsqueeze(c->b, x, 2 * axis + 1);
        y = fp_ex_unsqueeze(c->b, y, 2 * axis);
    }
    return fp_aten_set(c, 0, times(c->b, x, y));
}

static fp_status lower_linear(fp_rule *c)
{
    fp_ex weight = fp_aten_arg(c, "weight");
    weight = weight && weight->rank == 2 ? transposed(c->b, weight) : weight;
    fp_ex y = fp_nn_matmul(c->b, fp_aten_self(c), weight);
    return fp_aten_set(c, 0, fp_aten_has(c, "bias") ? plus(c->b, y, fp_aten_wide(c, "bias")) : y);
}

/* addmm, addmv and baddbmm. With a `beta` of 0, not even a NaN in `self` counts. */
static fp_status lower_add_product(fp_rule *c)
{
    fp_builder *b = c->b;
    fp_ex y = fp_nn_matmul(b, fp_in_expr(c, 1), fp_in_expr(c, 2));
    if (fp_aten_has(c, "alpha"))
        y = times(b, y, fp_aten_factor(c, "alpha", 1));
    if (fp_attr_float(c->node, "beta", 1) != 0)
        y = plus(b, y, times(b, wide_input(c, 0), fp_aten_factor(c, "beta", 1)));
    return fp_aten_set(c, 0, y);
}

#define PRODUCT(name, rule) ATEN(name, .kind = FP_KIND_PRODUCT, .lower = rule)
#define RECURRENT(name, count) ATEN(name, .kind = FP_KIND_RECURRENT, .gates = count)
#define ATTENTION(name) ATEN(name, .kind = FP_KIND_ATTENTION)

static const fp_op rows[] = {
    PRODUCT("matmul", lower_matmul),
    PRODUCT("mm", lower_matmul),
    PRODUCT("bmm", lower_matmul),
    PRODUCT("mv", lower_matmul),
    PRODUCT("dot", lower_matmul),
    PRODUCT("vdot", lower_matmul),
    PRODUCT("linalg_matmul", lower_matmul),
    PRODUCT("tensordot", lower_tensordot),
    ATEN("kron", .lower = lower_kron),
    PRODUCT("linear", lower_linear),
    PRODUCT("addmm", lower_add_product),
    PRODUCT("addmv", lower_add_product),
    PRODUCT("baddbmm", lower_add_product),
    ATEN("outer", .lower = lower_outer),
    PRODUCT("einsum", fp_nn_lower_einsum),
    PRODUCT("_int_mm", NULL),
    PRODUCT("_scaled_mm", NULL),
    RECURRENT("lstm", 4),
    RECURRENT("gru", 3),
    RECURRENT("rnn_tanh", 1),
    RECURRENT("rnn_relu", 1),
    ATTENTION("scaled_dot_product_attention"),
    ATTENTION("_scaled_dot_product_attention_math"),
    ATTENTION("_scaled_dot_product_flash_attention"),
    ATTENTION("_scaled_dot_product_flash_attention_for_cpu"),
    ATTENTION("_scaled_dot_product_efficient_attention"),
    ATTENTION("_scaled_dot_product_cudnn_attention"),
};

FP_FAMILY(fp_aten_products, "aten", rows);
