/* Transposes that do nothing, follow each other, or act between a merge of axes and its undoing. */
#include "passes/list.h"

bool fp_transpose_order(const fp_node *node, fp_shape *order)
{
    fp_ints given = fp_attr_ints(node, "perm");
    int64_t rank = given.count >= 0 ? given.count : fp_input_type(node, 0)->rank;
    if (rank < 0 || rank > FP_MAX_RANK)
        return false;
    uint32_t seen = 0;
    order->rank = (int)rank;
    for (int i = 0; i < rank; i++) {
        int64_t axis = given.count >= 0 ? given.at[i] : rank - 1 - i;
        if (axis < 0 || axis >= rank)
            return false;
        order->dims[i] = axis;
        seen |= 1U << axis;
    }
    return seen == (1U << rank) - 1;
}

static void replace_by_transpose(fp_pass *p, fp_node *node, fp_value *x, const fp_shape *order)
{
    fp_set_ints(fp_replace_node(p, node, "Transpose", FP_INPUTS(x)), "perm",
                (fp_ints){order->rank, order->dims});
}

static bool drop_identity(fp_pass *p, fp_node *node)
{
    fp_shape order;
    if (!fp_transpose_order(node, &order))
        return false;
    for (int i = 0; i < order.rank; i++)
        if (order.dims[i] != i)
            return false;
    return fp_replace_with(p, node, fp_node_input(node, 0));
}

static bool merge(fp_pass *p, fp_node *node)
{
    const fp_node *inner = fp_producer(node, 0, "Transpose");
    fp_shape first, order;
    if (!inner || !fp_transpose_order(inner, &first) || !fp_transpose_order(node, &order) ||
        first.rank != order.rank || order.rank == 0)
        return false;
    for (int i = 0; i < order.rank; i++)
        order.dims[i] = first.dims[order.dims[i]];
    replace_by_transpose(p, node, fp_node_input(inner, 0), &order);
    return true;
}

/* Where each axis of `merged` starts among those of `fine`, if it is a product of them. */
static bool find_groups(fp_dims *dims, const fp_type *fine, const fp_type *merged, int *starts)
{
    int axis = 0;
    for (int group = 0; group < merged->rank; group++) {
        starts[group] = axis;
        fp_dim product = fp_dim_of(1);
        do {
            if (axis >= fine->rank)
                return false;
            product = fp_dim_mul(dims, product, fine->dims[axis++]);
        } while (!fp_dim_same(product, merged->dims[group]));
    }
    starts[merged->rank] = axis;
    return axis == fine->rank;
}

/* Reshape(Transpose(Reshape(x))), where the axes of x move in groups and come out whole. */
static bool see_through_reshapes(fp_pass *p, fp_node *node)
{
    const fp_node *transpose = fp_sole_producer(node, 0, "Transpose");
    const fp_node *inner = transpose ? fp_producer(transpose, 0, "Reshape") : NULL;
    if (!inner)
        return false;
    const fp_type *fine = fp_input_type(inner, 0), *merged = fp_input_type(transpose, 0);
    const fp_type *result = &node->outputs[0]->type;
    fp_shape groups, order = {0};
    int starts[FP_MAX_RANK + 1];
    if (fine->rank <= 0 || fine->rank != result->rank || !fp_transpose_order(transpose, &groups) ||
        groups.rank != merged->rank || !find_groups(p->graph->model->dims, fine, merged, starts))
        return false;
    for (int i = 0; i < groups.rank; i++) {
        for (int axis = starts[groups.dims[i]]; axis < starts[groups.dims[i] + 1]; axis++) {
            if (!fp_dim_same(fine->dims[axis], result->dims[order.rank]))
                return false;
            order.dims[order.rank++] = axis;
        }
    }
    replace_by_transpose(p, node, fp_node_input(inner, 0), &order);
    return true;
}

const fp_rewrite fp_transpose_rewrites[] = {
    {"Transpose", drop_identity},
    {"Transpose", merge},
    {"Reshape", see_through_reshapes},
    {0},
};
