/* One slice for two in a row, and one concat for two along the same axis. */
#include "passes/list.h"

enum { MAX_PARTS = 64 };

static bool counts_forward(fp_bounds bounds)
{
    return bounds.step > 0 && bounds.step <= INT32_MAX && fp_dim_is_static(bounds.start) &&
           fp_dim_is_static(bounds.end) && bounds.start.n >= 0 && bounds.end.n >= 0;
}

/* Bounds that count from the start of the axis compose without knowing its size. */
static bool compose(fp_bounds first, fp_bounds *second)
{
    if (!counts_forward(first) || !counts_forward(*second))
        return false;
    int64_t start = fp_add_sat(first.start.n, fp_mul_sat(second->start.n, first.step));
    int64_t end = fp_add_sat(first.start.n, fp_mul_sat(second->end.n, first.step));
    *second = (fp_bounds){fp_dim_of(start), fp_dim_of(fp_min(end, first.end.n)),
                          first.step * second->step};
    return true;
}

static bool merge_slices(fp_pass *p, fp_node *node)
{
    fp_meaning first, both;
    if (!fp_means(fp_maker(node, fp_node_input(node, 0)), FP_KIND_SLICE, &first) ||
        !fp_node_meaning(node, &both))
        return false;
    for (int axis = 0; first.axes >> axis; axis++) {
        if (!(first.axes >> axis & 1))
            continue;
        if (!(both.axes >> axis & 1))
            both.bounds[axis] = first.bounds[axis];
        else if (!compose(first.bounds[axis], &both.bounds[axis]))
            return false;
    }
    both.x = first.x;
    both.axes |= first.axes;
    return fp_replace_by(p, node, &both);
}

/* A constant part is better folded. Parts of other dtypes would be promoted in another order. */
static bool is_open_part(const fp_node *node, const fp_node *inner, uint32_t axes)
{
    fp_meaning m;
    return fp_means(inner, FP_KIND_CONCAT, &m) && m.axes == axes && !inner->outputs[0]->constant &&
           inner->input_count <= MAX_PARTS - node->input_count &&
           m.result.dtype == node->outputs[0]->type.dtype;
}

/* The limit on parts keeps a long chain linear. */
static bool merge_concats(fp_pass *p, fp_node *node)
{
    fp_meaning m;
    if (node->input_count >= MAX_PARTS || !fp_node_meaning(node, &m))
        return false;
    for (int at = 0; at < node->input_count; at++) {
        const fp_node *inner = fp_sole_maker(node, fp_node_input(node, at));
        if (!is_open_part(node, inner, m.axes))
            continue;
        m.parts = (fp_values){0};
        for (int i = 0; i < node->input_count; i++)
            for (int j = 0; j < (i == at ? inner->input_count : 1); j++)
                FP_PUSH(p->scratch, m.parts,
                        i == at ? fp_node_input(inner, j) : fp_node_input(node, i));
        return fp_replace_by(p, node, &m);
    }
    return false;
}

const fp_rewrite fp_slice_rewrites[] = {
    FP_FOR_KIND(SLICE, merge_slices), FP_FOR_KIND(CONCAT, merge_concats), {0}};
