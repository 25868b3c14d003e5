/* x * (1 / y) is x / y, rounded once in the place of twice. Normalisations export this way. */
#include "passes/list.h"

/* The y of an operand that is 1 / y, has no other reader and is not better folded; or NULL. In a
 * half type, a model may have ordered its factors to stay in range. */
static fp_value *find_divisor(fp_pass *p, const fp_node *product, const fp_value *operand)
{
    const fp_node *node = fp_sole_maker(product, operand);
    fp_dtype dtype = product->outputs[0]->type.dtype;
    if (!node || operand->constant || operand->type.dtype != dtype ||
        (dtype != FP_F32 && dtype != FP_F64))
        return NULL;
    fp_meaning m;
    if (!fp_means(node, FP_KIND_DIV, &m))
        return fp_node_kind(node) == FP_KIND_RECIPROCAL ? fp_node_input(node, 0) : NULL;
    fp_value *one = m.operands[0].value, *y = m.operands[1].value;
    return y && fp_constant_is_all(p, one, 1) && fp_broadcasts_into(&one->type, &y->type) ? y
                                                                                          : NULL;
}

static bool divide(fp_pass *p, fp_node *node)
{
    fp_meaning m;
    for (int i = 0; i < 2 && fp_node_meaning(node, &m); i++) {
        fp_value *x = m.operands[!i].value, *y = find_divisor(p, node, m.operands[i].value);
        if (x && y && x->type.kind == FP_TENSOR)
            return fp_replace_by(p, node, &(fp_meaning){FP_KIND_DIV, x, .operands = {{x}, {y}}});
    }
    return false;
}

const fp_rewrite fp_reciprocal_rewrites[] = {FP_FOR_KIND(MUL, divide), {0}};
