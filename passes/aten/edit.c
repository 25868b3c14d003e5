/* Looking at ATen calls and making them. No rule gives a result its type, so each is declared. */
#include <string.h>

#include "passes/aten/aten.h"

bool fp_aten_node_is(const fp_node *node, const char *name)
{
    size_t length = strcspn(node->type, ".");
    return strcmp(node->domain, "aten") == 0 && strlen(name) == length &&
           strncmp(node->type, name, length) == 0;
}

fp_value *fp_aten_operand(const fp_node *node, const char *name)
{
    const fp_attr *attr = fp_attr_find(node, name);
    bool is_value = attr && attr->kind == FP_ATTR_INPUTS && attr->count == 1;
    return is_value ? fp_node_input(node, (int)attr->integer) : NULL;
}

void fp_aten_set_operand(fp_node *node, const char *name, fp_value *value)
{
    if (!fp_aten_operand(node, name)) {
        fp_node_set_attr(node, (fp_attr){name, FP_ATTR_INPUTS, 1, .integer = node->input_count});
        fp_node_resize_inputs(node, node->input_count + 1);
    }
    fp_node_set_input(node, (int)fp_attr_find(node, name)->integer, value);
}

fp_node *fp_aten_call(fp_graph *graph, fp_node *before, const char *type, fp_value *self,
                      const fp_value *like)
{
    fp_node *node = fp_node_new(graph, before, "aten", type, 0, 1);
    fp_value *result = fp_value_new(graph, like->name);
    result->declared = like->declared;
    result->layout = like->layout;
    result->origin = like->origin;
    fp_aten_set_operand(node, "self", self);
    fp_node_set_output(node, 0, result);
    node->name = result->name;
    node->module = before ? before->module : NULL;
    return node;
}
