/* One piece must have every node that touches a written buffer. A model with a static cache sets
 * the counters of all its layers before the first layer runs, which leaves nowhere to cut.
 *
 * A node moves only past nodes that read none of its results and touch none of the written storages
 * that it does. Its operands are weights or small, so no peak rises. */
#include "passes/sink_state.h"

#include "base/size.h"
#include "ops/kinds/effects.h"

typedef struct {
    fp_graph *graph;
    bool *is_waiting; /* by node id: it will move down to the first node that depends on it */
    fp_node **last;   /* by storage: the last node so far that touches it */
} sinker;

static bool is_light(const fp_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *input = fp_node_input(node, i);
        if (input && !input->weight && input->type.kind != FP_SCALAR &&
            !(fp_type_is_static(&input->type, NULL) &&
              fp_type_bytes(&input->type, NULL).value <= FP_KIB))
            return false;
    }
    return !fp_node_is_ordered(node) && !fp_node_subgraph(node, 0);
}

static void settle(sinker *s, fp_node *node, fp_node *before)
{
    if (node && node != before && s->is_waiting[node->id]) {
        s->is_waiting[node->id] = false;
        fp_node_move(node, s->graph, before);
    }
}

void fp_sink_state(fp_model *model)
{
    fp_arena *arena = fp_arena_child(model->arena);
    fp_storages storages = fp_find_storages(arena, model);
    sinker s = {model->graph, FP_NEW(arena, bool, model->node_ids),
                FP_NEW(arena, fp_node *, model->value_ids)};
    fp_values reads = {0};
    fp_accesses accesses = {0};
    for (fp_node *node = storages.of ? model->graph->first : NULL; node; node = node->next) {
        reads.count = accesses.count = 0;
        fp_node_reads(arena, node, &reads);
        fp_node_accesses(arena, &storages, node, &accesses);
        FP_EACH (value, reads)
            settle(&s, (*value)->producer, node);
        bool is_first = false;
        FP_EACH (access, accesses) {
            is_first |= access->is_state && !s.last[access->storage];
            settle(&s, s.last[access->storage], node);
            s.last[access->storage] = node;
        }
        s.is_waiting[node->id] = is_first && is_light(node);
    }
    fp_arena_free(arena);
}
