/* The program around the graph: its signature, and how it is called. A whole model is called as
 * before. A piece takes its inputs by position and returns a tuple. */
#include "io/pt2/writer.h"

#include <string.h>

/* The graph's inputs or outputs, and the signature's entries beside them. */
typedef struct {
    fp_text arguments, specs;
    fp_values values;
} side;

static side begin_side(const fp_pt2_writer *w)
{
    side s = {{w->arena}, {w->arena}};
    fp_text_add(&s.arguments, "[");
    fp_text_add(&s.specs, "[");
    return s;
}

static void end_side(side *s)
{
    fp_text_add(&s->arguments, "]");
    fp_text_add(&s->specs, "]");
}

/* Lists the value, and leaves its entry in the signature to the caller. */
static void list_value(const fp_pt2_writer *w, side *s, fp_value *value)
{
    fp_text_comma(&s->arguments);
    fp_text_comma(&s->specs);
    fp_pt2_put_argument(w, &s->arguments, value);
    FP_PUSH(w->scratch, s->values, value);
}

static void list_recorded(const fp_pt2_writer *w, side *s, fp_value *value, fp_json spec)
{
    list_value(w, s, value);
    fp_pt2_put_renamed(w, &s->specs, spec, &(fp_values){&value, 1});
}

static void list_users(const fp_pt2_writer *w, side *s, const fp_values *values, const char *kind)
{
    FP_EACH (value, *values) {
        list_value(w, s, *value);
        fp_text_format(&s->specs, "{\"%s\": {\"arg\": ", kind);
        fp_pt2_put_argument(w, &s->specs, *value);
        fp_text_add(&s->specs, "}}");
    }
}

static void list_folded(const fp_pt2_writer *w, side *s)
{
    for (int folder = 0; folder < FP_PT2_FOLDERS; folder++)
        FP_EACH (value, w->weights) {
            const fp_pt2_folded *folded = w->folded[(*value)->id];
            if (!folded || (int)folded->folder != folder)
                continue;
            list_value(w, s, *value);
            fp_text_format(
                &s->specs,
                "{\"buffer\": {\"arg\": {\"name\": %s}, \"buffer_name\": %s, \"persistent\": %s}}",
                w->names[(*value)->id], folded->name, folder == FP_PT2_WEIGHTS ? "true" : "false");
        }
}

/* PyTorch lists tokens, parameters and buffers before constants and the user's inputs, and
 * persistent buffers before the others. */
static bool goes_before_folded(fp_json spec)
{
    fp_json_item choice = fp_json_first(spec);
    return fp_json_is(choice.key, "token") || fp_json_is(choice.key, "parameter") ||
           fp_json_is_true(fp_json_get(choice.value, "persistent"));
}

/* The inputs that were read and are still there, by their entries in the signature. */
static fp_map *surviving_inputs(const fp_pt2_writer *w)
{
    fp_map *by_spec = fp_map_new(w->scratch);
    FP_EACH (value, w->weights)
        if (!w->folded[(*value)->id])
            *fp_map_slot_pointer(by_spec, fp_pt2_record_of(*value)->spec.at) = *value;
    FP_EACH (value, w->model->graph->inputs)
        if (!w->model->is_piece)
            *fp_map_slot_pointer(by_spec, fp_pt2_record_of(*value)->spec.at) = *value;
    return by_spec;
}

static side list_inputs(const fp_pt2_writer *w)
{
    side s = begin_side(w);
    fp_map *surviving = surviving_inputs(w);
    fp_json_item input = fp_json_first(w->program->inputs);
    bool has_folded = false;
    FP_EACH_JSON (spec, fp_json_get(w->program->signature, "input_specs")) {
        if (!has_folded && !goes_before_folded(spec.value)) {
            list_folded(w, &s);
            has_folded = true;
        }
        fp_value *value = fp_map_get_pointer(surviving, spec.value.at);
        fp_pt2_references names = {0};
        fp_pt2_find_references(w->scratch, input.value, &names);
        if (value) {
            list_recorded(w, &s, value, spec.value);
        } else if (names.count == 0 && !w->model->is_piece) {
            fp_text_comma(&s.arguments);
            fp_text_json(&s.arguments, input.value);
            fp_text_comma(&s.specs);
            fp_text_json(&s.specs, spec.value);
        }
        input = fp_json_next(input);
    }
    if (!has_folded)
        list_folded(w, &s);
    if (w->model->is_piece)
        list_users(w, &s, &w->model->graph->inputs, "user_input");
    end_side(&s);
    return s;
}

static fp_map *by_name(const fp_pt2_writer *w, const fp_values *values)
{
    fp_map *map = fp_map_new(w->scratch);
    FP_EACH (value, *values)
        *fp_map_slot_text(map, (*value)->name) = *value;
    return map;
}

/* A piece that has both ends of an update makes it, besides returning the value. */
static side list_piece_outputs(const fp_pt2_writer *w, const side *inputs)
{
    side s = begin_side(w);
    const fp_values *outputs = &w->model->graph->outputs;
    fp_map *made = by_name(w, outputs), *held = by_name(w, &inputs->values);
    FP_EACH (update, w->program->updates) {
        fp_value *output = fp_map_get_text(made, update->output->name);
        if (output && fp_map_get_text(held, update->target->name))
            list_recorded(w, &s, output, update->spec);
    }
    list_users(w, &s, outputs, "user_output");
    end_side(&s);
    return s;
}

