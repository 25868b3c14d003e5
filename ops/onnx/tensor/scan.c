/* Running sums and products along an axis. */
#include <string.h>

#include "ops/onnx/tensor/operands.h"
#include "ops/onnx/tensor/wide.h"

static bool scan_rows(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                      void *scratch)
{
    (void)scratch;
    int64_t rows = fp_count(out->shape.dims, call->batch_rank);
    int64_t length = out->shape.dims[call->batch_rank], size = fp_dtype_size(out->dtype);
    char *element = out->data;
    memcpy(element, in->data, (size_t)(rows * length * size));
    for (int64_t r = 0; r < rows; r++)
        for (int64_t i = 0; i < length; i++, element += size)
            if (i > 0)
                fp_wide_join(out->dtype, (fp_join)call->args[0], element, element - size);
    return true;
}

fp_ex fp_ex_scan(fp_builder *b, fp_ex x, int axis, fp_join join)
{
    if (!x || fp_expr_count(x) <= 1)
        return x;
    if (join == FP_JOIN_LOG_ADD_EXP && !fp_dtype_is_float(x->dtype))
        return fp_ex_refuse(b, "%s has no logarithm", fp_dtype_name(x->dtype));
    int last = x->rank - 1;
    fp_ex rows = fp_ex_widen(b, fp_ex_move_axis(b, x, axis, last));
    if (!rows)
        return NULL;
    fp_host_function call = {scan_rows, .batch_rank = last, .args = {join}};
    rows = fp_ex_call(b, call, &rows, 1, rows->dtype, fp_expr_shape(rows));
    return fp_ex_move_axis(b, fp_ex_cast(b, rows, x->dtype), last, axis);
}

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
