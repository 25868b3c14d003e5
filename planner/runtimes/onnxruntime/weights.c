/* What loading a session takes on the host, and what it leaves there.
 *
 * Weights inside the model's file are read into the heap, and those of a data file are mapped.
 * Optimisers and prepacking each make a new copy and free the old. glibc gives a large block back
 * to the system, but keeps a small one. */
#include <string.h>

#include "planner/runtimes/onnxruntime/onnxruntime.h"

/* The pages of the library that a session touches, and its tables for each of the model's nodes. */
#define LIBRARY_BYTES (9 * FP_MIB)
#define NODE_BYTES (4 * FP_KIB)
/* glibc's threshold for mapping a block by itself rises to this. */
#define LARGE_BYTES (32 * FP_MIB)
/* Linux maps this much of a file around a page that is read. */
#define FAULT_BYTES (64 * FP_KIB)
/* No model's file can be larger. */
#define PROTOBUF_BYTES (2 * FP_GIB)

typedef struct {
    bool is_mapped;
    int64_t heap_bytes, mapped_bytes;
    int64_t kept_bytes, returned_bytes; /* of copies that were freed */
    int64_t largest_copy_bytes, largest_parsed_bytes;
} tally;

static void add(int64_t *total, int64_t bytes)
{
    *total = fp_add_sat(*total, bytes);
}

static bool prepacks(const fp_use *use)
{
    int place = (int)(use - use->node->inputs);
    if (fp_ort_is(use->node, "GRU LSTM"))
        return place == 1 || place == 2;
    return place == 1 &&
           fp_ort_is(use->node,
                     "Attention ConvTranspose DynamicQuantizeMatMul FusedGemm FusedMatMul "
                     "Gemm MatMul MatMulInteger MatMulIntegerToFloat MatMulNBits "
                     "QLinearConv QLinearGemm QLinearMatMul");
}

/* Of a table, a Gather reads only the rows that it picks. */
static int64_t bytes_read(const fp_use *use)
{
    const fp_value *rows = fp_node_output(use->node, 0), *picks = fp_node_input(use->node, 1);
    if (!fp_node_is(use->node, "Gather") || !rows || picks == use->value ||
        fp_ort_of(picks)->size_bytes < 0 || fp_ort_of(rows)->size_bytes < 0)
        return INT64_MAX;
    int64_t count = fp_ort_of(picks)->size_bytes / fp_max(fp_dtype_size(picks->type.dtype), 1);
    return fp_add_sat(fp_ort_of(rows)->size_bytes, fp_mul_sat(count, FAULT_BYTES));
}

/* An aligned block does not fit the hole that one of its own size has left, so prepacking fills
 * only the holes that have merged: about half. */
static void count_weight(tally *t, const fp_value *weight)
{
    const fp_ort_facts *facts = fp_ort_of(weight);
    int64_t size_bytes = fp_max(facts->size_bytes, 0), packed_bytes = 0, read_bytes = 0;
    bool is_on_heap = facts->is_rewritten || !t->is_mapped, is_reordered = false;
    FP_EACH_USE (use, weight) {
        add(prepacks(use) ? &packed_bytes : &read_bytes,
            prepacks(use) ? size_bytes : fp_min(bytes_read(use), size_bytes));
        is_reordered |= strncmp(use->node->type, "Blocked", 7) == 0;
    }
    add(&t->heap_bytes, packed_bytes);
    if (is_on_heap && (read_bytes || !packed_bytes))
        add(&t->heap_bytes, size_bytes);
    else if (!is_on_heap)
        add(&t->mapped_bytes, fp_min(read_bytes, size_bytes));
    else if (size_bytes < LARGE_BYTES)
        add(&t->kept_bytes, size_bytes / 2);
    if (is_reordered)
        add(size_bytes < LARGE_BYTES ? &t->kept_bytes : &t->returned_bytes, size_bytes);
    if (facts->is_rewritten || packed_bytes)
        t->largest_copy_bytes = fp_max(t->largest_copy_bytes, size_bytes);
}

/* The file's weights that optimisers have replaced stay until their pass ends. */
static void count_replaced(tally *t, const fp_ort_session *s, const fp_map *unchanged)
{
    FP_EACH (weight, s->sized->model->graph->weights) {
        int64_t size_bytes = (*weight)->weight->size_bytes;
        if (t->is_mapped)
            continue;
        t->largest_parsed_bytes = fp_max(t->largest_parsed_bytes, size_bytes);
        if ((*weight)->uses && !fp_map_get_pointer(unchanged, *weight))
            add(size_bytes < LARGE_BYTES ? &t->kept_bytes : &t->returned_bytes, size_bytes);
    }
}

/* The weights of subgraphs, and long attributes, which the session's kernels do not show. */
static int64_t hidden_bytes(const fp_ort_session *s, int64_t file_bytes)
{
    const fp_graph *graph = s->sized->model->graph;
    FP_EACH (weight, graph->weights)
        file_bytes -= (*weight)->weight->size_bytes;
    FP_EACH_NODE (node, graph)
        if (fp_node_kind(node) == FP_KIND_CONSTANT && node->outputs[0])
            file_bytes -= fp_max(fp_sized_value(s->sized, node->outputs[0])->size_bytes, 0);
    return fp_max(file_bytes, 0);
}

fp_ort_weights fp_ort_weigh(fp_arena *arena, const fp_ort_session *s, int64_t file_bytes)
{
    fp_ort_weights weights = {0};
    tally t = {s->sized->model->has_external_data || file_bytes >= PROTOBUF_BYTES,
               .heap_bytes = hidden_bytes(s, file_bytes)};
    FP_PUSH(arena, weights.sizes, t.heap_bytes);
    fp_map *unchanged = fp_map_new(arena);
    FP_EACH_NODE (kernel, s->graph) {
        for (int i = 0; i < kernel->input_count; i++) {
            fp_value *weight = kernel->inputs[i].value;
            if (!weight || weight->uses != &kernel->inputs[i])
                continue;
            const fp_ort_facts *facts = fp_ort_of(weight);
            if (!facts->is_constant && (weight->producer || !facts->value->weight))
                continue;
            count_weight(&t, weight);
            FP_PUSH(arena, weights.sizes, facts->size_bytes);
            if (!facts->is_rewritten)
                *fp_map_slot_pointer(unchanged, facts->value) = weight;
        }
    }
    count_replaced(&t, s, unchanged);
    int64_t fixed_bytes = LIBRARY_BYTES + NODE_BYTES * (int64_t)s->sized->graph.nodes.count;
    int64_t loaded_bytes = fp_add_sat(fixed_bytes, fp_add_sat(t.heap_bytes, t.kept_bytes));
    /* Before any of that, the file is parsed, and each weight is copied out of it in turn. */
    int64_t folding_bytes = fp_add_sat(t.is_mapped ? 0 : file_bytes,
                                       fp_max(s->folding_peak_bytes, t.largest_parsed_bytes));
    weights.resident_bytes = fp_add_sat(loaded_bytes, t.mapped_bytes);
    weights.load_peak_bytes =
        fp_max(fp_add_sat(loaded_bytes, fp_add_sat(t.returned_bytes, t.largest_copy_bytes)),
               fp_add_sat(fixed_bytes, folding_bytes));
    return weights;
}
