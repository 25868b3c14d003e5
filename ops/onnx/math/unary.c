/* Functions and tests of one tensor. */
#include <math.h>

#include "ops/rule.h"

static fp_status map_lower(fp_rule *c)
{
    return fp_set_expr(c, 0, fp_ex_unary(c->b, c->node->op->map, fp_in_expr(c, 0)));
}

static fp_status reciprocal_lower(fp_rule *c)
{
    fp_ex x = fp_in_expr(c, 0);
    return fp_set_expr(c, 0, fp_ex_binary(c->b, FP_DIV, fp_ex_like(c->b, x, 1), x));
}

/* Not and BitwiseNot: -1 has all bits set in any integer type, and is true as a bool. */
static fp_status invert_lower(fp_rule *c)
{
    fp_ex ones = fp_ex_integer(c->b, fp_in(c, 0)->dtype, -1);
    return fp_set_expr(c, 0, fp_ex_binary(c->b, FP_XOR, fp_in_expr(c, 0), ones));
}

static fp_status is_nan_lower(fp_rule *c)
{
    fp_ex x = fp_in_expr(c, 0);
    return fp_set_expr(c, 0, fp_ex_scalar(c->b, FP_XOR, fp_ex_binary(c->b, FP_EQUAL, x, x), 1));
}

static fp_status is_inf_lower(fp_rule *c)
{
    fp_ex x = fp_ex_widen(c->b, fp_in_expr(c, 0));
    /* Nothing equals NaN, which so stands for a sign that is not looked for. */
    double above = fp_attr_int(c->node, "detect_positive", 1) ? INFINITY : NAN;
    double below = fp_attr_int(c->node, "detect_negative", 1) ? -INFINITY : NAN;
    return fp_set_expr(c, 0,
                       fp_ex_binary(c->b, FP_OR, fp_ex_scalar(c->b, FP_EQUAL, x, above),
                                    fp_ex_scalar(c->b, FP_EQUAL, x, below)));
}

#define UNARY(name, first, what, ...)                                                         \
    {                                                                                         \
        name, first, {1, 1}, .kind = FP_KIND_##what, .shape = fp_shape_broadcast, __VA_ARGS__ \
    }
#define OF_KIND(name, first, what) UNARY(name, first, what, .map = FP_##what, .lower = map_lower)
#define MAP(name, first, how) UNARY(name, first, ELEMENTWISE, .map = (how), .lower = map_lower)
#define ACTIVATION(name, how) UNARY(name, 1, ACTIVATION, .map = (how), .lower = map_lower)

static const fp_op rows[] = {
    OF_KIND("Abs", 1, ABS),
    MAP("Acos", 7, FP_ACOS),
    MAP("Acosh", 9, FP_ACOSH),
    MAP("Asin", 7, FP_ASIN),
    MAP("Asinh", 9, FP_ASINH),
    MAP("Atan", 7, FP_ATAN),
    MAP("Atanh", 9, FP_ATANH),
    MAP("Ceil", 1, FP_CEIL),
    MAP("Cos", 7, FP_COS),
    MAP("Cosh", 9, FP_COSH),
    MAP("Erf", 9, FP_ERF),
    MAP("Exp", 1, FP_EXP),
    MAP("Expm1", 29, FP_EXPM1),
    MAP("Floor", 1, FP_FLOOR),
    MAP("Log", 1, FP_LOG),
    MAP("Log1p", 29, FP_LOG1P),
    OF_KIND("Neg", 1, NEG),
    MAP("Round", 11, FP_ROUND),
    ACTIVATION("Sigmoid", FP_SIGMOID),
    MAP("Sign", 9, FP_SIGN),
    MAP("Sin", 7, FP_SIN),
    MAP("Sinh", 9, FP_SINH),
    MAP("Softplus", 1, FP_SOFTPLUS),
    OF_KIND("Sqrt", 1, SQRT),
    MAP("Tan", 7, FP_TAN),
    ACTIVATION("Tanh", FP_TANH),
    UNARY("Reciprocal", 1, RECIPROCAL, .lower = reciprocal_lower),
    UNARY("Not", 1, NOT, .lower = invert_lower),
    UNARY("BitwiseNot", 18, NOT, .lower = invert_lower),
    UNARY("IsNaN", 9, ELEMENTWISE, .dtype = fp_dtype_bool, .lower = is_nan_lower),
    UNARY("IsInf", 10, ELEMENTWISE, .dtype = fp_dtype_bool, .lower = is_inf_lower),
};

FP_FAMILY(fp_unary_family, "", rows);
