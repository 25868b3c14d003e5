/* Arithmetic and logic that give an operand back: x * 1, x + 0, Not(Not(x)), Where(true, x, y).
 * The other operands must not enlarge it by broadcasting. x * 0 is not here, since x may be NaN. */
#include "passes/list.h"

enum { MAX_READERS = 48 }; /* followed to see whether the sign of a zero matters */

/* Replaces the node by an operand, if all the others broadcast into that. */
static bool give_back(fp_pass *p, fp_node *node, int index)
{
    for (int i = 0; i < node->input_count; i++)
        if (i != index && !fp_broadcasts_into(fp_input_type(node, i), fp_input_type(node, index)))
            return false;
    return fp_replace_with(p, node, fp_node_input(node, index));
}

static bool right_is(fp_pass *p, fp_node *node, double number)
{
    return fp_constant_is_all(p, fp_node_input(node, 1), number) && give_back(p, node, 0);
}

static bool either_is(fp_pass *p, fp_node *node, double number)
{
    return right_is(p, node, number) ||
           (fp_constant_is_all(p, fp_node_input(node, 0), number) && give_back(p, node, 1));
}

static bool right_is_one(fp_pass *p, fp_node *node)
{
    return right_is(p, node, 1);
}

static bool either_is_one(fp_pass *p, fp_node *node)
{
    return either_is(p, node, 1);
}

static bool either_is_zero(fp_pass *p, fp_node *node)
{
    return either_is(p, node, 0);
}

/* Could -0 in the place of +0 change more than the sign of another zero, as it does in 1 / x? */
static bool zero_sign_matters(const fp_value *value, int *steps)
{
    /* Sums in an order that runtimes choose make no promise about the sign. */
    static const char *const forget[] = {
        "Conv",    "ConvTranspose", "Gemm",    "MatMul", "LayerNormalization",
        "Softmax", "Sigmoid",       "Exp",     "Cos",    "Abs",
        "Equal",   "Less",          "Greater", "Shape",  NULL};
    static const char *const carry[] = {"Add",       "Sub",    "Mul",      "Neg",     "Relu",
                                        "Tanh",      "Erf",    "Where",    "Reshape", "Flatten",
                                        "Transpose", "Expand", "Slice",    "Squeeze", "Unsqueeze",
                                        "Concat",    "Pad",    "Identity", "Resize",  NULL};
    if (value->is_output && value->graph->owner)
        return true;
    FP_EACH_USE (use, value) {
        if (--*steps < 0)
            return true;
        const fp_value *result = fp_node_output(use->node, 0);
        if (!fp_node_is_one_of(use->node, forget) &&
            (!fp_node_is_one_of(use->node, carry) || !result || zero_sign_matters(result, steps)))
            return true;
    }
    return false;
}

/* Adding +0 turns -0 into +0, so a float sum is only the same where nothing can tell. */
static bool sum_with_zero(fp_pass *p, fp_node *node)
{
    int zero = fp_node_is(node, "Add") && fp_constant_is_all(p, fp_node_input(node, 0), 0) ? 0 : 1;
    if (!fp_constant_is_all(p, fp_node_input(node, zero), 0))
        return false;
    int steps = MAX_READERS;
    if (!fp_dtype_is_integer(fp_input_type(node, zero)->dtype) &&
        (p->settings->exact || zero_sign_matters(node->outputs[0], &steps)))
        return false;
    return give_back(p, node, 1 - zero);
}

static bool undoes_itself(fp_pass *p, fp_node *node)
{
    const fp_node *inner = fp_producer(node, 0, node->type);
    return inner && fp_replace_with(p, node, fp_node_input(inner, 0));
}

static bool repeats_itself(fp_pass *p, fp_node *node)
{
    return fp_producer(node, 0, node->type) && fp_replace_with(p, node, fp_node_input(node, 0));
}

static bool where_constant(fp_pass *p, fp_node *node)
{
    const fp_value *truth = fp_node_input(node, 0);
    return (fp_constant_is_all(p, truth, 1) && give_back(p, node, 1)) ||
           (fp_constant_is_all(p, truth, 0) && give_back(p, node, 2));
}

static bool where_not(fp_pass *p, fp_node *node)
{
    const fp_node *negation = fp_sole_producer(node, 0, "Not");
    if (negation)
        fp_replace_node(
            p, node, "Where",
            FP_INPUTS(fp_node_input(negation, 0), fp_node_input(node, 2), fp_node_input(node, 1)));
    return negation != NULL;
}

const fp_rewrite fp_identity_rewrites[] = {
    {"Add", sum_with_zero},    {"Sub", sum_with_zero},   {"Mul", either_is_one},
    {"Div", right_is_one},     {"Pow", right_is_one},    {"And", either_is_one},
    {"Or", either_is_zero},    {"Xor", either_is_zero},  {"Not", undoes_itself},
    {"Neg", undoes_itself},    {"Relu", repeats_itself}, {"Abs", repeats_itself},
    {"Where", where_constant}, {"Where", where_not},     {0},
};
