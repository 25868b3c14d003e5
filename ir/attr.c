#include "ir/attr.h"

#include <string.h>

#include "ir/graph.h"

const fp_attr *fp_attr_find(const fp_node *node, const char *name)
{
    for (int i = 0; i < node->attr_count; i++)
        if (strcmp(node->attrs[i].name, name) == 0)
            return node->attrs[i].kind == FP_ATTR_NONE ? NULL : &node->attrs[i];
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

fp_value *fp_attr_value(const fp_node *node, const char *name)
{
    const fp_attr *attr = fp_attr_find(node, name);
    bool is_value = attr && attr->kind == FP_ATTR_INPUTS && attr->form == FP_FORM_PLAIN;
    return is_value ? fp_node_input(node, (int)attr->integer) : NULL;
}

fp_item fp_attr_item(const fp_node *node, const fp_attr *attr, int index)
{
    switch (attr->kind) {
    case FP_ATTR_INT:
        return (fp_item){.number = attr->integer};
    case FP_ATTR_INTS:
        return (fp_item){.number = attr->integers[index]};
    case FP_ATTR_INPUTS:
        return (fp_item){fp_node_input(node, (int)attr->integer + index)};
    case FP_ATTR_MIXED:
        if (attr->items[index].input < 0)
            return (fp_item){.number = attr->items[index].number};
        return (fp_item){fp_node_input(node, attr->items[index].input)};
    default:
        return (fp_item){0};
    }
}
