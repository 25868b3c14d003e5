/* Finding the data files that a model refers to, by a walk over all that can hold a tensor. */
#include "io/onnx/onnx.h"
#include "io/onnx/reader.h"

typedef enum { NOTHING, MODEL, FUNCTION, GRAPH, NODE, ATTRIBUTE, SPARSE, TENSOR } message;

/* What each field of each message holds. */
static const uint8_t contents[TENSOR][MODEL_FUNCTION + 1] = {
    [MODEL] = {[MODEL_GRAPH] = GRAPH, [MODEL_FUNCTION] = FUNCTION},
    [FUNCTION] = {[FUNCTION_NODE] = NODE, [FUNCTION_DEFAULT] = ATTRIBUTE},
    [GRAPH] =
        {[GRAPH_NODE] = NODE, [GRAPH_INITIALIZER] = TENSOR, [GRAPH_SPARSE_INITIALIZER] = SPARSE},
    [NODE] = {[NODE_ATTRIBUTE] = ATTRIBUTE},
    [ATTRIBUTE] = {[ATTRIBUTE_TENSOR] = TENSOR,
                   [ATTRIBUTE_TENSORS] = TENSOR,
                   [ATTRIBUTE_GRAPH] = GRAPH,
                   [ATTRIBUTE_GRAPHS] = GRAPH,
                   [ATTRIBUTE_SPARSE] = SPARSE,
                   [ATTRIBUTE_SPARSES] = SPARSE},
    [SPARSE] = {[SPARSE_VALUES] = TENSOR, [SPARSE_INDICES] = TENSOR},
};

typedef struct {
    fp_arena *arena;
    fp_scratch scratch;
    fp_wire wire;
    fp_map *seen;
    fp_texts names;
} search;

static void note_location(search *s, fp_span span)
{
    fp_span rest = span, entry;
    if (!fp_wire_find(&s->wire, &rest, TENSOR_EXTERNAL, &entry))
        return;
    fp_scratch_recycle(&s->scratch);
    const Fp__Onnx__Tensor *header = FP_READ(s, tensor, span);
    if (!header || header->data_location != LOCATION_EXTERNAL)
        return;
    const char *location =
        fp_entries_find(&s->scratch, header->external_data, header->n_external_data, "location");
    if (location && !fp_map_get_text(s->seen, location)) {
        *fp_map_slot_text(s->seen, location) = s;
        FP_PUSH(s->arena, s->names, fp_strdup(s->arena, location));
    }
}

static void walk(search *s, message kind, fp_span rest, int depth_left)
{
    for (fp_field field; depth_left && fp_wire_next(&s->wire, &rest, &field);) {
        if (field.type != FP_WIRE_BYTES || field.number > MODEL_FUNCTION)
            continue;
        message inner = contents[kind][field.number];
        if (inner == TENSOR)
            note_location(s, field.body);
        else if (inner != NOTHING)
            walk(s, inner, field.body, depth_left - 1);
    }
}

fp_texts fp_onnx_data_names(fp_arena *arena, const char *path)
{
    fp_arena *work = fp_arena_child(arena);
    search s = {arena, {work}, .seen = fp_map_new(work)};
    fp_error ignored;
    fp_file *file;
    if (fp_file_open(work, path, &file, &ignored) == FP_OK) {
        s.wire = fp_wire_open(work, file, &ignored);
        walk(&s, MODEL, (fp_span){0, file->size_bytes}, 3 * (FP_ONNX_MAX_DEPTH + 2));
    }
    fp_arena_free(work);
    return s.names;
}
