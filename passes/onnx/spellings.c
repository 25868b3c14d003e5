/* Plainer ways for ONNX to say the same. */
#include "passes/onnx/onnx.h"

/* CastLike reads its second input only for the type, and so keeps it alive for nothing. */
static bool name_the_type(fp_pass *p, fp_node *node)
{
    fp_dtype to = fp_input_type(node, 1)->dtype;
    if (to == FP_NO_DTYPE)
        return false;
    fp_node *cast = fp_replace_node(p, node, "Cast", FP_INPUTS(fp_node_input(node, 0)));
    cast->attrs = node->attrs;
    cast->attr_count = node->attr_count;
    fp_attr_set_int(cast, "to", to);
    return true;
}

static bool if_one_input(fp_pass *p, fp_node *node)
{
    return node->input_count == 1 && fp_replace_with(p, node, fp_node_input(node, 0));
}

/* The nodes that compute a Reshape's target can go once nothing reads it. */
static bool drop_computed_target(fp_pass *p, fp_node *node)
{
    fp_value *x = fp_node_input(node, 0);
    const fp_type *result = &node->outputs[0]->type;
    if (fp_node_input(node, 1)->constant)
        return false;
    fp_node *plainer = fp_onnx_reshape_by_constant(node, x, result);
    return fp_install(p, node, plainer ? plainer : fp_onnx_reshape_by_axes(node, x, result));
}

const fp_rewrite fp_spelling_rewrites[] = {
    {"CastLike", name_the_type},
    {"Sum", if_one_input},
    {"Mean", if_one_input},
    {"Min", if_one_input},
    {"Max", if_one_input},
    {"Reshape", drop_computed_target},
    {0},
};
