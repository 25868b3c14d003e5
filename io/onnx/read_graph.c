/* Reading a graph: what defines its values, then what describes them. */
#include "io/onnx/reader.h"

typedef struct {
    fp_reader *r;
    fp_scope scope;
    fp_graph_record *record;
} graph_reader;

/* NULL if the value has been described in that role already. */
static fp_value_record *describe(fp_reader *r, fp_value *value, fp_info_list role, fp_span span)
{
    if (!value->origin)
        value->origin = FP_COPY(r->arena, &(fp_value_record){value}, 1);
    fp_value_record *record = (fp_value_record *)value->origin;
    if (fp_span_exists(record->info[role]))
        return NULL;
    record->info[role] = span;
    return record;
}

/* The first statement of a value's type stands. */
static fp_status declare(fp_reader *r, fp_value *value, const Fp__Onnx__ValueInfo *info)
{
    bool is_model_input = value->is_input && value->graph == r->model->graph;
    const char *input = is_model_input ? value->name : NULL;
    if (!value->declared && fp_read_type(r, info->type, input, &value->declared) != FP_OK)
        return fp_wrap(r->err, "'%.200s'", value->name);
    return FP_OK;
}

static fp_status add_initializer(graph_reader *g, const fp_tensor_read *tensor)
{
    fp_value *value;
    FP_TRY(fp_scope_define(g->r, &g->scope, tensor->name, &value));
    value->declared = tensor->type;
    fp_value_set_weight(value, tensor->weight);
    return FP_OK;
}

static fp_status read_initializer(graph_reader *g, fp_span span)
{
    fp_tensor_read tensor;
    FP_TRY(fp_read_tensor(g->r, span, &tensor));
    return add_initializer(g, &tensor);
}

static fp_status read_sparse_initializer(graph_reader *g, fp_span span)
{
    fp_tensor_read tensor;
    FP_TRY(fp_read_sparse(g->r, span, &tensor));
    return add_initializer(g, &tensor);
}

static fp_status read_input(graph_reader *g, fp_span span)
{
    fp_reader *r = g->r;
    const Fp__Onnx__ValueInfo *info = FP_READ(r, value_info, span);
    if (!info)
        return r->wire.status;
    const char *name = fp_blob_text(&r->scratch, info->name);
    fp_value *value = fp_map_get_text(g->scope.values, name);
    if (!value || value->origin) /* only an initializer may have the name already */
        FP_TRY(fp_scope_define(r, &g->scope, name, &value));
    FP_PUSH(r->arena, g->record->inputs, describe(r, value, FP_AS_INPUT, span));
    if (value->weight && r->record->ir_version < IR_OVERRIDABLE_INITIALIZERS)
        return FP_OK;
    value->declared = NULL; /* the caller may pass another shape than the default's */
    fp_graph_add_input(g->scope.graph, value);
    return declare(r, value, info);
}

static fp_status read_node(graph_reader *g, fp_span span)
{
    return fp_read_node(g->r, &g->scope, span);
}

static fp_status read_output(graph_reader *g, fp_span span)
{
    fp_reader *r = g->r;
    const Fp__Onnx__ValueInfo *info = FP_READ(r, value_info, span);
    if (!info)
        return r->wire.status;
    fp_value *value;
    FP_TRY(fp_scope_add_output(r, &g->scope, fp_blob_text(&r->scratch, info->name), &value));
    describe(r, value, FP_AS_OUTPUT, span);
    return value->is_input ? FP_OK : declare(r, value, info);
}

fp_status fp_read_internal(fp_reader *r, fp_scope *scope, fp_span span,
                           const fp_value_record **record)
{
    const Fp__Onnx__ValueInfo *info = FP_READ(r, value_info, span);
    if (!info)
        return r->wire.status;
    fp_value *value = fp_map_get_text(scope->values, fp_blob_text(&r->scratch, info->name));
    *record = value ? describe(r, value, FP_AS_INTERNAL, span) : NULL;
    return *record ? declare(r, value, info) : FP_OK;
}

