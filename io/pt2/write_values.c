/* Values' names, the arguments that refer to them, and their descriptions. */
#include "io/pt2/writer.h"

#include <inttypes.h>
#include <string.h>

#include "ir/size.h"
#include "ops/aten/dtypes.h"

static void name_value(fp_pt2_writer *w, fp_map *taken, const fp_value *value)
{
    if (!value || w->names[value->id])
        return;
    const char *name = value->name;
    while (!*name || fp_map_get_text(taken, name))
        name = fp_format(w->scratch, "%s_%d", name, value->id);
    *fp_map_slot_text(taken, name) = w;
    w->names[value->id] = fp_json_quote(w->arena, name);
}

/* A block's body names outer values as the outer graph does, so no name may repeat anywhere. The
 * main graph comes first and keeps its own. */
void fp_pt2_name_values(fp_pt2_writer *w)
{
    fp_map *taken = fp_map_new(w->scratch);
    fp_graphs graphs = {0};
    fp_graph_collect(w->scratch, w->model->graph, &graphs);
    FP_EACH (graph, graphs) {
        FP_EACH (value, (*graph)->inputs)
            name_value(w, taken, *value);
        FP_EACH (value, (*graph)->weights) {
            name_value(w, taken, *value);
            FP_PUSH(w->scratch, w->weights, *value);
        }
        FP_EACH_NODE (node, *graph)
            for (int i = 0; i < node->output_count; i++)
                name_value(w, taken, node->outputs[i]);
    }
}

const fp_pt2_value *fp_pt2_record_of(const fp_pt2_writer *w, const fp_value *value)
{
    static const fp_pt2_value unrecorded = {.kind = FP_PT2_TENSOR};
    if (value->origin)
        return value->origin;
    const fp_value *namesake =
        fp_map_get_text(w->program->values, fp_json_quote(w->scratch, value->name));
    return namesake ? namesake->origin : &unrecorded;
}

fp_json fp_pt2_device_of(const fp_pt2_writer *w, const fp_value *value)
{
    static const char cpu[] = "{\"type\": \"cpu\", \"index\": null}";
    fp_json device = fp_json_get(fp_pt2_record_of(w, value)->meta, "device");
    return device.at ? device : (fp_json){cpu, cpu + strlen(cpu)};
}

void fp_pt2_put_argument(const fp_pt2_writer *w, fp_text *text, const fp_value *value)
{
    const fp_pt2_value *record = fp_pt2_record_of(w, value);
    const fp_pt2_kind_row *kind = &fp_pt2_kinds[record->kind];
    fp_text_format(text, "{\"%s\": {\"%s\": %s", kind->key, kind->field, w->names[value->id]);
    fp_json class_name = fp_json_get(record->meta, "class_fqn");
    if (class_name.at) {
        fp_text_add(text, ", \"class_fqn\": ");
        fp_text_json(text, class_name);
    }
    fp_text_add(text, "}}");
}

void fp_pt2_put_arguments(const fp_pt2_writer *w, fp_text *text, const fp_values *values)
{
    fp_text_add(text, "[");
    FP_EACH (value, *values) {
        fp_text_comma(text);
        fp_pt2_put_argument(w, text, *value);
    }
    fp_text_add(text, "]");
}

void fp_pt2_put_renamed(const fp_pt2_writer *w, fp_text *text, fp_json json, fp_value *const **next,
                        fp_value *const *end)
{
    fp_pt2_references references = {0};
    fp_pt2_find_references(w->scratch, json, &references);
    FP_EACH (reference, references) {
        if (!reference->name.at)
            continue;
        while (*next < end && !**next)
            ++*next;
        const char *name = *next < end ? w->names[(*(*next)++)->id] : NULL;
        if (name && !fp_json_same(reference->name, (fp_json){name, name + strlen(name)})) {
            fp_text_cut(text, &json, reference->name);
            fp_text_add(text, name);
        }
    }
    fp_text_json(text, json);
}

