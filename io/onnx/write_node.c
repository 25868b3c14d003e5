/* Writing a node and its attributes. */
#include <string.h>

#include "io/onnx/writer.h"

static void fill_list(fp_scratch *scratch, const fp_attr *attr, Fp__Onnx__Attribute *a)
{
    size_t count = (size_t)attr->count;
    if (attr->kind == FP_ATTR_INTS) {
        a->type = KIND_INTS;
        a->n_ints = count;
        a->ints = (int64_t *)attr->integers;
    } else if (attr->kind == FP_ATTR_FLOATS) {
        a->type = KIND_FLOATS;
        a->n_floats = count;
        a->floats = fp_scratch_alloc(scratch, count * sizeof *a->floats);
        for (size_t i = 0; i < count; i++)
            a->floats[i] = (float)attr->reals[i];
    } else if (attr->kind == FP_ATTR_STRINGS) {
        a->type = KIND_STRINGS;
        a->n_strings = count;
        a->strings = fp_scratch_alloc(scratch, count * sizeof *a->strings);
        for (size_t i = 0; i < count; i++)
            a->strings[i] = fp_text_blob(scratch, attr->texts[i]);
    }
}

/* An attribute that a pass made, with no tensor or graph in it. */
static void write_plain(fp_writer *w, int number, const fp_attr *attr)
{
    Fp__Onnx__Attribute a = FP__ONNX__ATTRIBUTE__INIT;
    a.has_name = a.has_type = true;
    a.name = fp_text_blob(&w->out.scratch, attr->name);
    if ((a.has_i = attr->kind == FP_ATTR_INT)) {
        a.type = KIND_INT;
        a.i = attr->integer;
    } else if ((a.has_f = attr->kind == FP_ATTR_FLOAT)) {
        a.type = KIND_FLOAT;
        a.f = (float)attr->real;
    } else if ((a.has_s = attr->kind == FP_ATTR_STRING)) {
        a.type = KIND_STRING;
        a.s = fp_text_blob(&w->out.scratch, attr->text);
    } else if ((a.has_tp = attr->kind == FP_ATTR_TYPE)) {
        a.type = KIND_TYPE;
        a.tp = fp_pack_type(w, attr->type);
    } else {
        fill_list(&w->out.scratch, attr, &a);
    }
    if (!a.type)
        FP_WRITER_FAIL(w, "attribute '%.200s' has no form in ONNX", attr->name);
    fp_emit_message(&w->out, number, &a.base);
}

/* The field for the attribute's tensors or graphs, and the kind that goes with it; or zeroes. */
typedef struct {
    int field, kind;
} nesting;

static nesting nesting_of(const fp_attr *attr)
{
    if (attr->kind == FP_ATTR_TENSOR)
        return attr->tensor->weight->is_sparse ? (nesting){ATTRIBUTE_SPARSE, KIND_SPARSE}
                                               : (nesting){ATTRIBUTE_TENSOR, KIND_TENSOR};
    if (attr->kind == FP_ATTR_GRAPHS)
        return attr->count == 1 ? (nesting){ATTRIBUTE_GRAPH, KIND_GRAPH}
                                : (nesting){ATTRIBUTE_GRAPHS, KIND_GRAPHS};
    return (nesting){0};
}

void fp_write_attr(fp_writer *w, int number, const fp_attr *attr)
{
    const fp_attr_record *record = attr->origin;
    nesting nested = record ? (nesting){record->field} : nesting_of(attr);
    if (!record && !nested.field) {
        write_plain(w, number, attr);
        return;
    }
    fp_message message;
    fp_emit_open(&w->out, &message, number, record ? record->span : (fp_span){0},
                 FP_FIELD_BIT(ATTRIBUTE_NAME) | FP_FIELD_BIT(nested.field));
    fp_emit_text(&w->out, ATTRIBUTE_NAME, attr->name); /* inlining a function renames attributes */
    if (attr->kind == FP_ATTR_GRAPHS)
        for (int i = 0; i < attr->count; i++)
            fp_write_graph(w, nested.field, attr->graphs[i]);
    else if (attr->kind == FP_ATTR_TENSOR)
        fp_write_tensor(w, nested.field, attr->tensor->weight, NULL);
    else
        for (int i = 0; record && i < record->tensor_count; i++)
            fp_write_tensor(w, nested.field, record->tensors[i]->weight, NULL);
    if (nested.kind)
        fp_emit_integer(&w->out, ATTRIBUTE_KIND, nested.kind);
    fp_emit_close(&w->out);
}

void fp_write_node(fp_writer *w, int number, const fp_node *node)
{
    const fp_node_record *record = node->origin;
    const char *name = fp_name_of_node(w->names, node);
    bool has_new_domain = strcmp(node->domain, record ? record->domain : "") != 0;
    fp_scratch_recycle(&w->out.scratch);

    fp_message message;
    fp_emit_open(&w->out, &message, number, record ? record->others : (fp_span){0},
                 FP_FIELD_BIT(NODE_INPUT) | FP_FIELD_BIT(NODE_OUTPUT) | FP_FIELD_BIT(NODE_OP_TYPE) |
                     FP_FIELD_BIT(NODE_ATTRIBUTE) | (*name ? FP_FIELD_BIT(NODE_NAME) : 0) |
                     (has_new_domain ? FP_FIELD_BIT(NODE_DOMAIN) : 0));
    for (int i = 0; i < node->input_count; i++)
        fp_emit_text(&w->out, NODE_INPUT, fp_name_of_value(w->names, node->inputs[i].value));
    for (int i = 0; i < node->output_count; i++)
        fp_emit_text(&w->out, NODE_OUTPUT, fp_name_of_value(w->names, node->outputs[i]));
    if (*name)
        fp_emit_text(&w->out, NODE_NAME, name);
    fp_emit_text(&w->out, NODE_OP_TYPE, node->type);
    for (int i = 0; i < node->attr_count; i++)
        fp_write_attr(w, NODE_ATTRIBUTE, &node->attrs[i]);
    if (has_new_domain)
        fp_emit_text(&w->out, NODE_DOMAIN, node->domain);
    fp_emit_close(&w->out);
}
