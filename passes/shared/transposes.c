/* Transposes that do nothing, follow each other, or act between a merge of axes and its undoing. */
#include "passes/list.h"

static bool drop_identity(fp_pass *p, fp_node *node)
{
    fp_meaning m;
    if (!fp_node_meaning(node, &m))
        return false;
    for (int i = 0; i < m.order.rank; i++)
        if (m.order.dims[i] != i)
            return false;
    return fp_replace_with(p, node, m.x);
}

static bool merge(fp_pass *p, fp_node *node)
{
    fp_meaning first, both;
    if (!fp_means(fp_maker(node, fp_node_input(node, 0)), FP_KIND_TRANSPOSE, &first) ||
        !fp_node_meaning(node, &both) || first.order.rank != both.order.rank ||
        both.order.rank == 0)
        return false;
    for (int i = 0; i < both.order.rank; i++)
        both.order.dims[i] = first.order.dims[both.order.dims[i]];
    both.x = first.x;
    return fp_replace_by(p, node, &both);
}

/* Where each axis of `merged` starts among those of `fine`, if it is a product of them. An empty
 * tensor has no elements to misplace, so what a 0 would make of an ONNX Reshape does not matter. */
static bool find_groups(fp_dims *dims, const fp_type *fine, const fp_type *merged, int *starts)
{
    int axis = 0;
    for (int group = 0; group < merged->rank; group++) {
        starts[group] = axis;
        fp_dim product = fp_dim_of(1);
        fp_dim size = fp_dim_if_positive(dims, merged->dims[group], fine->dims, fine->rank);
        do {
            if (axis >= fine->rank)
                return false;
            product = fp_dim_mul(dims, product, fine->dims[axis++]);
        } while (!fp_dim_same(product, size));
    }
    starts[merged->rank] = axis;
    return axis == fine->rank;
}

/* A transpose between two reshapes, where the axes of x move in groups and come out whole. */
static bool see_through_reshapes(fp_pass *p, fp_node *node)
{
    fp_meaning coarse;
    if (!fp_means(fp_sole_maker(node, fp_node_input(node, 0)), FP_KIND_TRANSPOSE, &coarse))
        return false;
    const fp_node *inner = fp_maker(node, coarse.x);
    if (fp_node_kind(inner) != FP_KIND_RESHAPE)
        return false;
    fp_meaning m = {FP_KIND_TRANSPOSE, fp_node_input(inner, 0)};
    const fp_type *fine = &m.x->type, *result = &node->outputs[0]->type;
    int starts[FP_MAX_RANK + 1];
    if (fine->rank <= 0 || fine->rank != result->rank ||
        !find_groups(p->graph->model->dims, fine, &coarse.x->type, starts))
        return false;
    m.order.rank = 0;
    for (int i = 0; i < coarse.order.rank; i++) {
        int64_t group = coarse.order.dims[i];
        for (int axis = starts[group]; axis < starts[group + 1]; axis++) {
            if (!fp_dim_same(fine->dims[axis], result->dims[m.order.rank]))
                return false;
            m.order.dims[m.order.rank++] = axis;
        }
    }
    return fp_replace_by(p, node, &m);
}

const fp_rewrite fp_transpose_rewrites[] = {
    FP_FOR_KIND(TRANSPOSE, drop_identity),
    FP_FOR_KIND(TRANSPOSE, merge),
    FP_FOR_KIND(RESHAPE, see_through_reshapes),
    {0},
};
