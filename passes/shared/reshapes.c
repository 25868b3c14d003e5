/* Constant targets for Reshape, and one operator for a chain of those that keep elements in order.
 *
 * A constant target can copy a dimension from the same axis of the input (0), and leave one to be
 * worked out (-1). The latter fails when the others multiply to zero, so it is used only where they
 * cannot, or where the model did the same already. */
#include "ops/rule.h"
#include "passes/list.h"

enum { ALLOWZERO_SINCE = 14, NO_AXIS = -1 };

/* A Transpose that moves only axes of size 1. */
static bool transposes_nothing(const fp_node *node)
{
    const fp_type *type = fp_input_type(node, 0);
    fp_shape order;
    if (!fp_transpose_order(node, &order) || order.rank != type->rank)
        return false;
    int64_t last = -1;
    for (int i = 0; i < order.rank; i++) {
        if (fp_dim_is(type->dims[order.dims[i]], 1))
            continue;
        if (order.dims[i] < last)
            return false;
        last = order.dims[i];
    }
    return true;
}

static bool keeps_order(const fp_node *node)
{
    return fp_node_is(node, "Reshape") || fp_node_is(node, "Flatten") ||
           fp_node_is(node, "Squeeze") || fp_node_is(node, "Unsqueeze") ||
           (fp_node_is(node, "Transpose") && transposes_nothing(node));
}

/* What is known of a Reshape's target, element by element. */
static fp_elements read_target(fp_pass *p, const fp_node *node)
{
    const fp_value *target = fp_node_is(node, "Reshape") ? fp_node_input(node, 1) : NULL;
    fp_shape shape;
    if (!target || !fp_type_is_static(&target->type, &shape) || shape.rank != 1 ||
        shape.dims[0] > FP_MAX_RANK)
        return (fp_elements){.count = -1};
    if (target->elements)
        return (fp_elements){(int)shape.dims[0], target->elements};
    fp_ints ints = fp_read_ints(p, node, "shape", 1);
    fp_dim *elements = FP_NEW(p->scratch, fp_dim, shape.dims[0]);
    for (int64_t i = 0; i < ints.count; i++)
        elements[i] = fp_dim_of(ints.at[i]);
    return (fp_elements){(int)ints.count, elements};
}

static int axis_left_open(fp_elements target)
{
    for (int i = 0; i < target.count; i++)
        if (fp_dim_is(target.at[i], -1))
            return i;
    return NO_AXIS;
}

/* A constant target that takes `from` to `to`. `open` is an axis at which -1 is known to work. */
static bool find_target(const fp_type *from, const fp_type *to, int open, fp_shape *target)
{
    if (to->rank == FP_NO_RANK)
        return false;
    int unknown = NO_AXIS;
    bool others_may_be_zero = false;
    target->rank = to->rank;
    for (int i = 0; i < to->rank; i++) {
        fp_dim dim = to->dims[i];
        if (fp_dim_is_static(dim) && dim.n > 0) {
            target->dims[i] = dim.n;
        } else if (i < from->rank && fp_dim_same(dim, from->dims[i])) {
            target->dims[i] = 0;
            others_may_be_zero |= fp_dim_range(dim).low < 1;
        } else if (unknown == NO_AXIS) {
            target->dims[i] = -1;
            unknown = i;
        } else {
            return false;
        }
    }
    return unknown == NO_AXIS || unknown == open || !others_may_be_zero;
}

static bool reshape_by_constant(fp_pass *p, fp_node *node, fp_value *x)
{
    fp_shape target;
    if (!find_target(&x->type, &node->outputs[0]->type, axis_left_open(read_target(p, node)),
                     &target))
        return false;
    fp_value *shape = fp_emit_ints(node, fp_derived_name(node->outputs[0], "shape"),
                                   (fp_ints){target.rank, target.dims});
    fp_replace_node(p, node, "Reshape", FP_INPUTS(x, shape));
    return true;
}

