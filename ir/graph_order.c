/* Putting nodes in running order, and checking that a graph is sound. */
#include "ir/graph.h"

enum { UNSEEN, OPEN, PLACED };

typedef struct {
    fp_node *node;
    size_t first_read; /* where its reads begin on the shared stack */
} frame;

typedef struct {
    fp_arena *scratch;
    char *state; /* by node id */
    FP_LIST(frame) frames;
    fp_values reads;
} sorter;

static void open_node(sorter *s, fp_node *node)
{
    s->state[node->id] = OPEN;
    FP_PUSH(s->scratch, s->frames, (frame){node, s->reads.count});
    fp_node_reads(s->scratch, node, &s->reads);
}

/* Appends `root` to `order`, after whichever of its ancestors are not there yet. */
static fp_status place(sorter *s, fp_node *root, fp_nodes *order, fp_error *err)
{
    open_node(s, root);
    while (s->frames.count > 0) {
        frame top = s->frames.items[s->frames.count - 1];
        if (s->reads.count == top.first_read) {
            s->state[top.node->id] = PLACED;
            FP_PUSH(s->scratch, *order, top.node);
            s->frames.count--;
            continue;
        }
        const fp_value *value = s->reads.items[--s->reads.count];
        fp_node *producer = value->producer;
        if (!producer || producer->graph != root->graph || s->state[producer->id] == PLACED)
            continue;
        if (s->state[producer->id] == OPEN)
            return fp_fail(err, FP_INVALID,
                           "node '%.200s' (%.100s): its input '%.200s' depends on "
                           "its own output",
                           fp_node_label(top.node), top.node->type, value->name);
        open_node(s, producer);
    }
    return FP_OK;
}

static fp_status sort(sorter *s, fp_graph *graph, fp_error *err)
{
    fp_nodes order = {0};
    FP_EACH_NODE (node, graph)
        if (s->state[node->id] == UNSEEN)
            FP_TRY(place(s, node, &order, err));
    FP_EACH (node, order) {
        fp_node_move(*node, graph, NULL);
        fp_graph *inner;
        for (int i = 0; (inner = fp_node_subgraph(*node, i)); i++)
            FP_TRY(sort(s, inner, err));
    }
    return FP_OK;
}

fp_status fp_graph_sort(fp_graph *graph, fp_error *err)
{
    sorter s = {fp_arena_child(graph->model->arena)};
    s.state = FP_NEW(s.scratch, char, graph->model->node_ids);
    fp_status status = sort(&s, graph, err);
    fp_arena_free(s.scratch);
    return status;
}

static fp_status verify(const fp_graph *graph, bool *visible, fp_error *err);

static fp_status verify_node(const fp_node *node, bool *visible, fp_error *err)
{
    for (int i = 0; i < node->input_count; i++) {
        const fp_use *use = &node->inputs[i];
        if (use->value && !visible[use->value->id])
            return fp_fail(err, FP_INVALID, "'%.200s' is read before it is made", use->value->name);
        if (use->node != node || (use->value && use->value->uses != use && use->prev->next != use))
            return fp_fail(err, FP_INVALID, "input %d is not in its value's use list", i);
    }
    const fp_graph *inner;
    for (int i = 0; (inner = fp_node_subgraph(node, i)); i++) {
        if (inner->owner != node)
            return fp_fail(err, FP_INVALID, "subgraph %d has another owner", i);
        FP_TRY(verify(inner, visible, err));
    }
    for (int i = 0; i < node->output_count; i++) {
        const fp_value *value = node->outputs[i];
        if (!value)
            continue;
        if (value->producer != node || value->graph != node->graph || visible[value->id])
            return fp_fail(err, FP_INVALID, "'%.200s' has another producer", value->name);
        visible[value->id] = true;
    }
    return FP_OK;
}

static void set_visible(const fp_graph *graph, bool *visible, bool state)
{
    FP_EACH (input, graph->inputs)
        visible[(*input)->id] = state;
    FP_EACH (weight, graph->weights)
        visible[(*weight)->id] = state;
}

static fp_status verify(const fp_graph *graph, bool *visible, fp_error *err)
{
    set_visible(graph, visible, true);
    FP_EACH_NODE (node, graph)
        if (verify_node(node, visible, err) != FP_OK)
            return fp_wrap(err, "node '%.200s' (%.100s)", fp_node_label(node), node->type);
    FP_EACH (output, graph->outputs)
        if (!visible[(*output)->id] || (*output)->graph != graph || !(*output)->is_output)
            return fp_fail(err, FP_INVALID, "output '%.200s' is not made in its graph",
                           (*output)->name);
    set_visible(graph, visible, false);
    FP_EACH_NODE (node, graph)
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                visible[node->outputs[i]->id] = false;
    return FP_OK;
}

fp_status fp_graph_verify(const fp_graph *graph, fp_error *err)
{
    fp_arena *scratch = fp_arena_child(graph->model->arena);
    fp_status status = verify(graph, FP_NEW(scratch, bool, graph->model->value_ids), err);
    fp_arena_free(scratch);
    return status;
}
