/* Finds what crosses between partitions, and copies each into a graph of its own. */
#include "planner/compile/piece.h"

#include "ir/map.h"

typedef struct {
    fp_arena *arena;
    fp_wiring wiring;
    fp_map *taken;         /* names, each to the last number tried after it */
    int *made_in, *had_by; /* by value id: a piece, counted from 1 */
    bool *is_given;        /* by value id */
} wirer;

static void name(wirer *w, const fp_value *value)
{
    if (w->wiring.names[value->id])
        return;
    const char *stem = *value->name ? value->name : "value", *free_name = stem;
    int *number = fp_map_get_text(w->taken, stem);
    while (fp_map_get_text(w->taken, free_name))
        free_name = fp_format(w->arena, "%s_%d", stem, ++*number);
    *fp_map_slot_text(w->taken, free_name) = FP_NEW(w->arena, int, 1);
    w->wiring.names[value->id] = free_name;
}

static void give(wirer *w, int number, fp_value *value)
{
    name(w, value);
    if (!w->is_given[value->id])
        FP_PUSH(w->arena, w->wiring.pieces.items[number - 1].outputs, value);
    w->is_given[value->id] = true;
}

static void take(wirer *w, int number, fp_value *value)
{
    if (w->had_by[value->id] == number)
        return;
    w->had_by[value->id] = number;
    fp_piece *piece = &w->wiring.pieces.items[number - 1];
    if (value->weight && !value->is_input)
        FP_PUSH(w->arena, piece->weights, value);
    else
        FP_PUSH(w->arena, piece->inputs, value);
    if (value->producer)
        give(w, w->made_in[value->id], value);
}

static void add_piece(wirer *w, fp_ids nodes)
{
    FP_PUSH(w->arena, w->wiring.pieces, (fp_piece){nodes});
    int number = (int)w->wiring.pieces.count;
    fp_values reads = {0};
    FP_EACH (index, nodes) {
        const fp_node *node = w->wiring.sized->nodes[*index];
        reads.count = 0;
        fp_node_reads(w->arena, node, &reads);
        FP_EACH (value, reads)
            take(w, number, *value);
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                w->made_in[node->outputs[i]->id] = w->had_by[node->outputs[i]->id] = number;
    }
}

fp_wiring fp_wire(fp_arena *arena, const fp_sized *sized, const fp_plan_compile *compile)
{
    const fp_model *model = sized->model;
    fp_arena *scratch = fp_arena_child(arena);
    wirer w = {arena,
               {sized, .names = FP_NEW(arena, const char *, model->value_ids)},
               fp_map_new(scratch),
               FP_NEW(scratch, int, model->value_ids),
               FP_NEW(scratch, int, model->value_ids),
               FP_NEW(scratch, bool, model->value_ids)};
    FP_EACH (input, model->graph->inputs)
        name(&w, *input);
    FP_EACH (output, model->graph->outputs)
        name(&w, *output);
    FP_EACH (partition, compile->partitions)
        add_piece(&w, partition->nodes);

    int last = (int)w.wiring.pieces.count;
    FP_EACH (output, model->graph->outputs) {
        if (!(*output)->producer)
            take(&w, last, *output);
        give(&w, (*output)->producer ? w.made_in[(*output)->id] : last, *output);
    }
    fp_arena_free(scratch);
    return w.wiring;
}

static void declare(fp_value *value)
{
    bool is_stated = value->declared && (value->is_input || value->is_output) && value->origin;
    bool is_known = value->type.kind == FP_TENSOR && value->type.dtype != FP_NO_DTYPE &&
                    value->type.rank != FP_NO_RANK;
    if (!is_stated && is_known && value->graph->model->dialect == FP_ONNX)
        value->declared = FP_COPY(value->graph->model->arena, &value->type, 1);
}

static fp_value *add_input(fp_graph *graph, const fp_value *whole, const char *unique_name)
{
    fp_value *input = fp_value_new(graph, unique_name);
    input->type = whole->type;
    input->declared = whole->declared;
    input->layout = whole->layout;
    input->is_mutable = whole->is_mutable;
    input->origin = whole->is_input ? whole->origin : NULL;
    if (whole->weight)
        fp_value_set_weight(input, whole->weight);
    fp_graph_add_input(graph, input);
    declare(input);
    return input;
}

/* The piece as the body of a call, for splicing. Its nodes are stand-ins, linked in the planned
 * order, that point at the whole model's values. */
static fp_graph body_of(fp_arena *arena, const fp_sized *sized, const fp_piece *piece)
{
    fp_graph body = {.inputs = piece->inputs, .outputs = piece->outputs, .weights = piece->weights};
    for (size_t i = piece->nodes.count; i-- > 0;) {
        fp_node *node = FP_COPY(arena, sized->nodes[piece->nodes.items[i]], 1);
        node->next = body.first;
        body.first = node;
    }
    return body;
}

fp_model *fp_piece_model(fp_arena *arena, const fp_wiring *wiring, const fp_piece *piece)
{
    const fp_model *whole = wiring->sized->model;
    fp_model *model = FP_COPY(arena, whole, 1);
    model->arena = arena;
    model->node_ids = model->value_ids = 0;
    fp_graph *graph = model->graph = fp_graph_new(model, NULL);
    graph->origin = whole->graph->origin;

    fp_arena *scratch = fp_arena_child(arena);
    fp_value **inputs = FP_NEW(scratch, fp_value *, piece->inputs.count);
    fp_value **outputs = FP_NEW(scratch, fp_value *, piece->outputs.count);
    for (size_t i = 0; i < piece->inputs.count; i++) {
        const fp_value *input = piece->inputs.items[i];
        inputs[i] = add_input(graph, input, wiring->names[input->id]);
    }
    fp_graph body = body_of(scratch, wiring->sized, piece);
    fp_graph_splice(graph, NULL, &body, inputs, outputs);

    for (size_t i = 0; i < piece->outputs.count; i++) {
        const fp_value *output = piece->outputs.items[i];
        outputs[i]->name = wiring->names[output->id];
        if (!output->is_output && whole->dialect == FP_ONNX)
            outputs[i]->origin = NULL;
        fp_graph_add_output(graph, outputs[i]);
    }
    FP_EACH_NODE (node, graph)
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i])
                declare(node->outputs[i]);
    fp_arena_free(scratch);
    return model;
}
