#include "ir/attr.h"

#include <string.h>

#include "ir/graph.h"

const fp_attr *fp_attr_find(const fp_node *node, const char *name)
{
    for (int i = 0; i < node->attr_count; i++)
        if (strcmp(node->attrs[i].name, name) == 0)
            return &node->attrs[i];
    return NULL;
}

int64_t fp_attr_int(const fp_node *node, const char *name, int64_t fallback)
{
    const fp_attr *attr = fp_attr_find(node, name);
    return attr && attr->kind == FP_ATTR_INT ? attr->integer : fallback;
}

double fp_attr_float(const fp_node *node, const char *name, double fallback)
{
    const fp_attr *attr = fp_attr_find(node, name);
    if (attr && attr->kind == FP_ATTR_INT)
        return (double)attr->integer;
    return attr && attr->kind == FP_ATTR_FLOAT ? attr->real : fallback;
}

const char *fp_attr_text(const fp_node *node, const char *name, const char *fallback)
{
    const fp_attr *attr = fp_attr_find(node, name);
    return attr && attr->kind == FP_ATTR_STRING ? attr->text : fallback;
}

fp_ints fp_attr_ints(const fp_node *node, const char *name)
{
    const fp_attr *attr = fp_attr_find(node, name);
    if (!attr || attr->kind != FP_ATTR_INTS)
        return (fp_ints){-1};
    return (fp_ints){attr->count, attr->integers};
}
