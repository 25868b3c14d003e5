/* Drops an Expand whose reader would broadcast its operand to the same shape anyway. */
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

static bool skip_expand(fp_pass *p, fp_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const fp_node *expand = fp_producer(node, i, "Expand");
        if (expand && keeps_shape(node, i, fp_input_type(expand, 0))) {
            fp_rewire(p, node, i, fp_node_input(expand, 0));
            return true;
        }
    }
    return false;
}

const fp_rewrite fp_expand_rewrites[] = {
    {"Add", skip_expand},     {"Sub", skip_expand},
    {"Mul", skip_expand},     {"Div", skip_expand},
    {"And", skip_expand},     {"Or", skip_expand},
    {"Xor", skip_expand},     {"Equal", skip_expand},
    {"Less", skip_expand},    {"LessOrEqual", skip_expand},
    {"Greater", skip_expand}, {"GreaterOrEqual", skip_expand},
    {"Where", skip_expand},   {0},
};
