/* Fewer multiplications, each time with one rounding in the place of two: x * (1 / y) is x / y, and
 * (x * a) * b is x * (a * b). Normalisations export both ways. Half types are left alone, since
 * models order their factors there to stay in range. */
#include <math.h>

#include "ir/size.h"
#include "passes/list.h"
#include "recipe/evaluate.h"

/* Constants within this factor of 1 are not there to keep a product in range. */
#define MODERATE 0x1p24
enum { LEAST_CHANNELS = 8 };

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

static bool is_moderate(fp_pass *p, const fp_value *constant)
{
    const fp_expr *leaf = fp_read_constant(p, constant);
    for (int64_t i = 0, count = leaf ? fp_expr_count(leaf) : 0; i < count; i++) {
        double size = fabs(fp_leaf_real(leaf, i));
        if (size != 0 && !(size >= 1 / MODERATE && size <= MODERATE))
            return false;
    }
    return leaf != NULL;
}

/* Which input of a Mul is its one constant, or -1. */
static int constant_side(const fp_node *node)
{
    bool is_left = fp_node_input(node, 0)->constant, is_right = fp_node_input(node, 1)->constant;
    return is_left == is_right ? -1 : is_right;
}

/* Will the product of the two constants take the place of `larger` in the file? */
static bool absorbs(const fp_value *larger, const fp_value *smaller)
{
    return fp_broadcasts_into(&smaller->type, &larger->type) && fp_constant_is_unshared(larger);
}

static bool is_power_of_two(fp_pass *p, const fp_value *constant)
{
    const fp_expr *leaf = fp_read_constant(p, constant);
    int exponent;
    return leaf && fp_expr_count(leaf) == 1 && fabs(frexp(fp_leaf_real(leaf, 0), &exponent)) == 0.5;
}

/* A gain for each channel may round otherwise. A few numbers are as likely to make a phase or a
 * size, where the last place matters, so their product must be exact. */
static bool may_merge(fp_pass *p, const fp_value *a, const fp_value *b)
{
    return fp_max(fp_expr_count(a->constant), fp_expr_count(b->constant)) >= LEAST_CHANNELS ||
           is_power_of_two(p, a) || is_power_of_two(p, b);
}

static bool merge_constants(fp_pass *p, fp_node *node)
{
    int side = constant_side(node);
    const fp_node *inner = side < 0 ? NULL : fp_sole_producer(node, 1 - side, "Mul");
    int inner_side = inner ? constant_side(inner) : -1;
    if (inner_side < 0 || !is_wide_float(node->outputs[0]))
        return false;
    fp_value *a = fp_node_input(inner, inner_side), *b = fp_node_input(node, side);
    const fp_value *larger = absorbs(b, a) ? b : absorbs(a, b) ? a : NULL;
    if (!larger || !is_moderate(p, a) || !is_moderate(p, b) || !may_merge(p, a, b))
        return false;
    fp_value *both = fp_emit(node, "Mul", fp_derived_name(larger, "scaled"), FP_INPUTS(a, b));
    fp_replace_node(p, node, "Mul", FP_INPUTS(fp_node_input(inner, 1 - inner_side), both));
    return true;
}

const fp_rewrite fp_factor_rewrites[] = {{"Mul", divide}, {"Mul", merge_constants}, {0}};
