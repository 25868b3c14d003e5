#include "recipe/expr.h"

fp_shape fp_expr_shape(const fp_expr *expr)
{
    fp_shape shape = {expr->rank};
    for (int axis = 0; axis < expr->rank; axis++)
        shape.dims[axis] = expr->dims[axis];
    return shape;
}

int64_t fp_expr_count(const fp_expr *expr)
{
    return fp_count(expr->dims, expr->rank);
}

int64_t fp_expr_bytes(const fp_expr *expr)
{
    return fp_dtype_bytes(expr->dtype, fp_expr_count(expr));
}

const void *fp_expr_memory(const fp_expr *expr)
{
    return expr && expr->primitive == FP_LEAF && !expr->bytes.source ? expr->bytes.memory : NULL;
}
