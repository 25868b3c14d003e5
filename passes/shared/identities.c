/* Arithmetic and logic that give an operand back: x * 1, x + 0, not not x, where(true, x, y). The
 * other operands must not enlarge it by broadcasting, nor change its dtype. x * 0 is not here,
 * since x may be NaN. */
#include "passes/list.h"

enum { MAX_READERS = 48 }; /* followed to see whether the sign of a zero matters */

/* Replaces the node by an operand, if all the others broadcast into that. */
static bool give_back(fp_pass *p, fp_node *node, fp_value *operand)
{
    if (!operand || operand->type.dtype != node->outputs[0]->type.dtype)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (fp_node_input(node, i) != operand &&
            !fp_broadcasts_into(fp_input_type(node, i), &operand->type))
            return false;
    return fp_replace_with(p, node, operand);
}

static bool is_all(fp_pass *p, fp_operand operand, double number)
{
    return operand.value ? fp_constant_is_all(p, operand.value, number) : operand.number == number;
}

/* The operand beside a `neutral` one, which may come first if the operator commutes; or NULL. */
static fp_value *beside_neutral(fp_pass *p, const fp_node *node, double neutral)
{
    fp_meaning m;
    if (!fp_node_meaning(node, &m))
        return NULL;
    if (is_all(p, m.operands[1], neutral))
        return m.operands[0].value;
    return fp_kind_commutes(m.kind) && is_all(p, m.operands[0], neutral) ? m.operands[1].value
                                                                         : NULL;
}

static bool with_one(fp_pass *p, fp_node *node)
{
    return give_back(p, node, beside_neutral(p, node, 1));
}

static bool with_true(fp_pass *p, fp_node *node)
{
    return node->outputs[0]->type.dtype == FP_BOOL && with_one(p, node);
}

static bool applies(const fp_node *node, fp_map_kind map)
{
    return fp_node_kind(node) == FP_KIND_ELEMENTWISE && node->op->map == map;
}

/* Sums in an order that runtimes choose make no promise about the sign. */
static bool forgets_zero_sign(const fp_node *node)
{
    fp_op_kind kind = fp_node_kind(node);
    return kind == FP_KIND_CONV || kind == FP_KIND_PRODUCT || kind == FP_KIND_NORM ||
           kind == FP_KIND_SOFTMAX || kind == FP_KIND_ABS || kind == FP_KIND_COMPARE ||
           kind == FP_KIND_MEASURE || kind == FP_KIND_ASSERT || applies(node, FP_EXP) ||
           applies(node, FP_COS);
}

static bool carries_zero_sign(const fp_node *node)
{
    fp_op_kind kind = fp_node_kind(node);
    return node->output_count == 1 && node->outputs[0] &&
           (fp_kind_moves_elements(kind) || kind == FP_KIND_ADD || kind == FP_KIND_SUB ||
            kind == FP_KIND_MUL || kind == FP_KIND_NEG || kind == FP_KIND_RELU ||
            kind == FP_KIND_ACTIVATION || kind == FP_KIND_WHERE || kind == FP_KIND_RESIZE ||
            applies(node, FP_ERF));
}

/* Could -0 in the place of +0 change more than the sign of another zero, as it does in 1 / x? */
static bool zero_sign_matters(const fp_value *value, int *steps)
{
    if ((value->is_output && value->graph->owner) || value->is_mutable)
        return true;
    FP_EACH_USE (use, value) {
        const fp_node *node = use->node;
        if (--*steps < 0 ||
            (!forgets_zero_sign(node) &&
             (!carries_zero_sign(node) || zero_sign_matters(node->outputs[0], steps))))
            return true;
    }
    return false;
}

/* Adding +0 turns -0 into +0, so a float sum is only the same where nothing can tell. */
static bool with_zero(fp_pass *p, fp_node *node)
{
    fp_value *operand = beside_neutral(p, node, 0);
    fp_dtype dtype = node->outputs[0]->type.dtype;
    int steps = MAX_READERS;
    if (operand && dtype != FP_BOOL && !fp_dtype_is_integer(dtype) &&
        (p->settings->exact || zero_sign_matters(node->outputs[0], &steps)))
        return false;
    return give_back(p, node, operand);
}

/* The maker of the node's operand, if it is of the node's own kind. */
static const fp_node *same_before(const fp_node *node)
{
    const fp_node *inner = fp_maker(node, fp_node_input(node, 0));
    return fp_node_kind(inner) == node->op->kind ? inner : NULL;
}

static bool undoes_itself(fp_pass *p, fp_node *node)
{
    const fp_node *inner = same_before(node);
    return inner && fp_replace_with(p, node, fp_node_input(inner, 0));
}

static bool repeats_itself(fp_pass *p, fp_node *node)
{
    return same_before(node) && fp_replace_with(p, node, fp_node_input(node, 0));
}

static bool where(fp_pass *p, fp_node *node)
{
    fp_meaning m;
    if (!fp_node_meaning(node, &m))
        return false;
    fp_operand truth = m.operands[0], then = m.operands[1], otherwise = m.operands[2];
    if ((is_all(p, truth, 1) && give_back(p, node, then.value)) ||
        (is_all(p, truth, 0) && give_back(p, node, otherwise.value)))
        return true;
    const fp_node *negation = fp_sole_maker(node, truth.value);
    if (fp_node_kind(negation) != FP_KIND_NOT || truth.value->type.dtype != FP_BOOL)
        return false;
    fp_value *opposite = fp_node_input(negation, 0);
    return fp_replace_by(
        p, node, &(fp_meaning){FP_KIND_WHERE, opposite, .operands = {{opposite}, otherwise, then}});
}

const fp_rewrite fp_identity_rewrites[] = {
    FP_FOR_KIND(ADD, with_zero),       FP_FOR_KIND(SUB, with_zero),
    FP_FOR_KIND(MUL, with_one),        FP_FOR_KIND(DIV, with_one),
    FP_FOR_KIND(POW, with_one),        FP_FOR_KIND(AND, with_true),
    FP_FOR_KIND(OR, with_zero),        FP_FOR_KIND(XOR, with_zero),
    FP_FOR_KIND(NOT, undoes_itself),   FP_FOR_KIND(NEG, undoes_itself),
    FP_FOR_KIND(RELU, repeats_itself), FP_FOR_KIND(ABS, repeats_itself),
    FP_FOR_KIND(WHERE, where),         {0},
};
