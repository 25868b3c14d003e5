/* Drops pure nodes and weights that nothing reads; graph outputs count as readers. Going backwards
 * clears a chain in one sweep. */
#include "passes/pass.h"

/* A weight that is written may be the target of an update, which the graph does not show. */
static bool is_needed(const fp_value *value)
{
    return value && (fp_value_is_read(value) || (value->is_mutable && value->weight));
}

bool fp_node_is_dead(const fp_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (is_needed(node->outputs[i]))
            return false;
    return !node->is_pinned && fp_node_is_pure(node);
}

static void drop_weights(fp_pass *p)
{
    fp_values *weights = &p->graph->weights;
    size_t kept = 0;
    FP_EACH (weight, *weights)
        if ((*weight)->is_input || is_needed(*weight))
            weights->items[kept++] = *weight;
    weights->count = kept;
}

fp_status fp_pass_dead(fp_pass *p)
{
    for (fp_node *node = p->graph->last; node; node = node->prev) {
        if (fp_node_is_dead(node)) {
            fp_node_remove(node);
            p->rewrites++;
        }
    }
    drop_weights(p);
    return FP_OK;
}
