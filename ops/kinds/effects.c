/* Functions here recurse as deep as subgraphs nest, which the readers limit. */
#include "ops/kinds/effects.h"

#include "base/map.h"
#include "ops/dialect.h"

static bool is_unknown_or_has(const fp_node *node, unsigned flags)
{
    if (!node->op || node->flags & flags)
        return true;
    const fp_graph *inner;
    for (int i = 0; (inner = fp_node_subgraph(node, i)); i++)
        FP_EACH_NODE (member, inner)
            if (is_unknown_or_has(member, flags))
                return true;
    return false;
}

bool fp_node_is_pure(const fp_node *node)
{
    return !is_unknown_or_has(node, FP_RANDOM | FP_EFFECT | FP_MUTATES | FP_WRITES);
}

bool fp_node_is_ordered(const fp_node *node)
{
    return is_unknown_or_has(node, FP_RANDOM | FP_EFFECT);
}

/* A value that a pass has just made may have no type yet. */
static const fp_type *type_of(const fp_value *value)
{
    return value->declared ? value->declared : &value->type;
}

static bool is_tensor(const fp_value *value)
{
    return value && type_of(value)->kind == FP_TENSOR;
}

bool fp_node_writes(const fp_node *node, int input)
{
    return is_tensor(fp_node_input(node, input)) &&
           ((node->flags & FP_MUTATES && input == 0) ||
            (node->flags & FP_WRITES && fp_rules_of(node->graph->model)->writes(node, input)));
}

bool fp_node_may_write(const fp_node *node)
{
    for (int i = 0; node->graph->model->updates.count > 0 && i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->is_output)
            return true;
    return node->flags & (FP_MUTATES | FP_WRITES) ||
           (fp_node_subgraph(node, 0) && !fp_node_is_pure(node));
}

bool fp_node_may_alias(const fp_node *node, int input, int output)
{
    const fp_value *from = fp_node_input(node, input), *to = fp_node_output(node, output);
    if (!is_tensor(from) || !is_tensor(to))
        return false;
    if (node->flags & FP_MAY_ALIAS)
        return !node->op || !(node->flags & FP_WRITES) || fp_node_writes(node, input);
    if (node->flags & FP_VIEW_OF_EACH)
        return input == output;
    fp_dtype dtype = type_of(to)->dtype;
    if (node->flags & FP_MAY_COPY && dtype && dtype != type_of(from)->dtype)
        return false;
    return input == 0 && node->flags & (FP_VIEW_OF_INPUT | FP_MUTATES);
}

/* While storages are being found, `of` holds disjoint sets. */
static int root_of(const fp_storages *s, int id)
{
    while (s->of[id] != id)
        id = s->of[id] = s->of[s->of[id]];
    return id;
}

static void join(const fp_storages *s, const fp_value *x, const fp_value *y)
{
    if (!is_tensor(x) || !is_tensor(y))
        return;
    int from = root_of(s, x->id), to = root_of(s, y->id);
    s->of[from] = to;
    s->is_written[to] |= s->is_written[from];
}

/* Takes time in proportion to the inputs and outputs, not to their pairs. */
static void join_aliases(const fp_storages *s, const fp_node *node)
{
    int first = -1; /* the first tensor among the outputs */
    for (int i = 0; i < node->output_count; i++) {
        first = first < 0 && is_tensor(node->outputs[i]) ? i : first;
        int input = node->flags & FP_VIEW_OF_EACH ? i : 0;
        if (node->flags & FP_MAY_ALIAS)
            join(s, node->outputs[i], fp_node_output(node, first));
        else if (fp_node_may_alias(node, input, i))
            join(s, fp_node_input(node, input), node->outputs[i]);
    }
    /* An unknown operator may also point one operand at another's memory, as set_ does. */
    const fp_value *shared = first < 0 ? NULL : node->outputs[first];
    for (int i = 0; node->flags & FP_MAY_ALIAS && i < node->input_count; i++) {
        if (!shared && is_tensor(fp_node_input(node, i)))
            shared = fp_node_input(node, i);
        if (first < 0 || fp_node_may_alias(node, i, first))
            join(s, fp_node_input(node, i), shared);
    }
}

static bool writes_or_returns_input(const fp_storages *s, const fp_graph *body, fp_arena *arena)
{
    fp_map *inputs = fp_map_new(arena);
    FP_EACH (input, body->inputs) {
        int storage = root_of(s, (*input)->id);
        if (s->is_written[storage])
            return true;
        *fp_map_slot(inputs, &storage, sizeof storage) = *input;
    }
    FP_EACH (output, body->outputs) {
        int storage = root_of(s, (*output)->id);
        if (is_tensor(*output) && fp_map_get(inputs, &storage, sizeof storage))
            return true;
    }
    return false;
}

