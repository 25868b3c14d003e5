/* Values' names, the arguments that refer to them, and their descriptions. */
#include "io/pt2/writer.h"

#include <inttypes.h>
#include <string.h>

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

fp_json fp_pt2_device_of(const fp_value *value)
{
    static const char cpu[] = "{\"type\": \"cpu\", \"index\": null}";
    fp_json device = fp_json_get(fp_pt2_record_of(value)->meta, "device");
    return device.at ? device : (fp_json){cpu, cpu + strlen(cpu)};
}

void fp_pt2_put_argument(const fp_pt2_writer *w, fp_text *text, const fp_value *value)
{
    const fp_pt2_value *record = fp_pt2_record_of(value);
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

void fp_pt2_put_renamed(const fp_pt2_writer *w, fp_text *text, fp_json json,
                        const fp_values *values)
{
    size_t next = 0;
    fp_pt2_references references = {0};
    fp_pt2_find_references(w->scratch, json, &references);
    FP_EACH (reference, references) {
        if (!reference->name.at)
            continue;
        while (next < values->count && !values->items[next])
            next++;
        const char *name = next < values->count ? w->names[values->items[next++]->id] : NULL;
        if (name && !fp_json_same(reference->name, (fp_json){name, name + strlen(name)})) {
            fp_text_cut(text, &json, reference->name);
            fp_text_add(text, name);
        }
    }
    fp_text_json(text, json);
}

static void put_numbers(fp_text *text, const int64_t *numbers, int count)
{
    fp_text_add(text, "[");
    for (int i = 0; i < count; i++)
        fp_text_format(text, "%s{\"as_int\": %" PRId64 "}", i ? ", " : "", numbers[i]);
    fp_text_add(text, "]");
}

/* The strides of axes of size 1 place no element, but PyTorch tells channels-last by them. */
static void restore_unit_strides(fp_strided *place, fp_json recorded)
{
    FP_EACH_JSON (item, recorded)
        if (item.index < place->shape.rank && place->shape.dims[item.index] == 1)
            fp_json_int(fp_json_get(item.value, "as_int"), &place->strides[item.index]);
}

/* Passes give other types only to constants, whose sizes are plain numbers. */
static bool is_retyped(const fp_value *value, fp_strided *place)
{
    return value->declared != fp_pt2_record_of(value)->value->declared &&
           fp_strided_of(value->declared, value->layout, place);
}

void fp_pt2_put_meta(const fp_pt2_writer *w, fp_text *text, const fp_value *value)
{
    fp_json recorded = fp_pt2_record_of(value)->meta;
    fp_strided place;
    if (w->folded[value->id]) {
        place = w->folded[value->id]->place;
    } else if (!is_retyped(value, &place)) {
        fp_text_json(text, recorded);
        return;
    }
    restore_unit_strides(&place, fp_json_get(recorded, "strides"));
    fp_text_format(text, "{\"dtype\": %d, \"sizes\": ", fp_aten_dtype_code(value->declared->dtype));
    put_numbers(text, place.shape.dims, place.shape.rank);
    fp_text_add(text, ", \"requires_grad\": false, \"device\": ");
    fp_text_json(text, fp_pt2_device_of(value));
    fp_text_add(text, ", \"strides\": ");
    put_numbers(text, place.strides, place.shape.rank);
    fp_text_format(text, ", \"storage_offset\": {\"as_int\": %" PRId64 "}, \"layout\": %d}",
                   place.offset, FP_PT2_STRIDED);
}
