/* Writing a tensor, with its elements inline or in the data file. */
#include <inttypes.h>
#include <stdio.h>

#include "io/onnx/writer.h"
#include "recipe/build.h"

enum { DATA_ALIGNMENT = 4096 };

#define ELEMENT_FIELDS                                                                         \
    (FP_FIELD_BIT(TENSOR_FLOATS) | FP_FIELD_BIT(TENSOR_INT32S) | FP_FIELD_BIT(TENSOR_INT64S) | \
     FP_FIELD_BIT(TENSOR_RAW) | FP_FIELD_BIT(TENSOR_DOUBLES) | FP_FIELD_BIT(TENSOR_UINT64S) |  \
     FP_FIELD_BIT(TENSOR_EXTERNAL) | FP_FIELD_BIT(TENSOR_LOCATION))

static int64_t size_of(const fp_weight *weight)
{
    return weight->origin ? weight->size_bytes : fp_expr_bytes(weight->data);
}

static const fp_expr *recipe_of(fp_writer *w, const fp_weight *weight)
{
    const fp_tensor_record *record = weight->origin;
    return record ? fp_emit_recipe_of(&w->out, record->raw, weight->size_bytes) : weight->data;
}

/* Its raw bytes, if they are in memory. */
static const void *memory_of(const fp_weight *weight)
{
    const fp_tensor_record *record = weight->origin;
    if (record)
        return record->raw.memory;
    return fp_dtype_bits(weight->data->dtype) % 8 ? NULL : fp_expr_memory(weight->data);
}

static void write_inline(fp_writer *w, const fp_weight *weight)
{
    const void *memory = memory_of(weight);
    if (memory)
        fp_emit_blob(&w->out, TENSOR_RAW, (fp_blob){(size_t)size_of(weight), (void *)memory});
    else
        fp_emit_payload(&w->out, TENSOR_RAW, recipe_of(w, weight), size_of(weight));
}

/* Finds the weight a place in the data file. Those that shared their bytes go on doing so. */
static int64_t place(fp_writer *w, const fp_weight *weight)
{
    const fp_tensor_record *record = weight->origin;
    bool is_stored = record && record->raw.source;
    int64_t key[] = {(intptr_t)(is_stored ? (const void *)record->raw.source : weight),
                     is_stored ? record->raw.offset : 0, size_of(weight)};
    void **slot = fp_map_slot(w->placed, key, sizeof key);
    if (!*slot) {
        fp_measures *m = &w->layout->measures;
        fp_payload payload = {recipe_of(w, weight), FP_DATA_FILE,
                              fp_round_up(w->data_bytes, DATA_ALIGNMENT)};
        FP_PUSH(m->arena, m->payloads, payload);
        w->data_bytes = fp_add_sat(payload.offset, size_of(weight));
        *slot = FP_COPY(w->out.scratch.parent, &payload.offset, 1);
    }
    return *(const int64_t *)*slot;
}

static void write_entry(fp_writer *w, const char *key, const char *value)
{
    Fp__Onnx__Entry entry = FP__ONNX__ENTRY__INIT;
    entry.has_key = entry.has_value = true;
    entry.key = fp_text_blob(&w->out.scratch, key);
    entry.value = fp_text_blob(&w->out.scratch, value);
    fp_emit_message(&w->out, TENSOR_EXTERNAL, &entry.base);
}

static void write_external(fp_writer *w, const fp_weight *weight)
{
    fp_onnx_layout *layout = w->layout;
    if (!w->out.sink)
        FP_PUSH(layout->measures.arena, layout->data_offsets, place(w, weight));
    char offset[24], length[24];
    snprintf(offset, sizeof offset, "%" PRId64, layout->data_offsets.items[w->external_count++]);
    snprintf(length, sizeof length, "%" PRId64, size_of(weight));
    write_entry(w, "location", layout->data_name);
    write_entry(w, "offset", offset);
    write_entry(w, "length", length);
    fp_emit_integer(&w->out, TENSOR_LOCATION, LOCATION_EXTERNAL);
}

static void write_dense(fp_writer *w, int number, const fp_weight *weight, const char *name,
                        int64_t external_from)
{
    const fp_tensor_record *record = weight->origin;
    if (!record && !weight->data) {
        FP_WRITER_FAIL(w, "the weight '%.200s' has no data to write", name ? name : "");
        return;
    }
    bool goes_external = (!record || record->has_raw) && size_of(weight) >= external_from;
    bool keeps_elements = record && !record->is_external && !goes_external;
    fp_message message;
    fp_emit_open(&w->out, &message, number, record ? record->span : (fp_span){0},
                 (name ? FP_FIELD_BIT(TENSOR_NAME) : 0) | (keeps_elements ? 0 : ELEMENT_FIELDS));
    if (!record) {
        for (int i = 0; i < weight->data->rank; i++)
            fp_emit_integer(&w->out, TENSOR_DIMS, weight->data->dims[i]);
        fp_emit_integer(&w->out, TENSOR_DTYPE, weight->data->dtype);
    }
    if (name)
        fp_emit_text(&w->out, TENSOR_NAME, name);
    if (goes_external)
        write_external(w, weight);
    else if (!keeps_elements)
        write_inline(w, weight);
    fp_emit_close(&w->out);
}

static int64_t cutoff_for(const fp_writer *w, const fp_weight *weight, bool is_attribute)
{
    const fp_onnx_cutoffs *cutoffs = &w->layout->external_from;
    const fp_tensor_record *record = weight->origin;
    const fp_expr *data = weight->data;
    if (is_attribute && !(record && record->is_external))
        return cutoffs->attribute_bytes;
    bool may_be_sizes =
        data && (data->dtype == FP_I64 || (data->dtype == FP_I32 && data->rank == 1));
    return may_be_sizes ? cutoffs->integers_bytes : cutoffs->any_bytes;
}

void fp_write_tensor(fp_writer *w, int number, const fp_weight *weight, const char *name)
{
    fp_scratch_recycle(&w->out.scratch);
    if (!weight->is_sparse) {
        write_dense(w, number, weight, name, cutoff_for(w, weight, !name));
        return;
    }
    /* Its parts stay inline: onnx.checker cannot read them from a data file. */
    const fp_tensor_record *record = weight->origin;
    fp_message message;
    fp_emit_open(&w->out, &message, number, record->span,
                 FP_FIELD_BIT(SPARSE_VALUES) | FP_FIELD_BIT(SPARSE_INDICES));
    write_dense(w, SPARSE_VALUES, record->values, name, INT64_MAX);
    if (record->indices)
        write_dense(w, SPARSE_INDICES, record->indices, NULL, INT64_MAX);
    fp_emit_close(&w->out);
}