/* Which operand an input of a body stands for depends on the operator, so it may be any. A loop
 * that makes no trip returns its operands. */
static void join_body(const fp_storages *s, const fp_node *node, const fp_graph *body,
                      fp_arena *arena)
{
    bool shares = writes_or_returns_input(s, body, arena);
    for (size_t i = 0; i < body->outputs.count; i++)
        join(s, body->outputs.items[i], fp_node_output(node, (int)i));
    const fp_value *first = NULL;
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *operand = fp_node_input(node, i);
        first = !first && is_tensor(operand) ? operand : first;
        if (shares)
            join(s, operand, first);
        if (fp_node_kind(node) == FP_KIND_LOOP)
            join(s, operand, fp_node_output(node, i));
    }
    for (size_t i = 0; shares && i < body->inputs.count; i++)
        join(s, body->inputs.items[i], first);
}

static void visit(const fp_storages *s, const fp_graph *graph, fp_arena *arena)
{
    FP_EACH_NODE (node, graph) {
        const fp_graph *body;
        for (int i = 0; (body = fp_node_subgraph(node, i)); i++) {
            visit(s, body, arena);
            join_body(s, node, body, arena);
        }
        for (int i = 0; i < node->input_count; i++)
            if (fp_node_writes(node, i))
                s->is_written[root_of(s, node->inputs[i].value->id)] = true;
        join_aliases(s, node);
    }
}

static void join_state(const fp_storages *s, const fp_graph *graph, fp_arena *arena)
{
    FP_EACH (input, graph->inputs)
        s->is_written[(*input)->id] = (*input)->is_mutable;
    fp_map *first_users = fp_map_new(arena);
    FP_EACH (value, graph->weights) {
        s->is_written[(*value)->id] = (*value)->is_mutable;
        if (!(*value)->weight->storage)
            continue;
        void **first = fp_map_slot_pointer(first_users, (*value)->weight->storage);
        *first = *first ? *first : *value;
        join(s, *value, *first);
    }
}

fp_storages fp_find_storages(fp_arena *arena, const fp_model *model)
{
    if (!fp_rules_of(model)->has_strides)
        return (fp_storages){0};
    fp_storages s = {FP_NEW(arena, int, model->value_ids), FP_NEW(arena, bool, model->value_ids)};
    for (int id = 0; id < model->value_ids; id++)
        s.of[id] = id;
    fp_arena *scratch = fp_arena_child(arena);
    join_state(&s, model->graph, scratch);
    visit(&s, model->graph, scratch);
    fp_arena_free(scratch);
    for (int id = 0; id < model->value_ids; id++)
        s.of[id] = root_of(&s, id);
    return s;
}

static void add_access(fp_arena *arena, const fp_storages *s, const fp_value *value, bool writes,
                       fp_accesses *accesses)
{
    if (value && s->is_written[s->of[value->id]])
        FP_PUSH(arena, *accesses,
                (fp_access){s->of[value->id], writes, !value->producer && !value->graph->owner});
}

void fp_node_accesses(fp_arena *arena, const fp_storages *storages, const fp_node *node,
                      fp_accesses *accesses)
{
    if (!storages->of)
        return;
    for (int i = 0; i < node->input_count; i++)
        add_access(arena, storages, node->inputs[i].value, fp_node_writes(node, i), accesses);
    for (int i = 0; i < node->output_count; i++)
        add_access(arena, storages, node->outputs[i], false, accesses);
    const fp_graph *inner;
    for (int i = 0; (inner = fp_node_subgraph(node, i)); i++)
        FP_EACH_NODE (member, inner)
            fp_node_accesses(arena, storages, member, accesses);
}

static void mark(const fp_storages *s, fp_value *value)
{
    if (!value || value->is_mutable == s->is_written[s->of[value->id]])
        return;
    value->is_mutable = !value->is_mutable;
    if (value->producer)
        value->producer->is_stale = true;
}

void fp_mark_mutable(fp_model *model)
{
    fp_arena *arena = fp_arena_child(model->arena);
    const fp_op_table *table = fp_op_table_new(arena);
    fp_graphs graphs = {0};
    fp_graph_collect(arena, model->graph, &graphs);
    FP_EACH (graph, graphs)
        FP_EACH_NODE (node, *graph)
            if (node->is_stale)
                fp_rules_of(model)->identify(table, node);
    fp_storages s = fp_find_storages(arena, model);
    FP_EACH (graph, graphs) {
        FP_EACH (value, (*graph)->inputs)
            mark(&s, *value);
        FP_EACH (value, (*graph)->weights)
            mark(&s, *value);
        FP_EACH_NODE (node, *graph)
            for (int i = 0; i < node->output_count; i++)
                mark(&s, node->outputs[i]);
    }
    fp_arena_free(arena);
}
