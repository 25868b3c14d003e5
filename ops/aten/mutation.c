/* Joins values that may share storage into sets, and marks whole sets. Every doubt counts as
 * sharing or writing: that costs a fold at worst, whereas a folded value that is written to is
 * right on the first call and wrong on the second. */
#include "ops/aten/mutation.h"

#include <string.h>

#include "base/map.h"
#include "ops/op.h"

typedef struct {
    fp_arena *arena;
    fp_op_table *table;
    int *parent;      /* by value id */
    bool *is_written; /* by the id at a set's root */
    bool *is_exposed; /* by value id: its strides are relied on */
    bool is_functional;
} analysis;

static int root_of(analysis *a, const fp_value *value)
{
    int id = value->id;
    while (a->parent[id] != id)
        id = a->parent[id] = a->parent[a->parent[id]];
    return id;
}

static void join(analysis *a, const fp_value *x, const fp_value *y)
{
    if (!x || !y || x->declared->kind != FP_TENSOR || y->declared->kind != FP_TENSOR)
        return;
    int from = root_of(a, x), to = root_of(a, y);
    a->parent[from] = to;
    a->is_written[to] |= a->is_written[from];
}

static void write_inputs(analysis *a, const fp_node *node, int first, int count)
{
    for (int i = first; i < first + count; i++) {
        const fp_value *value = fp_node_input(node, i);
        if (value && value->declared->kind == FP_TENSOR)
            a->is_written[root_of(a, value)] = true;
    }
}

static void write_argument(analysis *a, const fp_node *node, const char *name)
{
    const fp_attr *attr = fp_attr_find(node, name);
    if (attr && attr->kind == FP_ATTR_INPUTS)
        write_inputs(a, node, (int)attr->integer, attr->count);
}

/* add_, __iand__, and overloads that are handed their results. */
static bool is_named_as_writing(const fp_node *node)
{
    static const char *const endings[] = {".out",     "_out",        ".output",
                                          ".values",  ".dim_values", ".values_stable",
                                          ".dim_max", ".dim_min",    ".U",
                                          ".L",       ".X",          ".eigvals",
                                          ".inverse", "geqrf.a",     "set_data.default"};
    size_t length = strlen(node->type), stem = strcspn(node->type, ".");
    for (size_t i = 0; i < FP_COUNT(endings); i++)
        if (length > strlen(endings[i]) &&
            strcmp(node->type + length - strlen(endings[i]), endings[i]) == 0)
            return true;
    if (strncmp(node->type, "__", 2) == 0)
        return node->type[2] == 'i';
    return (stem > 0 && node->type[stem - 1] == '_') || fp_attr_find(node, "out");
}

static bool is_training(const fp_node *node)
{
    return fp_attr_int(node, "training", 0) || fp_attr_int(node, "use_input_stats", 0);
}

static bool is_random(const fp_node *node)
{
    return fp_attr_float(node, "dropout_p", 0) != 0 ||
           (fp_attr_int(node, "train", 1) &&
            (strstr(node->type, "dropout") || fp_attr_float(node, "dropout", 0) != 0));
}

/* Normalisations and quantization's observers update these without saying so in their names. */
static bool has_running_statistics(const fp_node *node)
{
    return fp_attr_find(node, "running_mean") || fp_attr_find(node, "running_min");
}

static void visit_unknown(analysis *a, const fp_node *node)
{
    bool may_write =
        strcmp(node->domain, "aten") != 0 || is_training(node) || has_running_statistics(node);
    if (is_named_as_writing(node) || (may_write && !a->is_functional))
        write_inputs(a, node, 0, node->input_count);
    const fp_value *first = NULL;
    for (int i = 0; i < node->input_count + node->output_count; i++) {
        const fp_value *value =
            i < node->input_count ? fp_node_input(node, i) : node->outputs[i - node->input_count];
        if (!first && value && value->declared->kind == FP_TENSOR)
            first = value;
        join(a, first, value);
    }
}

/* Each result is a view of the input in the same place. */
static bool views_each_input(const fp_node *node)
{
    return strncmp(node->type, "meshgrid.", strlen("meshgrid.")) == 0 ||
           strcmp(node->type, "broadcast_tensors.default") == 0;
}

bool fp_aten_may_alias(const fp_node *node, const fp_op *op)
{
    const fp_value *from = fp_node_input(node, 0), *to = fp_node_output(node, 0);
    if (op->flags & FP_MAY_COPY && from && to && from->declared->dtype != to->declared->dtype)
        return false;
    /* The one product that takes a single operand, einsum, may then give a view. */
    return op->flags & (FP_VIEW_OF_INPUT | FP_MUTATES) || views_each_input(node) ||
           (op->kernel == FP_KERNEL_PRODUCT && node->input_count == 1);
}

