/* Building and editing graphs. */
#include "ir/graph.h"

#include <string.h>
#include <utlist.h>

/* For structs of nothing but pointers. */
#define IS_SAME(a, b) (memcmp(a, b, sizeof *(a)) == 0)

const fp_traits fp_no_traits;
static const fp_notes no_notes;

fp_model *fp_model_new(fp_arena *arena, fp_dialect dialect, const char *path)
{
    fp_model *model = FP_NEW(arena, fp_model, 1);
    *model = (fp_model){.dims = fp_dims_new(arena), dialect, path};
    fp_model_set_arena(model, arena);
    model->graph = fp_graph_new(model, NULL);
    return model;
}

void fp_model_set_arena(fp_model *model, fp_arena *arena)
{
    model->arena = arena;
    model->node_arena = fp_arena_child(arena);
    model->slot_arena = fp_arena_child(arena);
    model->value_arena = fp_arena_child(arena);
    model->latest_traits = &fp_no_traits;
    model->latest_notes = &no_notes;
}

int fp_model_opset(const fp_model *model, const char *domain)
{
    FP_EACH (opset, model->opsets)
        if (strcmp(opset->domain, domain) == 0)
            return opset->version;
    return 0;
}

fp_graph *fp_graph_new(fp_model *model, fp_node *owner)
{
    fp_graph *graph = FP_NEW(model->arena, fp_graph, 1);
    graph->model = model;
    graph->owner = owner;
    model->has_subgraphs |= owner != NULL;
    return graph;
}

fp_value *fp_value_new(fp_graph *graph, const char *name)
{
    fp_value *value = FP_NEW(graph->model->value_arena, fp_value, 1);
    value->id = graph->model->value_ids++;
    value->name = name;
    value->graph = graph;
    value->traits = &fp_no_traits;
    value->type = FP_UNKNOWN_TYPE;
    return value;
}

fp_value *fp_value_apart(fp_arena *arena, fp_type type, const fp_weight *weight)
{
    fp_value *value = FP_NEW(arena, fp_value, 1);
    *value = (fp_value){.id = -1,
                        .name = "",
                        .weight = weight,
                        .declared = &value->type,
                        .traits = &fp_no_traits,
                        .type = type};
    return value;
}

void fp_value_set_traits(fp_value *value, const fp_traits *traits)
{
    if (IS_SAME(traits, value->traits))
        return;
    fp_model *model = value->graph->model;
    bool is_none = IS_SAME(traits, &fp_no_traits);
    if (!is_none && !IS_SAME(traits, model->latest_traits))
        model->latest_traits = FP_COPY(model->arena, traits, 1);
    value->traits = is_none ? &fp_no_traits : model->latest_traits;
}

const char *fp_derived_name(const fp_value *source, const char *role)
{
    return fp_format(source->graph->model->arena, "%.200s_%s", source->name, role);
}

void fp_graph_add_input(fp_graph *graph, fp_value *value)
{
    value->is_input = true;
    FP_PUSH(graph->model->arena, graph->inputs, value);
}

void fp_graph_add_output(fp_graph *graph, fp_value *value)
{
    value->output_place = value->is_output ? -1 : (int)graph->outputs.count;
    value->is_output = true;
    FP_PUSH(graph->model->arena, graph->outputs, value);
}

static void leave_producer(fp_value *value)
{
    for (int i = 0; value->producer && i < value->producer->output_count; i++)
        if (value->producer->outputs[i] == value)
            value->producer->outputs[i] = NULL;
    value->producer = NULL;
}

void fp_value_set_weight(fp_value *value, const fp_weight *weight)
{
    leave_producer(value);
    if (!value->weight)
        FP_PUSH(value->graph->model->arena, value->graph->weights, value);
    value->weight = weight;
}

static void link_node(fp_node *node, fp_graph *graph, fp_node *before)
{
    node->graph = graph;
    node->next = before;
    node->prev = before ? before->prev : graph->last;
    *(node->prev ? &node->prev->next : &graph->first) = node;
    *(before ? &before->prev : &graph->last) = node;
}

static void unlink_node(fp_node *node)
{
    *(node->prev ? &node->prev->next : &node->graph->first) = node->next;
    *(node->next ? &node->next->prev : &node->graph->last) = node->prev;
}

static size_t words_of_node(int output_count)
{
    return sizeof(fp_node) / sizeof(void *) + (size_t)output_count;
}

fp_node *fp_node_likeness(fp_arena *arena, const fp_node *node)
{
    return fp_copy(arena, node, words_of_node(node->output_count), sizeof(void *));
}

