/* Operators that pass their input on: Identity, and Dropout outside training. */
#include "ops/rule.h"

static fp_dtype dropout_dtype(const fp_rule *c, int output)
{
    return output == 1 && c->node->version >= 10 ? FP_BOOL : fp_in(c, 0)->dtype;
}

static fp_status dropout_lower(fp_rule *c)
{
    if (fp_has_out(c, 1)) {
        if (c->node->version < 12)
            return FP_DECLINE(c, "its mask is not defined before opset 12");
        fp_ex kept = fp_ex_integer(c->b, FP_BOOL, 1);
        FP_TRY(fp_set_expr(c, 1, fp_ex_broadcast(c->b, kept, fp_out_shape(c, 1))));
    }
    return fp_lower_as_input(c);
}

/* Its row is the most cautious: outside training it is not random, and without a mask a view. */
static fp_status dropout_shape(fp_rule *c)
{
    int64_t training = fp_has_in(c, 2);
    (void)fp_in_int(c, 2, &training);
    if (!training)
        c->node->flags = FP_ANY_RANK | (fp_has_out(c, 1) ? 0 : FP_VIEW_OF_INPUT);
    const fp_type *x = fp_in(c, 0);
    FP_TRY(fp_set_out(c, 1, dropout_dtype(c, 1), x->rank, x->dims));
    return fp_shape_as_input(c);
}

static const fp_op rows[] = {
    {"Dropout", 7, .in = {1, 3}, FP_ANY_RANK | FP_RANDOM, FP_KIND_IDENTITY, .shape = dropout_shape,
     .dtype = dropout_dtype, .lower = dropout_lower},
    {"Identity", 1, .in = {1, 1}, FP_VIEW_OF_INPUT | FP_ANY_RANK, FP_KIND_IDENTITY,
     .shape = fp_shape_as_input, .lower = fp_lower_as_input},
};

FP_FAMILY(fp_tensor_identity, "", rows);
