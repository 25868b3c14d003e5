/* Turns Constant nodes, and nodes whose short results inference has already computed, into weights.
 * Larger constants stay nodes until folds are selected, which weighs them together. */
#include "base/size.h"
#include "passes/onnx/onnx.h"
#include "recipe/expr.h"

static bool is_computed(const fp_value *value)
{
    return value->constant && fp_expr_memory(value->constant);
}

/* Bytes of the weights that only this node reads. */
static int64_t bytes_freed(const fp_node *node)
{
    int64_t bytes = 0;
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *input = fp_node_input(node, i);
        if (input && input->weight && !input->is_input && fp_value_only_reader(input))
            bytes = fp_add_sat(bytes, input->weight->size_bytes);
    }
    return bytes;
}

static bool is_worth_storing(const fp_pass *p, const fp_node *node)
{
    int64_t bytes = 0;
    for (int i = 0; i < node->output_count; i++) {
        const fp_value *output = node->outputs[i];
        if (output && !is_computed(output))
            return false;
        if (output && fp_value_is_read(output))
            bytes += fp_expr_bytes(output->constant);
    }
    if (fp_node_is(node, "Constant") && !fp_attr_find(node, "sparse_value"))
        return true;
    return bytes <= FP_SMALL_BYTES * node->output_count &&
           (bytes <= p->settings->max_growth || bytes <= bytes_freed(node));
}

static bool store_results(fp_pass *p, fp_node *node)
{
    if (!is_computed(node->outputs[0]) || !is_worth_storing(p, node) || !fp_node_is_pure(node))
        return false;
    for (int i = 0; i < node->output_count; i++) {
        fp_value *output = node->outputs[i];
        if (!output || !fp_value_is_read(output))
            continue;
        fp_weight weight = {output->constant, fp_expr_bytes(output->constant), .maker = node};
        fp_value_set_weight(output, FP_COPY(p->graph->model->arena, &weight, 1));
    }
    fp_retire(p, node);
    return true;
}

/* The tensor moves as it is stored, whatever its size and even if we cannot read it. A sparse one
 * stays, since a sparse initializer has another type. */
static bool store_tensor(fp_pass *p, fp_node *node)
{
    const fp_attr *attr = fp_attr_find(node, "value");
    if (node->attr_count == 1 && node->attrs->kind == FP_ATTR_STORED && node->outputs[0]->constant)
        attr = node->attrs;
    else if (!attr || attr->kind != FP_ATTR_TENSOR || !attr->tensor->weight)
        return false;
    fp_value *output = node->outputs[0];
    if (!output->is_output)
        output->declared = attr->tensor->declared;
    fp_value_set_weight(output, attr->tensor->weight);
    fp_retire(p, node);
    return true;
}

const fp_rewrite fp_small_constant_rewrites[] = {
    {"Constant", store_tensor},
    {NULL, store_results},
    {0},
};