/* onnxruntime learns the types of shared initializers in a decoder this way. */
static fp_status read_outer(graph_reader *g, fp_span span)
{
    fp_reader *r = g->r;
    const Fp__Onnx__ValueInfo *info = FP_READ(r, value_info, span);
    if (!info)
        return r->wire.status;
    fp_value_record record = {fp_scope_find(&g->scope, fp_blob_text(&r->scratch, info->name))};
    record.info[FP_AS_INTERNAL] = span;
    if (record.value && record.value->graph != g->scope.graph)
        FP_PUSH(r->arena, g->record->outers, FP_COPY(r->arena, &record, 1));
    return FP_OK;
}

static fp_status read_internal(graph_reader *g, fp_span span)
{
    const fp_value_record *record = NULL;
    FP_TRY(fp_read_internal(g->r, &g->scope, span, &record));
    if (record)
        FP_PUSH(g->r->arena, g->record->internals, record);
    return record || !g->scope.outer ? FP_OK : read_outer(g, span);
}

/* An annotation says how a value is quantized, so the nodes around that value must stay. */
static fp_status read_annotation(graph_reader *g, fp_span span)
{
    fp_reader *r = g->r;
    const Fp__Onnx__Annotation *message = FP_READ(r, annotation, span);
    if (!message)
        return r->wire.status;
    fp_annotation annotation = {span};
    for (size_t i = 0; i <= message->n_parameters; i++) {
        fp_blob name = i ? message->parameters[i - 1]->value : message->tensor_name;
        fp_value *value = fp_scope_find(&g->scope, fp_blob_text(&r->scratch, name));
        if (!value)
            continue;
        FP_PUSH(r->arena, annotation.values, value);
        if (value->producer)
            value->producer->is_pinned = true;
        FP_EACH_USE (use, value)
            use->node->is_pinned = true;
    }
    FP_PUSH(r->arena, g->record->annotations, annotation);
    return FP_OK;
}

static fp_status read_all(graph_reader *g, const fp_spans *spans,
                          fp_status (*read)(graph_reader *, fp_span))
{
    FP_EACH (span, *spans) {
        fp_scratch_recycle(&g->r->scratch);
        FP_TRY(read(g, *span));
    }
    return FP_OK;
}

static void note_other(graph_reader *g, fp_span field)
{
    fp_spans *others = &g->record->others;
    fp_span *last = others->count ? &others->items[others->count - 1] : NULL;
    if (last && last->offset + last->size == field.offset)
        last->size += field.size;
    else
        FP_PUSH(g->r->arena, *others, field);
}

fp_status fp_read_graph(fp_reader *r, const fp_scope *outer, fp_graph *graph, fp_span span)
{
    graph_reader g = {r, fp_scope_open(r, outer, graph), FP_NEW(r->arena, fp_graph_record, 1)};
    graph->origin = g.record;

    fp_spans fields[GRAPH_SPARSE_INITIALIZER + 1] = {0};
    for (fp_field field; fp_wire_next(&r->wire, &span, &field);) {
        if (!fp_field_is_in(&field, FP_GRAPH_LISTS))
            note_other(&g, field.whole);
        if (field.number >= (int)FP_COUNT(fields))
            continue;
        if (field.number == GRAPH_NODE)
            FP_TRY(fp_read_count_node(r));
        if (field.type == FP_WIRE_BYTES)
            FP_PUSH(g.scope.arena, fields[field.number], field.body);
        else if (field.number == GRAPH_NODE || field.number == GRAPH_INITIALIZER ||
                 field.number >= GRAPH_INPUT)
            fp_wire_damaged(&r->wire, field.whole.offset);
    }
    FP_TRY(r->wire.status);

    FP_TRY(read_all(&g, &fields[GRAPH_INITIALIZER], read_initializer));
    FP_TRY(read_all(&g, &fields[GRAPH_SPARSE_INITIALIZER], read_sparse_initializer));
    FP_TRY(read_all(&g, &fields[GRAPH_INPUT], read_input));
    FP_TRY(read_all(&g, &fields[GRAPH_NODE], read_node));
    FP_TRY(fp_scope_link(r, &g.scope));
    FP_TRY(read_all(&g, &fields[GRAPH_OUTPUT], read_output));
    FP_TRY(read_all(&g, &fields[GRAPH_VALUE_INFO], read_internal));
    FP_TRY(read_all(&g, &fields[GRAPH_ANNOTATION], read_annotation));
    fp_arena_free(g.scope.arena);
    return FP_OK;
}
