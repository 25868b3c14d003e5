/* Gives a scalar to elementwise calls that read a tensor filled with one number.
 *
 * Decomposed attention has where(mask, full_like(scores, 0), scores), and Torch-TensorRT stores
 * that tensor of zeros in its engine. A scalar broadcasts to the same elements. If another operand
 * has the fill's dtype, shape and strides, the result keeps its own too. */
#include "passes/aten/aten.h"

static bool same_strides(const fp_value *a, const fp_value *b)
{
    for (int axis = 0; a->layout && b->layout && axis < a->type.rank; axis++)
        if (!fp_dim_same(a->layout->strides[axis], b->layout->strides[axis]))
            return false;
    return !a->layout == !b->layout;
}

/* These kernels treat a scalar as any other operand. Division and powers have shortcuts for one. */
static bool takes_scalars(const fp_node *reader)
{
    fp_op_kind kind = fp_node_kind(reader);
    return (kind == FP_KIND_WHERE || kind == FP_KIND_COMPARE || kind == FP_KIND_ADD ||
            kind == FP_KIND_SUB || kind == FP_KIND_MUL) &&
           fp_node_can_change(reader) && !fp_node_has(reader, FP_MUTATES) &&
           !fp_node_has(reader, FP_WRITES) && reader->output_count == 1 && reader->outputs[0] &&
           !reader->outputs[0]->constant;
}

/* The two operands that are combined come last, after any condition. */
static bool scalar_serves(const fp_node *reader, int index)
{
    int first = fp_node_kind(reader) == FP_KIND_WHERE;
    if (reader->input_count != first + 2 || index < first)
        return false;
    const fp_value *fill = fp_node_input(reader, index);
    const fp_value *other = fp_node_input(reader, index == first ? first + 1 : first);
    return other && other != fill && other->type.kind == FP_TENSOR &&
           other->type.dtype == fill->type.dtype && fp_type_same_shape(&other->type, &fill->type) &&
           same_strides(other, fill);
}

/* False unless the node fills a new tensor with a number that it states. */
static bool find_number(const fp_node *node, fp_attr *number)
{
    const fp_value *result = fp_node_output(node, 0);
    if (fp_node_kind(node) != FP_KIND_FILL || !fp_node_can_change(node) ||
        fp_node_has(node, FP_MUTATES) || !result || result->is_mutable || result->type.rank < 1)
        return false;
    const fp_attr *stated = fp_attr_find(node, "fill_value");
    *number = stated ? *stated : (fp_attr){"fill_value", FP_ATTR_INT, .integer = node->op->mode};
    return stated ? stated->kind == FP_ATTR_INT || stated->kind == FP_ATTR_FLOAT
                  : node->op->mode >= 0;
}

static fp_value *add_scalar(fp_node *fill, fp_attr number)
{
    const fp_value *like = fill->outputs[0];
    fp_arena *arena = fill->graph->model->arena;
    fp_type type = fp_type_tensor(arena, like->type.dtype, 0, NULL);
    fp_value *scalar = fp_value_new(fill->graph, fp_derived_name(like, "scalar"));
    scalar->declared = FP_COPY(arena, &type, 1);
    scalar->type = type;
    scalar->device = like->device;

    fp_node *node = fp_node_new(fill->graph, fill, "aten", "full.default", 0, 1);
    node->name = scalar->name;
    fp_node_set_attr(node, (fp_attr){"size", FP_ATTR_INTS});
    fp_node_set_attr(node, number);
    fp_attr_set_dtype(node, "dtype", type.dtype);
    if (like->device)
        fp_node_set_attr(node, (fp_attr){"device", FP_ATTR_STRING, .text = like->device,
                                         .form = FP_FORM_DEVICE});
    fp_node_set_output(node, 0, scalar);
    fp_node_inherit(node, fill);
    return scalar;
}

fp_status fp_pass_aten_fills(fp_pass *p)
{
    FP_EACH_NODE (node, p->graph) {
        fp_attr number;
        if (!find_number(node, &number))
            continue;
        fp_value *scalar = NULL;
        for (fp_use *use = node->outputs[0]->uses, *next; use; use = next) {
            fp_node *reader = use->node;
            int index = (int)(use - reader->inputs);
            next = use->next;
            if (!takes_scalars(reader) || !scalar_serves(reader, index))
                continue;
            scalar = scalar ? scalar : add_scalar(node, number);
            fp_node_set_input(reader, index, scalar);
            p->rewrites++;
        }
    }
    return FP_OK;
}
