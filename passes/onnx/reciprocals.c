/* x * (1 / y) is x / y, rounded once in the place of twice. Normalisations export this way. */
#include "passes/onnx/onnx.h"

/* In a half type, a model may have ordered its factors to stay in range. */
static bool is_wide_float(const fp_value *value)
{
    return value->type.dtype == FP_F32 || value->type.dtype == FP_F64;
}

/* The y of an input that is 1 / y, has no other reader and is not better folded; or NULL. */
static fp_value *find_divisor(fp_pass *p, const fp_node *product, int index)
{
    const fp_node *node = fp_sole_producer(product, index, NULL);
    if (!node || node->outputs[0]->constant || !is_wide_float(node->outputs[0]))
        return NULL;
    if (fp_node_is(node, "Reciprocal"))
        return fp_node_input(node, 0);
    bool is_reciprocal = fp_node_is(node, "Div") &&
                         fp_broadcasts_into(fp_input_type(node, 0), fp_input_type(node, 1)) &&
                         fp_constant_is_all(p, fp_node_input(node, 0), 1);
    return is_reciprocal ? fp_node_input(node, 1) : NULL;
}

static bool divide(fp_pass *p, fp_node *node)
{
    for (int i = 0; i < 2; i++) {
        fp_value *divisor = find_divisor(p, node, i);
        if (divisor) {
            fp_replace_node(p, node, "Div", FP_INPUTS(fp_node_input(node, 1 - i), divisor));
            return true;
        }
    }
    return false;
}

const fp_rewrite fp_reciprocal_rewrites[] = {{"Mul", divide}, {0}};
