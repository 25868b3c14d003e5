/* Running sums and products along an axis. */
#include "ops/lower/indexing.h"
#include "ops/onnx/tensor/operands.h"

static fp_status scan_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    int64_t named = fp_attr_int(c->node, "axis", 0);
    if (fp_has_in(c, 1) && !fp_in_int(c, 1, &named))
        return FP_DECLINE(c, "its axis is not known");
    int axis;
    FP_TRY(fp_axis(c, named, fp_in(c, 0)->rank, &axis));
    fp_join join = (fp_join)c->node->op->mode;
    bool is_reversed = fp_attr_int(c->node, "reverse", 0);
    fp_ex x = fp_in_expr(c, 0);
    if (is_reversed)
        x = fp_ex_flip(b, x, axis);
    if (x && x->dims[axis] > 0 && fp_attr_int(c->node, "exclusive", 0))
        x = fp_ex_pad(b, x, axis, 1, -1, fp_ex_like(b, x, join == FP_JOIN_MUL));
    x = fp_ex_scan(b, x, axis, join);
    return fp_set_expr(c, 0, is_reversed ? fp_ex_flip(b, x, axis) : x);
}

#define SCAN(join) FP_ANY_RANK, FP_KIND_SCAN, join, .shape = fp_shape_as_input, .lower = scan_lower

static const fp_op rows[] = {
    {"CumSum", 11, .in = {2, 2}, SCAN(FP_JOIN_ADD)},
    {"CumProd", 26, .in = {2, 2}, SCAN(FP_JOIN_MUL)},
    {"LogCumSumExp", 29, .in = {1, 1}, SCAN(FP_JOIN_LOG_ADD_EXP)},
};

FP_FAMILY(fp_tensor_scan, "", rows);