static bool make_target_constant(fp_pass *p, fp_node *node)
{
    const fp_value *target = fp_node_input(node, 1);
    return target && !target->constant && reshape_by_constant(p, node, fp_node_input(node, 0));
}

/* The axes of size 1 that `longer` has over `shorter`, if that is all that they differ in. */
static bool find_extra_axes(const fp_type *shorter, const fp_type *longer, fp_shape *axes)
{
    if (shorter->rank == FP_NO_RANK || shorter->rank >= longer->rank)
        return false;
    int matched = 0;
    axes->rank = 0;
    for (int i = 0; i < longer->rank; i++) {
        if (matched < shorter->rank && fp_dim_same(shorter->dims[matched], longer->dims[i]))
            matched++;
        else if (fp_dim_is(longer->dims[i], 1))
            axes->dims[axes->rank++] = i;
        else
            return false;
    }
    return matched == shorter->rank;
}

static bool reshape_by_axes(fp_pass *p, fp_node *node, fp_value *x)
{
    const fp_type *result = &node->outputs[0]->type;
    fp_shape axes;
    const char *type = find_extra_axes(&x->type, result, &axes)   ? "Unsqueeze"
                       : find_extra_axes(result, &x->type, &axes) ? "Squeeze"
                                                                  : NULL;
    if (type)
        fp_set_operand_ints(fp_replace_node(p, node, type, FP_INPUTS(x)), "axes",
                            (fp_ints){axes.rank, axes.dims});
    return type != NULL;
}

static bool drop_target(fp_pass *p, fp_node *node)
{
    const fp_value *target = fp_node_input(node, 1);
    return target && !target->constant && reshape_by_axes(p, node, fp_node_input(node, 0));
}

/* Does the node's target mean the same for `x` as for its present input? */
static bool target_carries_over(const fp_node *node, fp_elements target, const fp_type *x)
{
    if (fp_attr_int(node, "allowzero", 0))
        return true;
    const fp_type *present = fp_input_type(node, 0);
    for (int i = 0; i < target.count; i++) {
        fp_range range = fp_dim_range(target.at[i]);
        bool copies_alike =
            i < x->rank && i < present->rank && fp_dim_same(x->dims[i], present->dims[i]);
        if (range.low <= 0 && range.high >= 0 && !copies_alike)
            return false;
    }
    return target.count >= 0;
}

static bool reshape_by_same_target(fp_pass *p, fp_node *node, fp_value *x)
{
    if (!fp_node_is(node, "Reshape"))
        return false;
    fp_elements target = read_target(p, node);
    if (!target_carries_over(node, target, &x->type)) {
        /* A target that spells out the result needs no input to copy from. */
        fp_type spelled = {.rank = target.count, .dims = target.at};
        if (node->version < ALLOWZERO_SINCE ||
            !fp_type_same_shape(&spelled, &node->outputs[0]->type))
            return false;
        fp_set_int(node, "allowzero", 1);
    }
    fp_rewire(p, node, 0, x);
    return true;
}

static bool merge(fp_pass *p, fp_node *node)
{
    const fp_node *inner = fp_producer(node, 0, NULL);
    if (!inner || !keeps_order(inner) || !keeps_order(node))
        return false;
    fp_value *x = fp_node_input(inner, 0);
    if (fp_type_same_shape(&x->type, &node->outputs[0]->type))
        return fp_replace_with(p, node, x);
    return reshape_by_same_target(p, node, x) || reshape_by_axes(p, node, x) ||
           reshape_by_constant(p, node, x);
}

const fp_rewrite fp_reshape_rewrites[] = {
    {"Reshape", merge},       {"Flatten", merge},
    {"Squeeze", merge},       {"Unsqueeze", merge},
    {"Transpose", merge},     {"Reshape", make_target_constant},
    {"Reshape", drop_target}, {0},
};
