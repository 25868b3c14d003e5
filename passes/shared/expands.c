/* Drops an expand whose reader would broadcast its operand to the same shape anyway. */
#include "passes/list.h"

/* The dimension that lines up with `axis` of a result of `rank`. */
static fp_dim aligned_dim(const fp_type *type, int axis, int rank)
{
    int own = axis - (rank - type->rank);
    return own < 0 ? fp_dim_of(1) : type->dims[own];
}

/* Is the result's shape the same with `narrow` as input `index`? */
static bool keeps_shape(const fp_node *node, int index, const fp_type *narrow)
{
    const fp_type *result = &node->outputs[0]->type;
    uint32_t reached = 0;
    int rank = FP_NO_RANK;
    for (int i = 0; i < node->input_count; i++) {
        const fp_type *type = i == index ? narrow : fp_input_type(node, i);
        if (type->rank == FP_NO_RANK || type->rank > result->rank)
            return false;
        rank = type->rank > rank ? type->rank : rank;
        for (int axis = 0; axis < result->rank; axis++)
            if (fp_dim_same(aligned_dim(type, axis, result->rank), result->dims[axis]))
                reached |= 1U << axis;
    }
    return rank >= 0 && rank == result->rank && reached == (1U << rank) - 1;
}

/* PyTorch promotes a tensor without axes as it does a number, so such a one must not be the odd
 * one out. */
static bool keeps_dtype(const fp_node *node, const fp_type *narrow)
{
    for (int i = node->op->kind == FP_KIND_WHERE; narrow->rank == 0 && i < node->input_count; i++)
        if (fp_input_type(node, i)->dtype != narrow->dtype)
            return node->op->kind == FP_KIND_WHERE && narrow->dtype == FP_BOOL;
    return true;
}

static bool skip_expand(fp_pass *p, fp_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const fp_node *expand = fp_maker(node, fp_node_input(node, i));
        fp_value *narrow = fp_node_kind(expand) == FP_KIND_EXPAND ? fp_node_input(expand, 0) : NULL;
        if (narrow && keeps_shape(node, i, &narrow->type) && keeps_dtype(node, &narrow->type))
            return fp_rewire(p, node, i, narrow);
    }
    return false;
}

const fp_rewrite fp_expand_rewrites[] = {
    FP_FOR_KIND(ADD, skip_expand),   FP_FOR_KIND(SUB, skip_expand),
    FP_FOR_KIND(MUL, skip_expand),   FP_FOR_KIND(DIV, skip_expand),
    FP_FOR_KIND(AND, skip_expand),   FP_FOR_KIND(OR, skip_expand),
    FP_FOR_KIND(XOR, skip_expand),   FP_FOR_KIND(COMPARE, skip_expand),
    FP_FOR_KIND(WHERE, skip_expand), {0},
};
