/* One operator for a chain of those that keep elements in order. */
#include "passes/list.h"

/* A reshape, or a transpose that moves only axes of size 1. */
static bool keeps_order(const fp_node *node)
{
    fp_meaning m;
    if (!fp_means(node, FP_KIND_TRANSPOSE, &m))
        return fp_node_kind(node) == FP_KIND_RESHAPE;
    int64_t last = -1;
    for (int i = 0; i < m.order.rank; i++) {
        if (fp_dim_is(m.x->type.dims[m.order.dims[i]], 1))
            continue;
        if (m.order.dims[i] < last)
            return false;
        last = m.order.dims[i];
    }
    return true;
}

static bool merge(fp_pass *p, fp_node *node)
{
    const fp_node *inner = fp_maker(node, fp_node_input(node, 0));
    if (!keeps_order(inner) || !keeps_order(node))
        return false;
    fp_meaning m = {FP_KIND_RESHAPE, fp_node_input(inner, 0), .result = node->outputs[0]->type};
    if (fp_type_same_shape(&m.x->type, &m.result))
        return fp_replace_with(p, node, m.x);
    return fp_replace_by(p, node, &m);
}

const fp_rewrite fp_reshape_rewrites[] = {
    FP_FOR_KIND(RESHAPE, merge), FP_FOR_KIND(TRANSPOSE, merge), {0}};
