/* Gives a scalar to elementwise calls that read a tensor filled with one number.
 *
 * Decomposed attention has where(mask, full_like(scores, 0), scores), and Torch-TensorRT stores
 * that tensor of zeros in its engine. A scalar broadcasts to the same elements. If another operand
 * has the fill's dtype, shape and strides, the result keeps its own too. */
#include <math.h>

#include "passes/list.h"

/* False unless the node fills a tensor with a number that it states, and that a double holds. */
static bool find_number(const fp_node *node, double *number)
{
    if (fp_node_kind(node) != FP_KIND_FILL)
        return false;
    const fp_attr *stated = fp_attr_find(node, "fill_value");
    *number = fp_attr_float(node, "fill_value", node->op->mode);
    if (!stated)
        return node->op->mode >= 0;
    return (stated->kind == FP_ATTR_INT || stated->kind == FP_ATTR_FLOAT) &&
           (fp_dtype_is_float(node->outputs[0]->type.dtype) ||
            (fabs(*number) < 0x1p53 && *number == trunc(*number)));
}

static bool narrow(fp_pass *p, fp_node *node, int index, const fp_value *other)
{
    fp_value *fill = fp_node_input(node, index);
    double number;
    if (!fill || !other || fill == other || fill->type.rank < 1 ||
        !find_number(fp_maker(node, fill), &number) || !fp_lie_alike(fill, other))
        return false;
    fp_meaning scalar = {FP_KIND_FILL, fill, .result = {.dtype = fill->type.dtype},
                         .operands = {{.number = number}}};
    return fp_rewire(p, node, index, fp_make(p, "scalar", &scalar));
}

/* The two operands that are combined come last, after any condition. */
static bool narrow_either(fp_pass *p, fp_node *node)
{
    int first = fp_node_kind(node) == FP_KIND_WHERE;
    return node->input_count == first + 2 && !node->outputs[0]->constant &&
           (narrow(p, node, first, fp_node_input(node, first + 1)) ||
            narrow(p, node, first + 1, fp_node_input(node, first)));
}

/* Division and powers are left out, since their kernels have shortcuts for a scalar. */
const fp_rewrite fp_fill_rewrites[] = {
    FP_FOR_KIND(WHERE, narrow_either), FP_FOR_KIND(COMPARE, narrow_either),
    FP_FOR_KIND(ADD, narrow_either),   FP_FOR_KIND(SUB, narrow_either),
    FP_FOR_KIND(MUL, narrow_either),   {0},
};
