/* A constant that the graph returns, or a view of one such as table[:n], is copied on each call.
 * The caller may write to a result, and were that a folded weight, the next call would see it. */
#include "passes/aten/aten.h"

/* What views a stored weight was shared with the caller before, too. */
static bool is_fresh_constant(const fp_value *value)
{
    while (value && value->producer && fp_node_has(value->producer, FP_VIEW_OF_INPUT) &&
           !fp_node_has(value->producer, FP_MAY_COPY))
        value = fp_node_input(value->producer, 0);
    return value && value->producer;
}

/* May it share storage with a constant that each call makes anew? `seen_by` holds, by value id,
 * the `number` of the last search that came to it. */
static bool needs_copy(fp_pass *p, fp_value *result, int *seen_by, int number)
{
    fp_values pending = {0};
    FP_PUSH(p->scratch, pending, result);
    while (pending.count > 0) {
        const fp_value *value = pending.items[--pending.count];
        const fp_node *node = value->producer;
        if (value->constant && is_fresh_constant(value))
            return true;
        if (!node || value->constant || seen_by[value->id] == number)
            continue;
        seen_by[value->id] = number;
        int output = 0;
        while (node->outputs[output] != value)
            output++;
        if (fp_node_kind(node) == FP_KIND_BLOCK)
            FP_PUSH(p->scratch, pending, fp_node_subgraph(node, 0)->outputs.items[output]);
        for (int i = 0; i < node->input_count; i++)
            if (fp_node_may_alias(node, i, output) &&
                (node->op || fp_node_input(node, i)->type.dtype == value->type.dtype))
                FP_PUSH(p->scratch, pending, fp_node_input(node, i));
    }
    return false;
}

fp_status fp_pass_aten_outputs(fp_pass *p)
{
    fp_graph *graph = p->graph;
    int *seen_by = FP_NEW(p->scratch, int, graph->model->value_ids);
    for (size_t i = 0; !graph->owner && i < graph->outputs.count; i++) {
        fp_value *result = graph->outputs.items[i];
        if (!needs_copy(p, result, seen_by, (int)i + 1))
            continue;
        fp_node *clone = fp_aten_node(graph, NULL, "clone.default", result);
        clone->name = result->name;
        fp_node_set_output(clone, 0, fp_value_new(graph, result->name));
        fp_node_pin(clone, "it gives each call its own copy of a constant result");
        clone->outputs[0]->is_output = true;
        graph->outputs.items[i] = clone->outputs[0];
        result->name = fp_format(graph->model->arena, "%s_value", result->name);
        result->is_output = false;
        p->rewrites++;
    }
    return FP_OK;
}
