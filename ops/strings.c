/* Follows the lengths of strings from the tables that hold them. */
#include "ops/strings.h"

#include <string.h>

#include "base/size.h"

/* A number written out takes no more. */
enum { NUMBER_LENGTH = 24 };

/* A short one lies inside the object, and a longer one in a block from malloc. */
int64_t fp_string_bytes(int64_t length)
{
    return fp_add_sat(32, length < 16 ? 0 : fp_round_up(fp_add_sat(length, 1 + 8), 16));
}

static int64_t stored_length(const fp_value *tensor)
{
    fp_shape shape;
    if (tensor->declared->dtype != FP_STRING || !fp_type_is_static(tensor->declared, &shape))
        return 0;
    return fp_ceil_div(tensor->weight->size_bytes, fp_max(fp_count(shape.dims, shape.rank), 1));
}

int64_t fp_attr_text_length(const fp_attr *attr)
{
    if (attr->kind == FP_ATTR_TENSOR || attr->kind == FP_ATTR_STORED)
        return stored_length(attr->tensor);
    if (attr->kind == FP_ATTR_STRING)
        return (int64_t)strlen(attr->text);
    int64_t total = 0;
    for (int i = 0; attr->kind == FP_ATTR_STRINGS && i < attr->count; i++)
        total += (int64_t)strlen(attr->texts[i]);
    return fp_ceil_div(total, fp_max(attr->count, 1));
}

/* A node may choose among the strings that it reads, or join them, so their lengths add up. */
int64_t fp_value_text_length(const fp_value *value, const int64_t *lengths)
{
    const fp_node *node = value->producer;
    if (value->weight && value->declared && !value->is_input)
        return stored_length(value);
    if (!node || !node->op || fp_node_subgraph(node, 0))
        return FP_NO_SIZE;
    int64_t read = 0, own = 0;
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *input = node->inputs[i].value;
        if (!input || (input->type.dtype && input->type.dtype != FP_STRING))
            continue;
        if (input->type.kind != FP_TENSOR || !input->type.dtype || lengths[input->id] == FP_NO_SIZE)
            return FP_NO_SIZE;
        read = fp_add_sat(read, lengths[input->id]);
    }
    for (int i = 0; i < node->attr_count; i++)
        own = fp_max(own, fp_attr_text_length(&node->attrs[i]));
    return read || own ? fp_max(read, own) : NUMBER_LENGTH;
}
