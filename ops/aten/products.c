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

#define PRODUCT(name, rule) ATEN(name, .kernel = FP_KERNEL_PRODUCT, .lower = rule)
#define ATTENTION(name) ATEN(name, .kernel = FP_KERNEL_ATTENTION)

static const fp_op rows[] = {
    PRODUCT("matmul", lower_matmul),
    PRODUCT("mm", lower_matmul),
    PRODUCT("bmm", lower_matmul),
    PRODUCT("mv", lower_matmul),
    PRODUCT("dot", lower_matmul),
    PRODUCT("linear", lower_linear),
    PRODUCT("addmm", lower_add_product),
    PRODUCT("addmv", lower_add_product),
    PRODUCT("baddbmm", lower_add_product),
    ATEN("outer", .lower = lower_outer),
    PRODUCT("einsum", fp_nn_lower_einsum),
    PRODUCT("_int_mm", NULL),
    PRODUCT("_scaled_mm", NULL),
    ATTENTION("scaled_dot_product_attention"),
    ATTENTION("_scaled_dot_product_attention_math"),
    ATTENTION("_scaled_dot_product_flash_attention"),
    ATTENTION("_scaled_dot_product_flash_attention_for_cpu"),
    ATTENTION("_scaled_dot_product_efficient_attention"),
    ATTENTION("_scaled_dot_product_cudnn_attention"),
};

FP_FAMILY(fp_aten_products, "aten", rows);
