/* Adding, replacing and removing nodes on behalf of rewrites. */
#include "base/size.h"
#include "ops/onnx/opsets.h"
#include "passes/rewrite.h"
#include "recipe/build.h"

enum { LISTS_AS_INPUTS_SINCE = 13 };

static fp_arena *arena_of(const fp_node *node)
{
    return node->graph->model->arena;
}

const char *fp_derived_name(const fp_value *source, const char *role)
{
    return fp_format(source->graph->model->arena, "%.200s_%s", source->name, role);
}

static fp_node *add_node(fp_node *at, const char *type, int count, fp_value *const *inputs)
{
    fp_node *node = fp_node_new(at->graph, at, "", type, count, 1);
    node->module = at->module;
    for (int i = 0; i < count; i++)
        fp_node_set_input(node, i, inputs[i]);
    return node;
}

fp_value *fp_emit(fp_node *at, const char *type, const char *name, int count,
                  fp_value *const *inputs)
{
    fp_value *result = fp_value_new(at->graph, name);
    fp_node_set_output(add_node(at, type, count, inputs), 0, result);
    return result;
}

fp_value *fp_emit_constant(fp_node *at, const char *name, fp_dtype dtype, fp_shape shape,
                           const void *data)
{
    fp_arena *arena = arena_of(at);
    fp_builder builder = {arena, .node = -1};
    fp_ex leaf = fp_ex_data(&builder, dtype, shape, data);
    fp_type type = fp_type_static(arena, dtype, &shape);
    fp_weight weight = {.data = leaf, .size_bytes = fp_expr_bytes(leaf)};

    fp_value *tensor = FP_NEW(arena, fp_value, 1);
    tensor->name = name;
    tensor->declared = FP_COPY(arena, &type, 1);
    tensor->weight = FP_COPY(arena, &weight, 1);
    fp_value *result = fp_emit(at, "Constant", name, 0, NULL);
    fp_node_set_attr(result->producer, (fp_attr){"value", FP_ATTR_TENSOR, .tensor = tensor});
    return result;
}

fp_value *fp_emit_ints(fp_node *at, const char *name, fp_ints ints)
{
    return fp_emit_constant(at, name, FP_I64, FP_SHAPE(ints.count), ints.at);
}

fp_value *fp_emit_cast(fp_node *at, fp_value *value, fp_dtype from, fp_dtype dtype)
{
    if (from == dtype)
        return value;
    const char *name = fp_derived_name(value, fp_dtype_name(dtype));
    fp_value *result = fp_emit(at, "Cast", name, FP_INPUTS(value));
    fp_set_int(result->producer, "to", dtype);
    return result;
}

fp_value *fp_emit_reshape(fp_node *at, fp_value *value, fp_shape shape)
{
    fp_value *target =
        fp_emit_ints(at, fp_derived_name(value, "shape"), (fp_ints){shape.rank, shape.dims});
    return fp_emit(at, "Reshape", fp_derived_name(value, "reshaped"), FP_INPUTS(value, target));
}

void fp_set_int(fp_node *node, const char *name, int64_t integer)
{
    fp_node_set_attr(node, (fp_attr){name, FP_ATTR_INT, .integer = integer});
}

void fp_set_ints(fp_node *node, const char *name, fp_ints ints)
{
    const int64_t *copy = FP_COPY(arena_of(node), ints.at, ints.count);
    fp_node_set_attr(node, (fp_attr){name, FP_ATTR_INTS, (int)ints.count, .integers = copy});
}

void fp_set_operand_ints(fp_node *node, const char *name, fp_ints ints)
{
    if (node->version < LISTS_AS_INPUTS_SINCE) {
        fp_set_ints(node, name, ints);
        return;
    }
    fp_value *list = fp_emit_ints(node, fp_derived_name(fp_node_input(node, 0), name), ints);
    fp_node_resize_inputs(node, 2);
    fp_node_set_input(node, 1, list);
}

/* Removes the producers of `orphans` that are dead, then theirs, and so on. */
static void release(fp_pass *p, fp_values *orphans)
{
    while (orphans->count > 0) {
        const fp_value *value = orphans->items[--orphans->count];
        fp_node *producer = value->producer;
        if (!producer || !fp_node_is_dead(producer))
            continue;
        fp_node_reads(p->scratch, producer, orphans);
        fp_node_remove(producer);
        for (int i = 0; i < producer->output_count; i++)
            if (producer->outputs[i])
                producer->outputs[i]->producer = NULL;
    }
}

void fp_retire(fp_pass *p, fp_node *node)
{
    fp_node_reads(p->scratch, node, &p->orphans);
    fp_node_remove(node);
    release(p, &p->orphans);
}

void fp_rewire(fp_pass *p, fp_node *node, int index, fp_value *value)
{
    if (!fp_admit(p, NULL, 0, NULL))
        return;
    if (index >= node->input_count)
        fp_node_resize_inputs(node, index + 1);
    fp_value *old = fp_node_input(node, index);
    fp_node_set_input(node, index, value);
    if (old)
        FP_PUSH(p->scratch, p->orphans, old);
    release(p, &p->orphans);
}

fp_node *fp_replace_node(fp_pass *p, fp_node *node, const char *type, int count,
                         fp_value *const *inputs)
{
    bool is_admitted = fp_admit(p, type, count, inputs);
    fp_node *successor = add_node(node, type, count, inputs);
    if (!is_admitted)
        return successor; /* to take the caller's attributes, and go with the other additions */
    successor->name = node->name;
    fp_node_set_output(successor, 0, node->outputs[0]);
    fp_retire(p, node);
    return successor;
}

void fp_take_over(fp_pass *p, fp_node *node, fp_node *reader)
{
    if (!fp_admit(p, NULL, 0, NULL))
        return;
    fp_node_move(node, node->graph, reader);
    fp_node_set_output(node, 0, reader->outputs[0]);
    fp_retire(p, reader);
}

/* Replacing a graph output may take an Identity. */
static bool admit_replacing_outputs(fp_pass *p, const fp_node *node)
{
    fp_value *lacking = NULL;
    for (int i = 0; i < node->output_count; i++) {
        fp_value *output = node->outputs[i];
        if (output && output->is_output &&
            !fp_opset_has(p->graph->model, "Identity", &output->type))
            lacking = output;
    }
    return fp_admit(p, lacking ? "Identity" : NULL, FP_INPUTS(lacking));
}

bool fp_replace_with(fp_pass *p, fp_node *node, fp_value *value)
{
    if (!admit_replacing_outputs(p, node))
        return false;
    if (fp_value_forward(node->outputs[0], value)) {
        fp_retire(p, node);
        return true;
    }
    if (fp_node_is(node, "Identity"))
        return false;
    fp_replace_node(p, node, "Identity", FP_INPUTS(value));
    return true;
}

void fp_replace_outputs(fp_pass *p, fp_node *node, fp_value *const *values)
{
    if (!admit_replacing_outputs(p, node))
        return;
    for (int i = 0; i < node->output_count; i++) {
        fp_value *output = node->outputs[i];
        if (output && !fp_value_forward(output, values[i]))
            fp_node_set_output(add_node(node, "Identity", FP_INPUTS(values[i])), 0, output);
    }
    fp_retire(p, node);
}
