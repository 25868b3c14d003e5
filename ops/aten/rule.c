/* Reading ATen calls' arguments, and giving their results. */
#include "ops/aten/rule.h"

#include <string.h>

bool fp_aten_has(const fp_rule *c, const char *name)
{
    return fp_attr_find(c->node, name) != NULL;
}

static fp_ex input(fp_rule *c, int index)
{
    const fp_value *value = fp_node_input(c->node, index);
    return value && value->constant ? value->constant
                                    : fp_ex_refuse(c->b, "an operand is not constant");
}

fp_ex fp_aten_arg(fp_rule *c, const char *name)
{
    const fp_attr *attr = fp_attr_find(c->node, name);
    if (attr && attr->kind == FP_ATTR_INPUTS && attr->count == 1)
        return input(c, (int)attr->integer);
    if (attr && attr->kind == FP_ATTR_INT)
        return fp_ex_integer(c->b, FP_I64, attr->integer);
    if (attr && attr->kind == FP_ATTR_FLOAT)
        return fp_ex_real(c->b, FP_F64, attr->real);
    return fp_ex_refuse(c->b, "its argument '%s' is no tensor or real number", name);
}

fp_ex fp_aten_self(fp_rule *c)
{
    return input(c, 0);
}

int fp_aten_list(fp_rule *c, const char *name, fp_ex **items)
{
    const fp_attr *attr = fp_attr_find(c->node, name);
    int count = attr && attr->kind == FP_ATTR_INPUTS ? attr->count : 0;
    *items = FP_NEW(c->arena, fp_ex, count);
    for (int i = 0; i < count; i++)
        (*items)[i] = fp_in_expr(c, (int)attr->integer + i);
    return count;
}

fp_ex fp_aten_cast(fp_builder *b, fp_ex x, fp_dtype dtype)
{
    if (!x || x->dtype == dtype)
        return x;
    if (fp_dtype_is_float(dtype) && fp_dtype_size(dtype) < fp_dtype_size(FP_F32))
        x = fp_ex_cast(b, x, FP_F32);
    return fp_ex_cast(b, x, dtype);
}

fp_ex fp_aten_as(fp_rule *c, const char *name, fp_dtype dtype)
{
    if (!dtype)
        return fp_ex_refuse(c->b, "its operands have no common dtype");
    return fp_ex_widen(c->b, fp_aten_cast(c->b, fp_aten_arg(c, name), dtype));
}

fp_dtype fp_aten_dtype_out(const fp_rule *c)
{
    return fp_has_out(c, 0) ? fp_out(c, 0)->dtype : FP_NO_DTYPE;
}

fp_shape fp_aten_shape_out(const fp_rule *c, int index)
{
    return fp_has_out(c, index) ? fp_out_shape(c, index) : (fp_shape){0};
}

fp_ex fp_aten_wide(fp_rule *c, const char *name)
{
    return fp_aten_as(c, name, fp_aten_dtype_out(c));
}

fp_ex fp_aten_factor(fp_rule *c, const char *name, double fallback)
{
    fp_ex number = fp_aten_has(c, name) ? fp_aten_arg(c, name) : fp_ex_real(c->b, FP_F64, fallback);
    return fp_ex_cast(c->b, number, fp_dtype_wide(fp_aten_dtype_out(c)));
}

/* A tensor with axes outranks one without, which outranks a Python number. */
static int standing(const fp_rule *c, const char *name, fp_ex x)
{
    return x->rank > 0 ? 2 : fp_attr_find(c->node, name)->kind == FP_ATTR_INPUTS;
}

fp_dtype fp_aten_common_dtype(fp_rule *c, const char *first, const char *second)
{
    fp_ex x = fp_aten_arg(c, first), y = fp_aten_arg(c, second);
    if (!x || !y)
        return FP_NO_DTYPE;
    int x_standing = standing(c, first, x), y_standing = standing(c, second, y);
    /* Python's floats count as the default dtype. */
    fp_dtype a = x_standing == 0 && x->dtype == FP_F64 ? FP_F32 : x->dtype;
    fp_dtype b = y_standing == 0 && y->dtype == FP_F64 ? FP_F32 : y->dtype;
    if (x_standing == y_standing)
        return fp_aten_promote(a, b);
    return x_standing > y_standing ? fp_aten_promote_weakly(a, b) : fp_aten_promote_weakly(b, a);
}

fp_status fp_aten_wrap(fp_rule *c, int64_t dim, int rank, int *axis)
{
    return fp_axis(c, dim, rank > 0 ? rank : 1, axis);
}

static fp_status self_with_axes(fp_rule *c, fp_ex *x)
{
    *x = fp_aten_self(c);
    if (*x && (*x)->rank == 0)
        *x = fp_ex_unsqueeze(c->b, *x, 0);
    return *x ? FP_OK : FP_DECLINE(c, "its first argument is no constant tensor");
}

fp_status fp_aten_along(fp_rule *c, const char *name, int64_t fallback, fp_ex *x, int *axis)
{
    FP_TRY(self_with_axes(c, x));
    return fp_axis(c, fp_attr_int(c->node, name, fallback), (*x)->rank, axis);
}

fp_status fp_aten_over(fp_rule *c, const char *name, fp_ex *x, uint32_t *axes)
{
    FP_TRY(self_with_axes(c, x));
    const fp_attr *attr = fp_attr_find(c->node, name);
    fp_ints dims = attr && attr->kind == FP_ATTR_INT ? (fp_ints){1, &attr->integer}
                                                     : fp_attr_ints(c->node, name);
    *axes = axes_from(0, (*x)->rank);
    return dims.count > 0 ? fp_axes(c, dims, (*x)->rank, axes) : FP_OK;
}

fp_status fp_aten_set(fp_rule *c, int index, fp_ex x)
{
    if (!fp_has_out(c, index))
        return FP_OK;
    return fp_set_expr(c, index, fp_aten_cast(c->b, x, fp_out(c, index)->dtype));
}

fp_status fp_aten_fill(fp_rule *c, fp_ex x)
{
    x = fp_aten_cast(c->b, x, fp_aten_dtype_out(c));
    return fp_aten_set(c, 0, fp_ex_broadcast(c->b, x, fp_aten_shape_out(c, 0)));
}

fp_status fp_aten_lower_same(fp_rule *c)
{
    return fp_aten_set(c, 0, fp_aten_self(c));
}
