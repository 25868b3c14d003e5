/* Removes operators that hand their first input on unchanged. Shapes are compared as expressions,
 * so what holds here holds for every value of the dynamic dimensions. */
#include "passes/list.h"

static bool pass_through(fp_pass *p, fp_node *node)
{
    return fp_only_first_output_is_read(node) && fp_replace_with(p, node, fp_node_input(node, 0));
}

/* For operators that can only keep their input's shape by keeping its elements in place. */
static bool if_same_shape(fp_pass *p, fp_node *node)
{
    return fp_type_same_shape(fp_input_type(node, 0), &node->outputs[0]->type) &&
           pass_through(p, node);
}

static bool if_one_input(fp_pass *p, fp_node *node)
{
    return node->input_count == 1 && pass_through(p, node);
}

static bool if_one_output(fp_pass *p, fp_node *node)
{
    return node->output_count == 1 && pass_through(p, node);
}

static bool cast(fp_pass *p, fp_node *node)
{
    fp_dtype from = fp_input_type(node, 0)->dtype;
    /* This type alone has infinities that a cast to itself would saturate. */
    return from != FP_NO_DTYPE && from != FP_F8E5M2 &&
           from == fp_attr_int(node, "to", FP_NO_DTYPE) && pass_through(p, node);
}

/* A reversal keeps the shape too. */
static bool slice(fp_pass *p, fp_node *node)
{
    fp_ints steps = fp_read_ints(p, node, "steps", 4);
    if (steps.count < 0 && fp_node_input(node, 4))
        return false;
    for (int64_t i = 0; i < steps.count; i++)
        if (steps.at[i] <= 0)
            return false;
    return if_same_shape(p, node);
}

/* So does padding one end and cropping the other. */
static bool pad(fp_pass *p, fp_node *node)
{
    fp_ints pads = fp_read_ints(p, node, "pads", 1);
    for (int64_t i = 0; i < pads.count; i++)
        if (pads.at[i] != 0)
            return false;
    return pads.count >= 0 && pass_through(p, node);
}

static bool dropout(fp_pass *p, fp_node *node)
{
    const fp_value *is_training = fp_node_input(node, 2);
    return (!is_training || fp_constant_is_all(p, is_training, 0)) && pass_through(p, node);
}

/* Indices 0, 1, 2... over the whole axis. */
static bool gather(fp_pass *p, fp_node *node)
{
    if (fp_input_type(node, 1)->rank != 1 ||
        !fp_type_same_shape(fp_input_type(node, 0), &node->outputs[0]->type))
        return false;
    fp_ints indices = fp_read_ints(p, node, "indices", 1);
    for (int64_t i = 0; i < indices.count; i++)
        if (indices.at[i] != i)
            return false;
    return indices.count >= 0 && pass_through(p, node);
}

static bool adds_nothing(const fp_node *concat, int index)
{
    const fp_type *type = fp_input_type(concat, index);
    int64_t axis = fp_attr_int(concat, "axis", 0);
    return type->rank > 0 && axis >= -type->rank && axis < type->rank &&
           fp_dim_is(type->dims[axis < 0 ? axis + type->rank : axis], 0);
}

static bool concat_of_empty(fp_pass *p, fp_node *node)
{
    int empty = 0, count = 0;
    for (int i = 0; i < node->input_count; i++) {
        if (!fp_node_input(node, i))
            return false;
        empty += adds_nothing(node, i);
    }
    if (empty == 0 || empty == node->input_count)
        return false;
    fp_value **parts = FP_NEW(p->scratch, fp_value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        if (!adds_nothing(node, i))
            parts[count++] = fp_node_input(node, i);
    int64_t axis = fp_attr_int(node, "axis", 0);
    fp_set_int(fp_replace_node(p, node, "Concat", count, parts), "axis", axis);
    return true;
}

const fp_rewrite fp_no_op_rewrites[] = {
    {"Identity", pass_through},
    {"Cast", cast},
    {"Reshape", if_same_shape},
    {"Flatten", if_same_shape},
    {"Squeeze", if_same_shape},
    {"Expand", if_same_shape},
    {"Tile", if_same_shape},
    {"Slice", slice},
    {"Pad", pad},
    {"Gather", gather},
    {"Dropout", dropout},
    {"Concat", if_one_input},
    {"Concat", concat_of_empty},
    {"Split", if_one_output},
    {"Sum", if_one_input},
    {"Mean", if_one_input},
    {"Min", if_one_input},
    {"Max", if_one_input},
    {0},
};
