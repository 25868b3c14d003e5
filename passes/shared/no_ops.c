/* Removes operators that hand their operand on unchanged. Shapes are compared as expressions, so
 * what holds here holds for every value of the dynamic dimensions. */
#include "passes/list.h"
#include "recipe/evaluate.h"

static bool pass_through(fp_pass *p, fp_node *node)
{
    return !fp_node_has(node, FP_SETS_MORE) && fp_only_first_output_is_read(node) &&
           fp_replace_with(p, node, fp_node_input(node, 0));
}

static bool keeps_shape(const fp_node *node)
{
    return fp_type_same_shape(fp_input_type(node, 0), &node->outputs[0]->type);
}

/* For operators that can only keep their input's shape by keeping its elements in place. */
static bool if_same_shape(fp_pass *p, fp_node *node)
{
    return keeps_shape(node) && pass_through(p, node);
}

static bool cast(fp_pass *p, fp_node *node)
{
    fp_dtype from = fp_input_type(node, 0)->dtype;
    /* This type alone has infinities that a cast to itself would saturate. */
    return from != FP_NO_DTYPE && from != FP_F8E5M2 && from == node->outputs[0]->type.dtype &&
           pass_through(p, node);
}

/* A reversal keeps the shape too. */
static bool slice(fp_pass *p, fp_node *node)
{
    fp_meaning m;
    if (!keeps_shape(node) || !fp_node_meaning(node, &m))
        return false;
    for (int axis = 0; m.axes >> axis; axis++)
        if (m.axes >> axis & 1 && m.bounds[axis].step <= 0)
            return false;
    return pass_through(p, node);
}

/* So does padding one end and cropping the other. */
static bool pad(fp_pass *p, fp_node *node)
{
    fp_meaning m;
    return fp_node_meaning(node, &m) && m.axes == 0 && pass_through(p, node);
}

/* Indices 0, 1, 2... over the whole axis. */
static bool gather(fp_pass *p, fp_node *node)
{
    fp_meaning m;
    if (!keeps_shape(node) || !fp_node_meaning(node, &m) || m.indices->type.rank != 1)
        return false;
    const fp_expr *indices = fp_read_constant(p, m.indices);
    for (int64_t i = 0; indices && i < fp_expr_count(indices); i++)
        if (fp_leaf_integer(indices, i) != i)
            return false;
    return indices && pass_through(p, node);
}

static bool if_one_output(fp_pass *p, fp_node *node)
{
    return node->output_count == 1 && fp_input_type(node, 0)->rank == node->outputs[0]->type.rank &&
           pass_through(p, node);
}

static bool concat(fp_pass *p, fp_node *node)
{
    fp_meaning m;
    if (node->input_count == 1)
        return pass_through(p, node);
    if (!fp_node_meaning(node, &m))
        return false;
    m.parts = (fp_values){0};
    for (int i = 0; i < node->input_count; i++) {
        fp_value *part = fp_node_input(node, i);
        if (!part || part->type.rank != m.x->type.rank)
            return false;
        if (!fp_dim_is(part->type.dims[fp_first_axis(m.axes)], 0))
            FP_PUSH(p->scratch, m.parts, part);
    }
    return m.parts.count > 0 && (int)m.parts.count < node->input_count &&
           fp_replace_by(p, node, &m);
}

const fp_rewrite fp_no_op_rewrites[] = {
    FP_FOR_KIND(IDENTITY, pass_through),
    FP_FOR_KIND(CAST, cast),
    FP_FOR_KIND(RESHAPE, if_same_shape),
    FP_FOR_KIND(EXPAND, if_same_shape),
    FP_FOR_KIND(REPEAT, if_same_shape),
    FP_FOR_KIND(SLICE, slice),
    FP_FOR_KIND(PAD, pad),
    FP_FOR_KIND(GATHER, gather),
    FP_FOR_KIND(SPLIT, if_one_output),
    FP_FOR_KIND(CONCAT, concat),
    {0},
};
