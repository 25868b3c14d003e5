/* Merges pure nodes of one graph that apply the same operator to the same values. Quantization
 * operators stay apart, since back ends match each of them with its own reader. */
#include <string.h>

#include "base/map.h"
#include "ops/dialect.h"
#include "passes/list.h"
#include "recipe/expr.h"

/* A node written out as bytes: equal for two nodes only if they compute the same. */
typedef struct {
    fp_arena *arena;
    FP_LIST(char) bytes;
} key;

static void add_bytes(key *k, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        FP_PUSH(k->arena, k->bytes, ((const char *)bytes)[i]);
}

static void add_number(key *k, int64_t number)
{
    add_bytes(k, &number, sizeof number);
}

static void add_text(key *k, const char *text)
{
    add_bytes(k, text, strlen(text) + 1);
}

static bool add_tensor(key *k, const fp_value *tensor)
{
    const fp_expr *data = tensor->weight ? tensor->weight->data : NULL;
    if (!data || !fp_expr_memory(data) || fp_expr_bytes(data) > FP_SMALL_BYTES)
        return false;
    add_number(k, data->dtype);
    add_number(k, data->rank);
    add_bytes(k, data->dims, (size_t)data->rank * sizeof *data->dims);
    add_bytes(k, fp_expr_memory(data), (size_t)(fp_expr_count(data) * fp_dtype_size(data->dtype)));
    return true;
}

static bool add_attribute(key *k, const fp_attr *attr)
{
    add_text(k, attr->name);
    add_number(k, attr->kind);
    add_number(k, attr->form);
    switch (attr->kind) {
    case FP_ATTR_NONE:
        return true;
    case FP_ATTR_MIXED:
        add_number(k, attr->count);
        for (int i = 0; i < attr->count; i++) {
            add_number(k, attr->items[i].input);
            add_number(k, attr->items[i].number);
        }
        return true;
    case FP_ATTR_INT:
    case FP_ATTR_FLOAT:
        add_number(k, attr->integer);
        return true;
    case FP_ATTR_INPUTS:
        add_number(k, attr->integer);
        add_number(k, attr->count);
        return attr->form != FP_FORM_NESTED;
    case FP_ATTR_STRING:
        add_text(k, attr->text);
        return true;
    case FP_ATTR_INTS:
    case FP_ATTR_FLOATS:
        add_number(k, attr->count);
        add_bytes(k, attr->integers, (size_t)attr->count * sizeof *attr->integers);
        return true;
    case FP_ATTR_STRINGS:
        add_number(k, attr->count);
        for (int i = 0; i < attr->count; i++)
            add_text(k, attr->texts[i]);
        return true;
    case FP_ATTR_TENSOR:
        return add_tensor(k, attr->tensor);
    default:
        return false;
    }
}

static int id_of(const fp_value *value)
{
    return value ? value->id : -1;
}

/* With strides, the order of the operands may decide the result's. */
static bool commutes(const fp_node *node)
{
    fp_op_kind kind = node->op->kind;
    return (fp_kind_commutes(kind) || (kind == FP_KIND_COMPARE && node->op->map == FP_EQUAL)) &&
           node->input_count == 2 && !fp_rules_of(node->graph->model)->has_strides;
}

static bool describe(key *k, const fp_node *node)
{
    k->bytes.count = 0;
    add_bytes(k, &node->op, sizeof node->op);
    add_text(k, node->type); /* one row may serve several overloads */
    add_number(k, node->outputs[0]->type.dtype);
    add_number(k, node->input_count);
    bool is_swapped =
        commutes(node) && id_of(fp_node_input(node, 0)) > id_of(fp_node_input(node, 1));
    for (int i = 0; i < node->input_count; i++)
        add_number(k, id_of(fp_node_input(node, is_swapped ? 1 - i : i)));
    add_number(k, node->output_count);
    for (int i = 0; i < node->output_count; i++)
        FP_PUSH(k->arena, k->bytes, (char)(node->outputs[i] != NULL));
    for (int i = 0; i < node->attr_count; i++)
        if (!add_attribute(k, &node->attrs[i]))
            return false;
    return true;
}

/* Where tensors can be written to, only constants merge. The lives of others would grow, too. */
static bool is_inner_constant(const fp_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (!node->outputs[i] || !node->outputs[i]->constant || node->outputs[i]->is_output)
            return false;
    return true;
}

/* Most nodes are the only reader of some input, and need not be written out at all. */
static bool may_have_twin(const fp_node *node)
{
    if (fp_rules_of(node->graph->model)->has_strides && !is_inner_constant(node))
        return false;
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *input = fp_node_input(node, i);
        if (input && !input->uses->next)
            return false;
    }
    return fp_node_can_change(node) && fp_node_is_pure(node) &&
           !(fp_node_kind(node) == FP_KIND_IDENTITY && node->outputs[0]->is_output) &&
           (!fp_node_has(node, FP_QUANTIZES) || node->outputs[0]->constant);
}

typedef struct {
    fp_map *seen;
    key key;
    int node_ids;    /* when the pass began */
    bool *is_passed; /* by id: the node was met, but not noted */
} finder;

/* The first node noted that computes the same, which may be this one; NULL if it is not noted. */
static fp_node *note(finder *f, fp_node *node)
{
    f->is_passed[node->id] = !may_have_twin(node);
    if (f->is_passed[node->id] || !describe(&f->key, node))
        return NULL;
    void **slot = fp_map_slot(f->seen, f->key.bytes.items, f->key.bytes.count);
    return *slot = *slot ? *slot : node;
}

/* A merge gives a value more readers, so the one that it had may now have a twin to come. */
static void note_first_readers(finder *f, const fp_node *node)
{
    for (int i = 0; i < node->output_count; i++) {
        const fp_use *first = node->outputs[i] ? node->outputs[i]->uses : NULL;
        if (first && first->node->id < f->node_ids && f->is_passed[first->node->id])
            note(f, first->node);
    }
}

fp_status fp_pass_common(fp_pass *p)
{
    finder f = {fp_map_new(p->scratch), {p->scratch}, p->graph->model->node_ids};
    f.is_passed = FP_NEW(p->scratch, bool, f.node_ids);
    FP_EACH_NODE (node, p->graph) {
        const fp_node *twin = note(&f, node);
        if (!twin || twin == node)
            continue;
        fp_edit outer = fp_begin_edit(p, node);
        fp_replace_outputs(p, node, twin->outputs);
        if (!fp_end_edit(p, outer))
            continue;
        note_first_readers(&f, twin);
        p->rewrites++;
    }
    return FP_OK;
}
