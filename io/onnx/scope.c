/* From names to values. Nodes may come in any order, and a subgraph sees all the names around it.
 */
#include "io/onnx/reader.h"

fp_scope fp_scope_open(fp_reader *r, const fp_scope *outer, fp_graph *graph)
{
    fp_arena *arena = fp_arena_child(r->work);
    return (fp_scope){outer, outer ? outer->depth + 1 : 0, arena, graph, fp_map_new(arena)};
}

fp_status fp_scope_define(fp_reader *r, fp_scope *scope, const char *name, fp_value **value)
{
    if (!*name)
        return fp_fail(r->err, FP_INVALID, "an input or initializer has no name");
    void **slot = fp_map_slot_text(scope->values, name);
    if (*slot)
        return fp_fail(r->err, FP_INVALID, "'%.200s' is defined twice", name);
    *slot = *value = fp_value_new(scope->graph, fp_strdup(r->arena, name));
    return FP_OK;
}

fp_value *fp_scope_find(const fp_scope *scope, const char *name)
{
    fp_value *value = NULL;
    for (; scope && !value; scope = scope->outer)
        value = fp_map_get_text(scope->values, name);
    return value;
}

/* An exporter can leave the initializers out. They belong to the main graph. */
static fp_value *define_absent(fp_reader *r, const fp_scope *scope, const char *name)
{
    static const fp_weight absent = {.is_absent = true};
    while (scope->outer)
        scope = scope->outer;
    if (!r->supplies->has_checkpoint || scope->graph != r->model->graph)
        return NULL;
    fp_value *value = fp_value_new(scope->graph, fp_strdup(r->arena, name));
    fp_value_set_weight(value, &absent);
    return *fp_map_slot_text(scope->values, name) = value;
}

fp_status fp_scope_link(fp_reader *r, fp_scope *scope)
{
    r->may_be_unsorted |= scope->inputs.count > 0 || scope->subgraphs.count > 0;
    FP_EACH (input, scope->inputs) {
        fp_value *value = fp_scope_find(scope, input->name);
        if (!value && !(value = define_absent(r, scope, input->name)))
            return fp_fail(r->err, FP_INVALID,
                           "node '%.200s' (%.200s) reads '%.200s', which nothing defines",
                           fp_node_label(input->node), input->node->type, input->name);
        fp_node_set_input(input->node, input->index, value);
    }
    if (scope->subgraphs.count && scope->depth == FP_ONNX_MAX_DEPTH)
        return fp_fail(r->err, FP_UNSUPPORTED, "subgraphs nest more than %d deep",
                       FP_ONNX_MAX_DEPTH);
    FP_EACH (pending, scope->subgraphs) {
        fp_node *owner = pending->owner;
        *pending->slot = fp_graph_new(r->model, owner);
        r->model->has_subgraphs = true; /* a function's default gets its owner when it is inlined */
        fp_status status = fp_read_graph(r, owner ? scope : NULL, *pending->slot, pending->span);
        if (status != FP_OK && owner && !scope->outer) /* one name is enough to find the place */
            return fp_wrap(r->err, "inside node '%.200s' (%.200s)", fp_node_label(owner),
                           owner->type);
        FP_TRY(status);
    }
    return FP_OK;
}

fp_status fp_scope_add_output(fp_reader *r, fp_scope *scope, const char *name, fp_value **value)
{
    fp_value *found = *value = fp_scope_find(scope, name);
    if (!found)
        return fp_fail(r->err, FP_INVALID, "nothing defines the output '%.200s'", name);
    if (found->graph != scope->graph) {
        fp_node *identity = fp_node_new(scope->graph, NULL, "", "Identity", 1, 1);
        identity->version = fp_read_version(r, "");
        *value = fp_value_new(scope->graph, fp_format(r->arena, "%s_out", name));
        fp_node_set_input(identity, 0, found);
        fp_node_set_output(identity, 0, *value);
    }
    fp_graph_add_output(scope->graph, *value);
    return FP_OK;
}