static void visit_known(analysis *a, fp_node *node, const fp_op *op)
{
    if (op->flags & FP_MUTATES)
        write_inputs(a, node, 0, 1);
    for (int i = 0; fp_aten_may_alias(node, op) && i < node->output_count; i++)
        join(a, fp_node_input(node, views_each_input(node) ? i : 0), node->outputs[i]);
    if (is_training(node) && !strstr(node->type, "functional")) {
        write_argument(a, node, "running_mean");
        write_argument(a, node, "running_var");
        if (fp_attr_find(node, "running_mean"))
            fp_node_pin(node, "it updates its running statistics");
    }
    /* A row that serves all overloads describes none of those with an `out`. */
    if (!(op->flags & (FP_MUTATES | FP_VIEW_OF_INPUT)) && is_named_as_writing(node)) {
        visit_unknown(a, node);
        fp_node_pin(node, "it writes to an argument");
    }
    if (is_random(node))
        fp_node_pin(node, "it is random");
}

static void visit_body(analysis *a, const fp_node *node, const fp_graph *body)
{
    for (size_t i = 0; i < body->outputs.count; i++)
        join(a, body->outputs.items[i], fp_node_output(node, (int)i));
    /* Which operand an input stands for depends on the operator, so take any. */
    FP_EACH (input, body->inputs)
        if (a->is_written[root_of(a, *input)]) {
            write_inputs(a, node, 0, node->input_count);
            break;
        }
}

/* A folded value keeps the order of its strides, but not its gaps or offset. */
static void pin_exposed(analysis *a, fp_node *node, const fp_op *op)
{
    bool is_exposed = false;
    for (int i = 0; i < node->output_count; i++)
        is_exposed |= node->outputs[i] && a->is_exposed[node->outputs[i]->id];
    bool passes_on = is_exposed && op && (op->flags & FP_VIEW_OF_INPUT);
    if (passes_on)
        fp_node_pin(node, "as_strided relies on its strides");
    const fp_value *input = fp_node_input(node, 0);
    if (input && (passes_on || strncmp(node->type, "as_strided", strlen("as_strided")) == 0))
        a->is_exposed[input->id] = true;
}

/* Recurses as deep as subgraphs nest, which the reader limits. */
static void visit_graph(analysis *a, fp_graph *graph)
{
    FP_EACH_NODE (node, graph) {
        const fp_op *op = fp_op_find(a->table, node);
        fp_graph *body;
        for (int i = 0; (body = fp_node_subgraph(node, i)); i++) {
            visit_graph(a, body);
            visit_body(a, node, body);
        }
        if (op)
            visit_known(a, node, op);
        else
            visit_unknown(a, node);
    }
    for (fp_node *node = graph->last; node; node = node->prev)
        pin_exposed(a, node, fp_op_find(a->table, node));
}

static void join_storages(analysis *a, const fp_graph *graph)
{
    fp_map *first_users = fp_map_new(a->arena);
    FP_EACH (value, graph->weights) {
        a->is_written[(*value)->id] = (*value)->is_mutable;
        if (!(*value)->weight->storage)
            continue;
        void **first = fp_map_slot_pointer(first_users, (*value)->weight->storage);
        *first = *first ? *first : *value;
        join(a, *value, *first);
    }
}

static void mark(analysis *a, fp_value *value)
{
    if (value)
        value->is_mutable |= a->is_written[root_of(a, value)];
}

void fp_aten_mark_mutation(fp_model *model, bool is_functional)
{
    fp_arena *arena = fp_arena_child(model->arena);
    analysis a = {arena,
                  fp_op_table_new(arena),
                  FP_NEW(arena, int, model->value_ids),
                  FP_NEW(arena, bool, model->value_ids),
                  FP_NEW(arena, bool, model->value_ids),
                  is_functional};
    for (int id = 0; id < model->value_ids; id++)
        a.parent[id] = id;
    join_storages(&a, model->graph);
    visit_graph(&a, model->graph);

    fp_graphs graphs = {0};
    fp_graph_collect(arena, model->graph, &graphs);
    FP_EACH (graph, graphs) {
        FP_EACH (value, (*graph)->inputs)
            mark(&a, *value);
        FP_EACH (value, (*graph)->weights)
            mark(&a, *value);
        FP_EACH_NODE (node, *graph)
            for (int i = 0; i < node->output_count; i++)
                mark(&a, node->outputs[i]);
    }
    fp_arena_free(arena);
}
