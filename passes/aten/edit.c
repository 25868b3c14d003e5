/* Looking at ATen calls and making them. */
#include <string.h>

#include "ops/aten/build.h"
#include "passes/aten/aten.h"

bool fp_aten_node_is(const fp_node *node, const char *name)
{
    size_t length = strcspn(node->type, ".");
    return strcmp(node->domain, "aten") == 0 && strlen(name) == length &&
           strncmp(node->type, name, length) == 0;
}

fp_node *fp_aten_call(fp_graph *graph, fp_node *before, const char *type, fp_value *self,
                      const fp_value *like)
{
    fp_node *node = fp_aten_node(graph, before, type, self);
    fp_value *result = fp_value_new(graph, like->name);
    result->declared = like->declared;
    result->layout = like->layout;
    result->device = like->device;
    fp_node_set_output(node, 0, result);
    node->name = result->name;
    return node;
}
