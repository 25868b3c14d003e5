/* Graphs and their nodes. Functions here recurse as deep as subgraphs nest, which is limited. */
#include "io/pt2/writer.h"

#include <inttypes.h>
#include <string.h>

#include "ops/aten/dtypes.h"

static void put_subgraph(const fp_pt2_writer *w, fp_text *text, fp_json arg, const fp_graph *body,
                         const fp_values *operands)
{
    fp_text inputs = {w->arena}, outputs = {w->arena};
    fp_json json = *(const fp_json *)body->origin;
    if (operands) {
        fp_pt2_put_arguments(w, &inputs, operands);
        fp_pt2_put_arguments(w, &outputs, &body->outputs);
    } else {
        operands = &body->inputs;
        fp_pt2_put_renamed(w, &inputs, fp_json_get(json, "inputs"), operands);
        fp_pt2_put_renamed(w, &outputs, fp_json_get(json, "outputs"), &body->outputs);
    }
    fp_text_cut(text, &arg, json);
    fp_pt2_put_graph(w, text, body, operands, &inputs, &outputs);
    fp_text_json(text, arg);
}

/* An argument that a pass gave. Passes give only single values, dtypes, numbers and lists. */
static void put_new_argument(const fp_pt2_writer *w, fp_text *text, const fp_node *node,
                             const fp_attr *attr)
{
    if (attr->kind == FP_ATTR_INPUTS) {
        fp_pt2_put_argument(w, text, fp_node_input(node, (int)attr->integer));
    } else if (attr->kind == FP_ATTR_INT) {
        fp_text_format(text, "{\"%s\": %" PRId64 "}",
                       attr->form == FP_FORM_DTYPE ? "as_scalar_type" : "as_int",
                       attr->form == FP_FORM_DTYPE ? fp_aten_dtype_code((fp_dtype)attr->integer)
                                                   : attr->integer);
    } else if (attr->kind == FP_ATTR_FLOAT) {
        fp_text_format(text, "{\"as_float\": %s}", fp_json_spell_real(w->scratch, attr->real));
    } else {
        fp_text_add(text, "{\"as_ints\": [");
        for (int i = 0; i < attr->count; i++)
            fp_text_format(text, "%s%" PRId64, i ? ", " : "", attr->integers[i]);
        fp_text_add(text, "]}");
    }
}

static void put_old_argument(const fp_pt2_writer *w, fp_text *text, const fp_node *node,
                             const fp_attr *attr, fp_json arg)
{
    if (attr->kind == FP_ATTR_GRAPHS) {
        put_subgraph(w, text, arg, attr->graphs[0], NULL);
    } else if (attr->kind == FP_ATTR_INPUTS || attr->kind == FP_ATTR_MIXED) {
        fp_value **values = FP_NEW(w->scratch, fp_value *, attr->count);
        for (int i = 0; i < attr->count; i++)
            values[i] = fp_attr_item(node, attr, i).value;
        fp_pt2_put_renamed(w, text, arg, &(fp_values){values, (size_t)attr->count});
    } else {
        fp_text_json(text, arg);
    }
}

/* `list` is absent for a node that a pass made. */
static void put_inputs(const fp_pt2_writer *w, fp_text *text, const fp_node *node, fp_json list)
{
    bool *is_listed = FP_NEW(w->scratch, bool, node->attr_count);
    fp_json rest = list;
    FP_EACH_JSON (item, list) {
        fp_json label, arg;
        FP_JSON_FIELDS(item.value, {"name", &label}, {"arg", &arg});
        const fp_attr *attr =
            fp_attr_find(node, fp_pt2_argument_name(w->scratch, label, item.index));
        if (!attr)
            continue;
        is_listed[attr - node->attrs] = true;
        fp_text_cut(text, &rest, arg);
        if (attr->origin)
            put_old_argument(w, text, node, attr, arg);
        else
            put_new_argument(w, text, node, attr);
    }
    if (list.at)
        fp_text_cut(text, &rest, (fp_json){list.end - 1, list.end - 1});
    else
        fp_text_add(text, "[");
    for (int i = 0; i < node->attr_count; i++) {
        if (is_listed[i] || node->attrs[i].origin)
            continue;
        fp_text_comma(text);
        fp_text_format(text, "{\"name\": \"%s\", \"arg\": ", node->attrs[i].name);
        put_new_argument(w, text, node, &node->attrs[i]);
        fp_text_add(text, "}");
    }
    if (list.at)
        fp_text_json(text, rest);
    else
        fp_text_add(text, "]");
}

/* A block is handed what its body reads from outside, and the weights that were folded inside. */
static fp_values operands_of(const fp_pt2_writer *w, const fp_node *block)
{
    fp_values operands = {0};
    fp_graphs graphs = {0};
    fp_node_reads(w->scratch, block, &operands);
    fp_graph_collect(w->scratch, fp_node_subgraph(block, 0), &graphs);
    FP_EACH (graph, graphs)
        FP_EACH (weight, (*graph)->weights)
            FP_PUSH(w->scratch, operands, *weight);
    return operands;
}