fp_node *fp_node_new(fp_graph *graph, fp_node *before, const char *domain, const char *type,
                     int input_count, int output_count)
{
    fp_model *model = graph->model;
    fp_node *node = fp_alloc(model->node_arena, words_of_node(output_count), sizeof(void *));
    node->id = model->node_ids++;
    node->version = fp_model_opset(model, domain);
    node->name = "";
    node->domain = domain;
    node->type = type;
    node->notes = &no_notes;
    node->output_count = output_count;
    link_node(node, graph, before);
    fp_node_resize_inputs(node, input_count);
    return node;
}

static void unlink_use(fp_use *use)
{
    if (use->prev) /* which every member of a list has */
        DL_DELETE(use->value->uses, use);
    use->prev = NULL;
}

static void set_use(fp_use *use, fp_value *value)
{
    unlink_use(use);
    use->value = value;
    if (value)
        DL_APPEND(value->uses, use);
    use->node->is_stale = true;
}

void fp_node_set_input(fp_node *node, int index, fp_value *value)
{
    set_use(&node->inputs[index], value);
}

void fp_node_pin(fp_node *node, const char *why)
{
    node->is_pinned = true;
    FP_SET_NOTE(node, why_pinned, why);
}

void fp_node_resize_inputs(fp_node *node, int input_count)
{
    fp_use *inputs = FP_NEW(node->graph->model->slot_arena, fp_use, input_count);
    for (int i = 0; i < input_count; i++) {
        inputs[i].node = node;
        set_use(&inputs[i], fp_node_input(node, i));
    }
    for (int i = 0; i < node->input_count; i++)
        set_use(&node->inputs[i], NULL);
    node->inputs = inputs;
    node->input_count = input_count;
    node->is_stale = true;
}

void fp_node_set_output(fp_node *node, int index, fp_value *value)
{
    if (node->outputs[index])
        node->outputs[index]->producer = NULL;
    if (value) {
        leave_producer(value);
        value->producer = node;
        value->graph = node->graph;
    }
    node->outputs[index] = value;
    node->is_stale = true;
}

void fp_node_set_notes(fp_node *node, const fp_notes *notes)
{
    if (IS_SAME(notes, node->notes))
        return;
    fp_model *model = node->graph->model;
    bool is_none = IS_SAME(notes, &no_notes);
    if (!is_none && !IS_SAME(notes, model->latest_notes))
        model->latest_notes = FP_COPY(model->arena, notes, 1);
    node->notes = is_none ? &no_notes : model->latest_notes;
}

void fp_node_inherit(fp_node *node, const fp_node *made_for)
{
    fp_notes notes = *node->notes;
    notes.site = made_for->notes->site;
    notes.inherited = made_for->notes->inherited ? made_for->notes->inherited : made_for->origin;
    fp_node_set_notes(node, &notes);
}

static void drop_uses(fp_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        unlink_use(&node->inputs[i]);
    node->is_stale = true;
    const fp_graph *inner;
    for (int i = 0; (inner = fp_node_subgraph(node, i)); i++)
        FP_EACH_NODE (reader, inner)
            drop_uses(reader);
}

void fp_node_remove(fp_node *node)
{
    drop_uses(node);
    unlink_node(node);
}

void fp_node_move(fp_node *node, fp_graph *graph, fp_node *before)
{
    unlink_node(node);
    link_node(node, graph, before);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->graph = graph;
}

static void replace_output(fp_value *old, fp_value *new)
{
    fp_values outputs = old->graph->outputs;
    size_t place = (size_t)old->output_place;
    if (place < outputs.count && outputs.items[place] == old) {
        outputs.items[place] = new;
    } else {
        FP_EACH (output, outputs)
            if (*output == old)
                *output = new;
    }
    old->is_output = false;
    new->is_output = true;
    new->output_place = old->output_place;
}

bool fp_value_forward(fp_value *old, fp_value *new)
{
    if (old == new)
        return true;
    while (old->uses)
        set_use(old->uses, new);
    if (!old->is_output)
        return true;
    /* A stored weight of an FX graph goes by its name in the module, too. A sparse one would reach
     * the caller in that form. */
    bool keeps_its_name = new->weight && (new->weight->is_sparse || new->weight->name);
    if (new->is_input || new->is_output || keeps_its_name || new->graph != old->graph)
        return false;
    replace_output(old, new);
    new->name = old->name;
    new->origin = old->origin;
    if (!new->weight || !new->declared || new->weight->data)
        new->declared = old->declared;
    return true;
}

void fp_value_touch(const fp_value *value)
{
    FP_EACH_USE (use, value)
        use->node->is_stale = true;
}
