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

static fp_status dropout_shape(fp_rule *c);

#define DROPOUT(traits)                                                         \
    "Dropout", 7, .in = {1, 3}, FP_ANY_RANK | (traits), .shape = dropout_shape, \
                  .dtype = dropout_dtype, .lower = dropout_lower

static const fp_op rows[] = {
    {DROPOUT(FP_RANDOM)},
    {"Identity", 1, .in = {1, 1}, FP_VIEW_OF_INPUT | FP_ANY_RANK, .shape = fp_shape_as_input,
     .lower = fp_lower_as_input},
};

/* What Dropout is depends on its operands, so its rule gives each node one of these rows. The table
 * holds the most cautious. */
static const fp_op *const in_training = &rows[0];
static const fp_op with_mask = {DROPOUT(0)}, without_mask = {DROPOUT(FP_VIEW_OF_INPUT)};

static fp_status dropout_shape(fp_rule *c)
{
    int64_t training = fp_has_in(c, 2);
    (void)fp_in_int(c, 2, &training);
    c->node->op = training ? in_training : fp_has_out(c, 1) ? &with_mask : &without_mask;
    const fp_type *x = fp_in(c, 0);
    FP_TRY(fp_set_out(c, 1, dropout_dtype(c, 1), x->rank, x->dims));
    return fp_shape_as_input(c);
}

FP_FAMILY(fp_tensor_identity, "", rows);
