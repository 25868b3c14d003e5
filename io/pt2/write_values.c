/* Values' names, and the arguments that refer to them. */
#include <ctype.h>
#include <string.h>

#include "io/pt2/writer.h"

const char *fp_pt2_take_name(fp_arena *arena, fp_map *taken, const char *stem, int id)
{
    while (!*stem || fp_map_get_text(taken, stem))
        stem = fp_format(arena, "%s_%d", stem, id);
    *fp_map_slot_text(taken, stem) = taken;
    return stem;
}

/* Names end up in Python source. */
static const char *identifier(fp_arena *arena, const char *name)
{
    char *text = fp_format(arena, "%s%s", isdigit((unsigned char)*name) ? "_" : "", name);
    for (char *c = text; *c; c++)
        if (!isalnum((unsigned char)*c) && isascii(*c))
            *c = '_';
    return text;
}

static void name_value(fp_pt2_writer *w, fp_map *taken, const fp_value *value)
{
    if (!value || w->names[value->id])
        return;
    bool is_as_read = value->origin && value->name == fp_pt2_record_of(value)->value->name;
    const char *stem = is_as_read ? value->name : identifier(w->scratch, value->name);
    w->names[value->id] = fp_pt2_take_name(w->scratch, taken, stem, value->id);
}

/* A block's body names outer values as the outer graph does, so no name may repeat anywhere. The
 * main graph comes first and keeps its own. A call with several results has a name besides. */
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
        FP_EACH_NODE (node, *graph) {
            for (int i = 0; i < node->output_count; i++)
                name_value(w, taken, node->outputs[i]);
            if (node->output_count != 1 || node->returns == FP_RETURNS_LIST)
                *fp_map_slot_text(taken, node->name) = taken;
        }
    }
}

const fp_type *fp_pt2_type_of(const fp_value *value)
{
    bool is_inferred = value->type.dtype || value->type.rank != FP_NO_RANK;
    return is_inferred || !value->declared ? &value->type : value->declared;
}

fp_pt2_kind fp_pt2_kind_of(const fp_value *value)
{
    const fp_type *type = fp_pt2_type_of(value);
    for (int kind = 0; type->kind == FP_SCALAR && kind < FP_PT2_KINDS; kind++)
        if (fp_pt2_kinds[kind].dtype == type->dtype)
            return (fp_pt2_kind)kind;
    return type->kind == FP_OTHER ? FP_PT2_OBJECT : FP_PT2_TENSOR;
}

static void put_name_as(const fp_pt2_writer *w, const char *key, const fp_value *value,
                        fp_pt2_kind kind)
{
    fp_json_begin_object(w->json, key);
    fp_json_put_text(w->json, fp_pt2_kinds[kind].field, w->names[value->id]);
    /* An object is named with its class, which is all that describes it. */
    FP_PT2_END(w, kind == FP_PT2_OBJECT ? fp_pt2_meta_record(value) : (fp_json){0}, "name");
}

void fp_pt2_put_name(const fp_pt2_writer *w, const char *key, const fp_value *value)
{
    put_name_as(w, key, value, fp_pt2_kind_of(value));
}

void fp_pt2_put_value(const fp_pt2_writer *w, const char *key, const fp_value *value)
{
    fp_json_begin_object(w->json, key);
    if (value)
        fp_pt2_put_name(w, fp_pt2_kinds[fp_pt2_kind_of(value)].key, value);
    else
        fp_json_put_bool(w->json, "as_none", true);
    fp_json_end_object(w->json);
}

void fp_pt2_put_values(const fp_pt2_writer *w, const char *key, fp_values values)
{
    fp_json_begin_array(w->json, key);
    FP_EACH (value, values)
        fp_pt2_put_value(w, NULL, *value);
    fp_json_end_array(w->json);
}

void fp_pt2_put_list(const fp_pt2_writer *w, const char *key, fp_values values)
{
    /* Where a branch or loop is handed numbers beside tensors, all are listed as tensors. */
    bool has_gaps = false;
    fp_pt2_kind kind =
        values.count && values.items[0] ? fp_pt2_kind_of(values.items[0]) : FP_PT2_TENSOR;
    FP_EACH (value, values) {
        has_gaps |= !*value;
        kind = *value && fp_pt2_kind_of(*value) == kind ? kind : FP_PT2_TENSOR;
    }
    fp_json_begin_object(w->json, key);
    if (has_gaps) {
        fp_pt2_put_values(w, "as_optional_tensors", values);
    } else {
        fp_json_begin_array(w->json, fp_format(w->scratch, "%ss", fp_pt2_kinds[kind].key));
        FP_EACH (value, values)
            put_name_as(w, NULL, *value, kind);
        fp_json_end_array(w->json);
    }
    fp_json_end_object(w->json);
}

/* A name in a record, and what to write in its place. */
typedef struct {
    const char *at, *name;
} renaming;

/* `*next` is the first renaming from `json` on; a NULL one ends them. Recurses as deep as the JSON
 * nests, which is limited. */
static void put_renamed(fp_json_writer *out, const char *key, fp_json json, const renaming **next)
{
    bool is_array = fp_json_is_array(json);
    if (!(*next)->at || (*next)->at >= json.end) {
        fp_json_put_verbatim(out, key, json);
    } else if ((*next)->at == json.at) {
        fp_json_put_text(out, key, (*next)++->name);
    } else {
        (is_array ? fp_json_begin_array : fp_json_begin_object)(out, key);
        FP_EACH_JSON (item, json) {
            if (!is_array)
                fp_json_put_verbatim_key(out, item.key);
            put_renamed(out, NULL, item.value, next);
        }
        (is_array ? fp_json_end_array : fp_json_end_object)(out);
    }
}

bool fp_pt2_put_like(const fp_pt2_writer *w, const char *key, fp_json record, fp_values values)
{
    fp_pt2_references references = {0};
    fp_pt2_find_references(w->scratch, record, &references);
    renaming *first = FP_NEW(w->scratch, renaming, references.count + 1), *last = first;
    size_t next = 0;
    FP_EACH (value, values) {
        while (next < references.count && !references.items[next].name.at)
            next++;
        if (!*value)
            continue;
        if (!w->names[(*value)->id] || next == references.count ||
            references.items[next].kind != fp_pt2_kind_of(*value))
            return false;
        fp_json old = references.items[next++].name;
        if (!fp_json_is(old, w->names[(*value)->id]))
            *last++ = (renaming){old.at, w->names[(*value)->id]};
    }
    while (next < references.count && !references.items[next].name.at)
        next++;
    if (!record.at || next < references.count)
        return false;
    put_renamed(w->json, key, record, &(const renaming *){first});
    return true;
}
