/* Changes of element type. */
#include "ops/lower/formulas.h"
#include "ops/rule.h"

static fp_dtype cast_dtype(const fp_rule *c, int output)
{
    (void)output;
    return fp_has_in(c, 1) ? fp_in(c, 1)->dtype : fp_dtype_attr(c, "to", FP_NO_DTYPE);
}

/* CastLike needs only the type of its second input, which need not be constant. */
static fp_status cast_lower(fp_rule *c)
{
    static const int directions[] = {FP_ROUND_UP, FP_ROUND_DOWN, 0};
    int mode;
    FP_TRY(fp_word_attr(c, "round_mode", (const char *[]){"up", "down", "nearest", NULL}, &mode));
    int rounding = fp_attr_int(c->node, "saturate", 1) ? FP_SATURATE : FP_OVERFLOW;
    rounding |= directions[mode];
    fp_dtype to = cast_dtype(c, 0);
    fp_ex x = fp_in_expr(c, 0);
    /* Before opset 24 the standard makes NaN of an infinity in these types, but runtimes do not. */
    if ((to == FP_F8E4M3FNUZ || to == FP_F8E5M2FNUZ) && rounding & FP_SATURATE &&
        c->node->version < 24) {
        fp_ex zero_if_finite = fp_ex_binary(c->b, FP_SUB, x, x);
        x = fp_nn_provided(c->b, x, fp_ex_scalar(c->b, FP_EQUAL, zero_if_finite, 0));
    }
    return fp_set_expr(c, 0, fp_ex_cast_rounding(c->b, x, to, (fp_rounding)rounding));
}

static fp_status bit_cast_lower(fp_rule *c)
{
    if (fp_dtype_bits(cast_dtype(c, 0)) != fp_dtype_bits(fp_in(c, 0)->dtype))
        return FP_DECLINE(c, "the two types differ in width");
    return fp_set_expr(c, 0, fp_ex_bitcast(c->b, fp_in_expr(c, 0), cast_dtype(c, 0)));
}

#define CAST(flags, kind, rule) \
    (flags) | FP_ANY_RANK, kind, .shape = fp_shape_converted, cast_dtype, rule

static const fp_op rows[] = {
    {"Cast", 6, {1, 1}, CAST(0, FP_KIND_CAST, cast_lower)},
    {"CastLike", 15, {2, 2}, CAST(FP_LOWERS_EARLY, FP_KIND_CAST, cast_lower)},
    {"BitCast", 26, {1, 1}, CAST(0, FP_KIND_OTHER, bit_cast_lower)},
};

FP_FAMILY(fp_cast_family, "", rows);