/* A plain number as such, and anything else as it was recorded. */
static void put_size(fp_text *text, fp_dim size, fp_json recorded)
{
    if (fp_dim_is_static(size) || !recorded.at)
        fp_text_format(text, "{\"as_int\": %" PRId64 "}", size.n);
    else
        fp_text_json(text, recorded);
}

static void put_sizes(fp_text *text, const fp_dim *sizes, int rank, fp_json recorded)
{
    fp_json_item item = fp_json_first(recorded);
    fp_text_add(text, "[");
    for (int axis = 0; axis < rank; axis++, item = fp_json_next(item)) {
        fp_text_comma(text);
        put_size(text, sizes[axis], item.value);
    }
    fp_text_add(text, "]");
}

/* Fills in the strides, and returns the offset. Those of axes of size 1 are the recorded ones, by
 * which PyTorch tells a channels-last tensor. */
static fp_dim find_strides(const fp_pt2_writer *w, const fp_value *value, const fp_type *type,
                           fp_json recorded, fp_dim *strides)
{
    const fp_pt2_folded *folded = w->folded[value->id];
    fp_dim dense = fp_dim_of(1);
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        strides[axis] = folded          ? fp_dim_of(folded->place.strides[axis])
                        : value->layout ? value->layout->strides[axis]
                                        : dense;
        if (!fp_dim_is(type->dims[axis], 0))
            dense = fp_dim_mul(w->model->dims, dense, type->dims[axis]);
    }
    FP_EACH_JSON (item, recorded) {
        int64_t stride;
        if (item.index < type->rank && fp_dim_is(type->dims[item.index], 1) &&
            fp_json_int(fp_json_get(item.value, "as_int"), &stride))
            strides[item.index] = fp_dim_of(stride);
    }
    return folded          ? fp_dim_of(folded->place.offset)
           : value->layout ? value->layout->offset
                           : fp_dim_of(0);
}

static bool is_as_recorded(const fp_value *value, const fp_pt2_value *record)
{
    const fp_value *read = record->value;
    if (!read || !value->declared)
        return false;
    return read->declared->kind != FP_TENSOR || read->declared->rank == FP_NO_RANK ||
           !fp_pt2_is_strided(record->meta) || !read->declared->dtype ||
           (read->declared->dtype == value->declared->dtype &&
            fp_type_same_shape(read->declared, value->declared) && !read->layout == !value->layout);
}

void fp_pt2_put_meta(const fp_pt2_writer *w, fp_text *text, const fp_value *value)
{
    const fp_pt2_value *record = fp_pt2_record_of(w, value);
    if (!w->folded[value->id] && is_as_recorded(value, record)) {
        fp_text_json(text, record->meta);
        return;
    }
    const fp_type *type = value->declared ? value->declared : &value->type;
    fp_json sizes, strides, offset, requires_grad;
    FP_JSON_FIELDS(record->meta, {"sizes", &sizes}, {"strides", &strides},
                   {"storage_offset", &offset}, {"requires_grad", &requires_grad});
    fp_dim steps[FP_MAX_RANK];
    fp_dim start = find_strides(w, value, type, strides, steps);

    fp_text_format(text, "{\"dtype\": %d, \"sizes\": ", fp_aten_dtype_code(type->dtype));
    put_sizes(text, type->dims, type->rank, sizes);
    bool has_grad = !w->folded[value->id] && fp_json_is_true(requires_grad);
    fp_text_format(text, ", \"requires_grad\": %s, \"device\": ", has_grad ? "true" : "false");
    fp_text_json(text, fp_pt2_device_of(w, value));
    fp_text_add(text, ", \"strides\": ");
    put_sizes(text, steps, type->rank, strides);
    fp_text_add(text, ", \"storage_offset\": ");
    put_size(text, start, offset);
    fp_text_format(text, ", \"layout\": %d}", FP_PT2_STRIDED);
}