static void put_block_inputs(const fp_pt2_writer *w, fp_text *text, const fp_node *node,
                             fp_json list)
{
    fp_values operands = operands_of(w, node);
    FP_EACH_JSON (item, list) {
        fp_json arg = fp_json_get(item.value, "arg");
        if (!fp_json_is(fp_json_first(arg).key, "as_graph"))
            continue;
        fp_text_json(text, (fp_json){list.at, item.value.at});
        put_subgraph(w, text, item.value, fp_node_subgraph(node, 0), &operands);
    }
    FP_EACH (operand, operands) {
        fp_text_add(text, ", {\"name\": \"\", \"kind\": 1, \"arg\": ");
        fp_pt2_put_argument(w, text, *operand);
        fp_text_add(text, "}");
    }
    fp_text_add(text, "]");
}

static void put_outputs(const fp_pt2_writer *w, fp_text *text, const fp_node *node, fp_json list)
{
    const fp_values outputs = {node->outputs, (size_t)node->output_count};
    if (list.at && !fp_aten_is_block(node))
        fp_pt2_put_renamed(w, text, list, &outputs);
    else
        fp_pt2_put_arguments(w, text, &outputs);
}

static const char *target_of(const fp_pt2_writer *w, const fp_node *node)
{
    const char *prefix = strcmp(node->domain, "aten") == 0 ? "torch.ops." : "";
    return fp_format(w->scratch, "%s%s.%s", prefix, node->domain, node->type);
}

static void put_new_node(const fp_pt2_writer *w, fp_text *text, const fp_node *node)
{
    fp_text_format(text, "{\"target\": \"%s\", \"inputs\": ", target_of(w, node));
    put_inputs(w, text, node, (fp_json){0});
    fp_text_add(text, ", \"outputs\": ");
    put_outputs(w, text, node, (fp_json){0});
    fp_text_add(text, ", \"metadata\": {}}");
}

static void put_node(const fp_pt2_writer *w, fp_text *text, const fp_node *node)
{
    if (!node->origin) {
        put_new_node(w, text, node);
        return;
    }
    fp_json json = *(const fp_json *)node->origin, rest = json, inputs, outputs;
    FP_JSON_FIELDS(json, {"inputs", &inputs}, {"outputs", &outputs});
    FP_EACH_JSON (member, json) {
        if (member.value.at == inputs.at) {
            fp_text_cut(text, &rest, inputs);
            (fp_aten_is_block(node) ? put_block_inputs : put_inputs)(w, text, node, inputs);
        } else if (member.value.at == outputs.at) {
            fp_text_cut(text, &rest, outputs);
            put_outputs(w, text, node, outputs);
        } else if (fp_json_is(member.key, "target") && strcmp(node->domain, "aten") == 0 &&
                   !fp_json_is(member.value, target_of(w, node))) {
            fp_text_cut(text, &rest, member.value);
            fp_text_add(text, fp_json_quote(w->arena, target_of(w, node)));
        }
    }
    fp_text_json(text, rest);
}

static void put_nodes(const fp_pt2_writer *w, fp_text *text, const fp_graph *graph)
{
    fp_text_add(text, "[");
    FP_EACH_NODE (node, graph) {
        fp_pt2_writer local = *w;
        local.scratch = fp_arena_child(w->scratch);
        fp_text_comma(text);
        put_node(&local, text, node);
        fp_arena_free(local.scratch);
    }
    fp_text_add(text, "]");
}

static void put_table_entry(const fp_pt2_writer *w, fp_text *text, const fp_value *value,
                            fp_pt2_kind kind)
{
    const fp_pt2_value *record = value ? fp_pt2_record_of(value) : NULL;
    if (!record || record->kind != kind || !record->meta.at)
        return;
    fp_text_comma(text);
    fp_text_add(text, w->names[value->id]);
    fp_text_add(text, ": ");
    fp_pt2_put_meta(w, text, value);
}

static void put_table(const fp_pt2_writer *w, fp_text *text, const fp_graph *graph,
                      const fp_values *inputs, fp_pt2_kind kind)
{
    fp_text_add(text, "{");
    FP_EACH (value, *inputs)
        put_table_entry(w, text, *value, kind);
    FP_EACH_NODE (node, graph)
        for (int i = 0; i < node->output_count; i++)
            put_table_entry(w, text, node->outputs[i], kind);
    fp_text_add(text, "}");
}

void fp_pt2_put_graph(const fp_pt2_writer *w, fp_text *text, const fp_graph *graph,
                      const fp_values *inputs, const fp_text *input_list,
                      const fp_text *output_list)
{
    const fp_graph *read = graph->owner ? graph : w->program->graph;
    fp_json json = *(const fp_json *)read->origin, rest = json;
    FP_EACH_JSON (member, json) {
        int kind = 0;
        while (kind < FP_PT2_KINDS && !fp_json_is(member.key, fp_pt2_kinds[kind].table))
            kind++;
        fp_text_cut(text, &rest, member.value);
        if (kind < FP_PT2_KINDS)
            put_table(w, text, graph, inputs, (fp_pt2_kind)kind);
        else if (fp_json_is(member.key, "inputs"))
            fp_text_append(text, input_list);
        else if (fp_json_is(member.key, "outputs"))
            fp_text_append(text, output_list);
        else if (fp_json_is(member.key, "nodes"))
            put_nodes(w, text, graph);
        else
            fp_text_json(text, member.value);
    }
    fp_text_json(text, rest);
}
