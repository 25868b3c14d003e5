/* Setting attributes. Clones share a node's array of them, so each change makes a new one. */
#include <string.h>

#include "ir/graph.h"

static bool has_values(const fp_attr *attr)
{
    return attr->kind == FP_ATTR_INPUTS || attr->kind == FP_ATTR_MIXED;
}

static bool has_tensors(const fp_node *node, const fp_attr *attr)
{
    if (attr->kind != FP_ATTR_INPUTS || attr->count == 0)
        return false;
    const fp_value *first = fp_attr_item(node, attr, 0).value;
    return !first || (first->declared ? first->declared : &first->type)->kind == FP_TENSOR;
}

/* Appends the argument's values to `inputs`, and has it refer to them there. */
static void move_values(const fp_node *node, fp_attr *attr, fp_value **inputs, int *count)
{
    const fp_attr old = *attr;
    if (old.kind == FP_ATTR_INPUTS) {
        attr->integer = *count;
        for (int i = 0; i < old.count; i++)
            inputs[(*count)++] = fp_attr_item(node, &old, i).value;
        return;
    }
    fp_mixed_item *items = FP_COPY(node->graph->model->arena, old.items, old.count);
    attr->items = items;
    for (int i = 0; i < old.count; i++)
        if (items[i].input >= 0) {
            items[i].input = *count;
            inputs[(*count)++] = fp_attr_item(node, &old, i).value;
        }
}

/* Leaves only the inputs that arguments refer to: tensors first, and else in their order. */
static void renumber_inputs(fp_node *node, fp_attr *attrs)
{
    fp_arena *scratch = fp_arena_child(node->graph->model->arena);
    fp_value **inputs = FP_NEW(scratch, fp_value *, node->input_count);
    bool *is_moved = FP_NEW(scratch, bool, node->attr_count);
    int count = 0;
    for (int i = 0; i < node->attr_count; i++)
        if ((is_moved[i] = has_tensors(node, &attrs[i])))
            move_values(node, &attrs[i], inputs, &count);
    for (int i = 0; i < node->attr_count; i++)
        if (!is_moved[i] && has_values(&attrs[i]))
            move_values(node, &attrs[i], inputs, &count);
    for (int i = 0; i < node->input_count; i++)
        if (fp_node_input(node, i) != inputs[i])
            fp_node_set_input(node, i, inputs[i]);
    node->input_count = count; /* the slots past it are empty */
    fp_arena_free(scratch);
}

void fp_node_set_attr(fp_node *node, fp_attr attr)
{
    int index = 0;
    while (index < node->attr_count && strcmp(node->attrs[index].name, attr.name) != 0)
        index++;
    bool is_new = index == node->attr_count;
    bool moves_values = has_values(&attr) || (!is_new && has_values(&node->attrs[index]));
    fp_attr *attrs = FP_NEW(node->graph->model->arena, fp_attr, node->attr_count + is_new);
    for (int i = 0; i < node->attr_count; i++)
        attrs[i] = node->attrs[i];
    attr.passing = attrs[index].passing;
    attrs[index] = attr;
    node->attrs = attrs;
    node->attr_count += is_new;
    node->is_stale = true;
    if (moves_values)
        renumber_inputs(node, attrs);
}

/* Returns the index of the first. */
static int add_inputs(fp_node *node, fp_value *const *values, int count)
{
    int first = node->input_count;
    fp_node_resize_inputs(node, first + count);
    for (int i = 0; i < count; i++)
        fp_node_set_input(node, first + i, values[i]);
    return first;
}

void fp_attr_set_value(fp_node *node, const char *name, fp_value *value)
{
    if (value)
        fp_node_set_attr(
            node, (fp_attr){name, FP_ATTR_INPUTS, 1, .integer = add_inputs(node, &value, 1)});
    else
        fp_node_set_attr(node, (fp_attr){name, FP_ATTR_NONE});
}

void fp_attr_set_values(fp_node *node, const char *name, fp_value *const *values, int count)
{
    fp_node_set_attr(node, (fp_attr){name, FP_ATTR_INPUTS, count, .form = FP_FORM_LIST,
                                     .integer = add_inputs(node, values, count)});
}

void fp_attr_set_items(fp_node *node, const char *name, const fp_item *items, int count)
{
    fp_arena *arena = node->graph->model->arena;
    fp_value **values = FP_NEW(arena, fp_value *, count);
    int64_t *numbers = FP_NEW(arena, int64_t, count);
    fp_mixed_item *mixed = FP_NEW(arena, fp_mixed_item, count);
    int value_count = 0;
    for (int i = 0; i < count; i++) {
        numbers[i] = items[i].value ? 0 : items[i].number;
        mixed[i] =
            (fp_mixed_item){items[i].value ? node->input_count + value_count : -1, numbers[i]};
        if (items[i].value)
            values[value_count++] = items[i].value;
    }
    if (value_count == 0) {
        fp_node_set_attr(node, (fp_attr){name, FP_ATTR_INTS, count, .integers = numbers});
    } else if (value_count == count) {
        fp_attr_set_values(node, name, values, count);
    } else {
        add_inputs(node, values, value_count);
        fp_node_set_attr(node, (fp_attr){name, FP_ATTR_MIXED, count, .items = mixed});
    }
}

void fp_attr_set_item(fp_node *node, const char *name, fp_item item)
{
    if (item.value)
        fp_attr_set_value(node, name, item.value);
    else
        fp_attr_set_int(node, name, item.number);
}

void fp_attr_set_int(fp_node *node, const char *name, int64_t integer)
{
    fp_node_set_attr(node, (fp_attr){name, FP_ATTR_INT, .integer = integer});
}

void fp_attr_set_ints(fp_node *node, const char *name, fp_ints ints)
{
    const int64_t *copy = FP_COPY(node->graph->model->arena, ints.at, ints.count);
    fp_node_set_attr(node, (fp_attr){name, FP_ATTR_INTS, (int)ints.count, .integers = copy});
}

void fp_attr_set_bool(fp_node *node, const char *name, bool truth)
{
    fp_node_set_attr(node, (fp_attr){name, FP_ATTR_INT, .integer = truth, .form = FP_FORM_BOOL});
}

void fp_attr_set_dtype(fp_node *node, const char *name, fp_dtype dtype)
{
    fp_node_set_attr(node, (fp_attr){name, FP_ATTR_INT, .integer = dtype, .form = FP_FORM_DTYPE});
}