static side list_outputs(const fp_pt2_writer *w)
{
    side s = {{w->arena}, {w->arena}};
    const fp_values *outputs = &w->model->graph->outputs;
    fp_pt2_put_renamed(w, &s.arguments, w->program->outputs, outputs);
    fp_pt2_put_renamed(w, &s.specs, fp_json_get(w->program->signature, "output_specs"), outputs);
    return s;
}

/* Pytrees are JSON inside a JSON string. */
#define TREE(type, context) \
    "{\\\"type\\\": " type ", \\\"context\\\": " context ", \\\"children_spec\\\": ["
#define TUPLE TREE("\\\"builtins.tuple\\\"", "\\\"null\\\"")
#define DICT TREE("\\\"builtins.dict\\\"", "\\\"[]\\\"")
#define LEAF TREE("null", "null") "]}"

static void put_tuple(fp_text *text, size_t count)
{
    fp_text_add(text, TUPLE);
    while (count--) {
        fp_text_comma(text);
        fp_text_add(text, LEAF);
    }
    fp_text_add(text, "]}");
}

static void put_flat_call(const fp_pt2_writer *w, fp_text *text)
{
    const fp_graph *graph = w->model->graph;
    fp_text_add(text, "[{\"fqn\": \"\", \"signature\": {\"inputs\": [], \"outputs\": [], "
                      "\"in_spec\": \"[1, " TUPLE);
    put_tuple(text, graph->inputs.count);
    fp_text_add(text, ", " DICT "]}]}]\", \"out_spec\": \"[1, ");
    put_tuple(text, graph->outputs.count);
    fp_text_add(text, "]\", \"forward_arg_names\": [");
    FP_EACH (input, graph->inputs) {
        fp_text_comma(text);
        fp_text_add(text, w->names[(*input)->id]);
    }
    fp_text_add(text, "]}}]");
}

static void put_signature(const fp_pt2_writer *w, fp_text *text, const side *in, const side *out)
{
    fp_json rest = w->program->signature;
    FP_EACH_JSON (member, w->program->signature) {
        bool is_inputs = fp_json_is(member.key, "input_specs");
        if (is_inputs || fp_json_is(member.key, "output_specs")) {
            fp_text_cut(text, &rest, member.value);
            fp_text_append(text, is_inputs ? &in->specs : &out->specs);
        }
    }
    fp_text_json(text, rest);
}

static void put_module(const fp_pt2_writer *w, fp_text *text)
{
    side in = list_inputs(w);
    side out = w->model->is_piece ? list_piece_outputs(w, &in) : list_outputs(w);
    fp_json rest = w->program->module;
    FP_EACH_JSON (member, w->program->module) {
        fp_text_cut(text, &rest, member.value);
        if (fp_json_is(member.key, "graph"))
            fp_pt2_put_graph(w, text, w->model->graph, &in.values, &in.arguments, &out.arguments);
        else if (member.value.at == w->program->signature.at)
            put_signature(w, text, &in, &out);
        else if (w->model->is_piece && fp_json_is(member.key, "module_call_graph"))
            put_flat_call(w, text);
        else
            fp_text_json(text, member.value);
    }
    fp_text_json(text, rest);
}

static bool mentions(const fp_text *text, const char *words)
{
    FP_EACH (stretch, text->stretches)
        if (memmem(stretch->at, (size_t)(stretch->end - stretch->at), words, strlen(words)))
            return true;
    return false;
}

/* PyTorch warns of a range for a symbol that the module does not use. */
static void put_used_ranges(const fp_pt2_writer *w, fp_text *text, fp_json ranges,
                            const fp_text *module)
{
    fp_text_add(text, "{");
    FP_EACH_JSON (range, ranges) {
        const char *key = fp_json_text(w->scratch, range.key);
        bool is_symbol = key && *key && !key[1 + strspn(key + 1, "0123456789")];
        if (is_symbol && !mentions(module, fp_format(w->scratch, "Symbol('%s'", key)))
            continue;
        fp_text_comma(text);
        fp_text_json(text, (fp_json){range.key.at, range.value.end});
    }
    fp_text_add(text, "}");
}

void fp_pt2_put_program(const fp_pt2_writer *w, fp_text *text)
{
    fp_text module = {w->arena};
    put_module(w, &module);
    fp_json rest = w->program->archive.program;
    FP_EACH_JSON (member, w->program->archive.program) {
        fp_text_cut(text, &rest, member.value);
        if (member.value.at == w->program->module.at)
            fp_text_append(text, &module);
        else if (w->model->is_piece && fp_json_is(member.key, "guards_code"))
            fp_text_add(text, "[]");
        else if (w->model->is_piece && fp_json_is(member.key, "range_constraints"))
            put_used_ranges(w, text, member.value, &module);
        else
            fp_text_json(text, member.value);
    }
    fp_text_json(text, rest);
}
