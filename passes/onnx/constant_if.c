/* Puts the taken branch in the place of an If whose condition is constant. */
#include "passes/onnx/onnx.h"
#include "recipe/evaluate.h"

static bool inline_branch(fp_pass *p, fp_node *node)
{
    const fp_expr *truth = fp_read_constant(p, fp_node_input(node, 0));
    if (!truth || fp_expr_count(truth) != 1)
        return false;
    const fp_attr *attr =
        fp_attr_find(node, fp_leaf_integer(truth, 0) ? "then_branch" : "else_branch");
    if (!attr || attr->kind != FP_ATTR_GRAPHS || attr->count != 1)
        return false;
    const fp_graph *branch = attr->graphs[0];
    if (branch->inputs.count != 0 || branch->outputs.count != (size_t)node->output_count)
        return false;

    fp_value **results = FP_NEW(p->scratch, fp_value *, node->output_count);
    fp_graph_splice(node->graph, node, branch, NULL, results);
    fp_replace_outputs(p, node, results);
    return true;
}

const fp_rewrite fp_constant_if_rewrites[] = {{"If", inline_branch}, {0}};
