/* A constant that the graph returns, or a view of one such as table[:n], is copied on each call.
 * The caller may write to a result, and were that a folded weight, the next call would see it. */
#include "ops/aten/blocks.h"
#include "ops/aten/mutation.h"
#include "passes/aten/aten.h"

/* What views a stored weight was shared with the caller before, too. */
static bool is_fresh_constant(const fp_value *value)
{
    while (value && value->producer && fp_node_has(value->producer, FP_VIEW_OF_INPUT) &&
           !fp_node_has(value->producer, FP_MAY_COPY))
        value = fp_node_input(value->producer, 0);
    return value && value->producer;
}

/* The value whose storage this one may share, or NULL. */
static const fp_value *viewed_by(const fp_value *value)
{
    const fp_node *node = value->producer;
    if (!node || !node->op || node->is_pinned)
        return NULL;
    for (int i = 0; fp_aten_is_block(node) && i < node->output_count; i++)
        if (node->outputs[i] == value)
            return fp_node_subgraph(node, 0)->outputs.items[i];
    return fp_aten_may_alias(node, node->op) ? fp_node_input(node, 0) : NULL;
}

static bool needs_copy(const fp_value *result)
{
    while (result && !result->constant)
        result = viewed_by(result);
    return is_fresh_constant(result);
}

fp_status fp_pass_aten_outputs(fp_pass *p)
{
    fp_graph *graph = p->graph;
    for (size_t i = 0; !graph->owner && i < graph->outputs.count; i++) {
        fp_value *result = graph->outputs.items[i];
        if (!needs_copy(result))
            continue;
        fp_node *clone = fp_aten_call(graph, NULL, "clone.default", result, result);
        fp_node_pin(clone, "it gives each call its own copy of a constant result");
        clone->outputs[0]->is_output = true;
        graph->outputs.items[i] = clone->outputs[0];
        result->name = fp_format(graph->model->arena, "%s_value", result->name);
        result->is_output = false;
        p->rewrites++;
    }
    return FP_OK;
}
