/* Follows onnxruntime's shape inference, by asking of each axis that we know whether it would. */
#include "planner/runtimes/onnxruntime/proofs.h"

#include "ops/op.h"

typedef struct {
    uint32_t axes; /* a bit for each that is known */
    fp_dim *dims;
} shape;

struct fp_ort_proofs {
    fp_arena *arena;
    const fp_sized *sized;
    shape *shapes; /* by value index */
};

static bool is_stored(const fp_value *value)
{
    return value->weight || (value->producer && fp_node_is(value->producer, "Constant"));
}

static shape shape_of(const fp_ort_proofs *p, const fp_value *value)
{
    shape known = p->shapes[p->sized->value_index[value->id]];
    return known.dims ? known : (shape){UINT32_MAX, (fp_dim *)value->type.dims};
}

/* Do the contents of an input that is computed at run time decide its result's shape? */
static bool takes_computed_sizes(const fp_node *node)
{
    static const struct {
        const char *type;
        int first_input;
    } takers[] = {
        {"ConstantOfShape", 0}, {"Expand", 1}, {"Pad", 1},   {"Range", 0},
        {"Reshape", 1},         {"Resize", 1}, {"Slice", 1}, {"Split", 1},
        {"Squeeze", 1},         {"Tile", 1},   {"TopK", 1},  {"Unsqueeze", 1},
        {"Upsample", 1},
    };
    for (size_t i = 0; i < FP_COUNT(takers); i++) {
        if (!fp_node_is(node, takers[i].type))
            continue;
        for (int k = takers[i].first_input; k < node->input_count; k++)
            if (node->inputs[k].value && !is_stored(node->inputs[k].value))
                return true;
    }
    return false;
}

/* A window's positions are worked out, even where they are as many as the input's. */
static bool is_worked_out(const fp_node *node, int axis)
{
    fp_op_kind kind = fp_node_kind(node);
    return axis >= 2 && (kind == FP_KIND_CONV || kind == FP_KIND_POOL);
}

/* A number follows from an input's axis of that size, or from all numbers of the inputs. */
static bool infers_number(const fp_ort_proofs *p, const fp_node *node, fp_dim size)
{
    bool knows_all = true;
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *input = node->inputs[i].value;
        for (int axis = 0; input && axis < input->type.rank; axis++) {
            shape known = shape_of(p, input);
            bool is_known = known.axes >> axis & 1 && fp_dim_is_static(known.dims[axis]);
            if (is_known && size.n > 1 && fp_dim_same(known.dims[axis], size))
                return true;
            knows_all &= is_known || !fp_dim_is_static(input->type.dims[axis]);
        }
    }
    return knows_all;
}

/* A name carries over if all the inputs' axes of that size go by it. */
static bool infers_name(const fp_ort_proofs *p, const fp_node *node, fp_dim size, fp_dim *name)
{
    bool is_found = false;
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *input = node->inputs[i].value;
        for (int axis = 0; input && axis < input->type.rank; axis++) {
            if (!fp_dim_same(input->type.dims[axis], size))
                continue;
            shape known = shape_of(p, input);
            if (!(known.axes >> axis & 1) || (is_found && !fp_dim_same(*name, known.dims[axis])))
                return false;
            *name = known.dims[axis];
            is_found = true;
        }
    }
    return is_found;
}

static bool is_declared(const fp_value *value, int axis, fp_dim *name)
{
    if (!value->declared || value->declared->rank != value->type.rank)
        return false;
    const fp_symbol *symbol = fp_dim_as_symbol(value->declared->dims[axis]);
    *name = symbol && symbol->recorded ? *symbol->recorded : value->declared->dims[axis];
    return true;
}

static void prove(const fp_ort_proofs *p, const fp_node *node, const fp_value *output)
{
    shape *known = &p->shapes[p->sized->value_index[output->id]];
    bool infers = !takes_computed_sizes(node);
    known->dims = FP_COPY(p->arena, output->type.dims, output->type.rank);
    for (int axis = 0; axis < output->type.rank; axis++) {
        fp_dim size = output->type.dims[axis];
        bool is_inferred =
            infers &&
            ((fp_dim_is_static(size) && infers_number(p, node, size)) ||
             (!is_worked_out(node, axis) && infers_name(p, node, size, &known->dims[axis])));
        if (is_inferred || is_declared(output, axis, &known->dims[axis]))
            known->axes |= 1U << axis;
    }
}

fp_ort_proofs *fp_ort_prove(fp_arena *arena, const fp_sized *sized, const fp_graph *graph)
{
    fp_ort_proofs *p = FP_NEW(arena, fp_ort_proofs, 1);
    *p = (fp_ort_proofs){arena, sized, FP_NEW(arena, shape, sized->graph.values.count)};
    FP_EACH_NODE (node, graph)
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] && node->outputs[i]->type.rank > 0)
                prove(p, node, node->outputs[i]);
    return p;
}

const fp_dim *fp_ort_proved_dims(const fp_ort_proofs *p, const fp_value *value)
{
    static const fp_dim scalar;
    if (value->type.kind != FP_TENSOR || value->type.rank == FP_NO_RANK)
        return NULL;
    shape known = shape_of(p, value);
    uint32_t all = (1U << value->type.rank) - 1;
    return !all ? &scalar : (known.axes & all) == all ? known.dims : NULL;
}
