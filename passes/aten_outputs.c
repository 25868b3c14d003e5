/* A constant that the graph returns is copied on each call. Its caller owns a result and may write
 * to it, and were it the folded weight itself, the next call would see that. */
#include "passes/aten.h"

/* What views a stored weight was shared with the caller before, too. */
static bool is_fresh_constant(const fp_value *value)
{
    if (!value->constant)
        return false;
    while (value && value->producer && fp_node_has(value->producer, FP_VIEW_OF_INPUT) &&
           !fp_node_has(value->producer, FP_MAY_COPY))
        value = fp_node_input(value->producer, 0);
    return value && value->producer;
}

fp_status fp_pass_aten_outputs(fp_pass *p)
{
    fp_graph *graph = p->graph;
    for (size_t i = 0; !graph->owner && i < graph->outputs.count; i++) {
        fp_value *constant = graph->outputs.items[i];
        if (!is_fresh_constant(constant))
            continue;
        fp_node *clone = fp_aten_call(graph, NULL, "clone.default", constant, constant);
        fp_node_pin(clone, "it gives each call its own copy of a constant result");
        clone->outputs[0]->is_output = true;
        graph->outputs.items[i] = clone->outputs[0];
        constant->name = fp_format(graph->model->arena, "%s_value", constant->name);
        constant->is_output = false;
        p->rewrites++;
    }
    return FP_OK;
}
