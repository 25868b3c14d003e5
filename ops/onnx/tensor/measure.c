/* Shape and Size, where shape arithmetic starts. They need their input's type, not its elements. */
#include "ops/rule.h"

static int clamped_axis(const fp_rule *c, const char *name, int fallback)
{
    int rank = fp_in(c, 0)->rank;
    int64_t axis = fp_attr_int(c->node, name, fallback);
    return (int)(axis < 0 ? fp_max(axis + rank, 0) : fp_min(axis, rank));
}

static fp_status shape_shape(fp_rule *c)
{
    int rank = fp_in(c, 0)->rank;
    if (rank == FP_NO_RANK)
        return fp_set_out_unknown(c, 0, FP_I64, 1, "Shape's input has an unknown rank");
    fp_dim count = fp_dim_of(fp_max(clamped_axis(c, "end", rank) - clamped_axis(c, "start", 0), 0));
    return fp_set_out(c, 0, FP_I64, 1, &count);
}

static fp_status need_known_rank(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0);
    if (x->rank == FP_NO_RANK || x->kind == FP_SEQUENCE)
        return FP_DECLINE(c, "its input has an unknown rank");
    return FP_OK;
}

static fp_status shape_lower(fp_rule *c)
{
    FP_TRY(need_known_rank(c));
    const fp_dim *first = fp_in(c, 0)->dims + clamped_axis(c, "start", 0);
    return fp_set_expr(c, 0, fp_ex_symbolic(c->b, FP_I64, fp_out_shape(c, 0), first));
}

static fp_status size_lower(fp_rule *c)
{
    FP_TRY(need_known_rank(c));
    const fp_type *x = fp_in(c, 0);
    fp_dim count = fp_dim_product(c->dims, x->dims, x->rank);
    return fp_set_expr(c, 0, fp_ex_symbolic(c->b, FP_I64, fp_out_shape(c, 0), &count));
}

static const fp_op rows[] = {
    {"Shape", 1, .in = {1, 1}, FP_LOWERS_EARLY | FP_ANY_RANK, .kind = FP_KIND_MEASURE,
     .shape = shape_shape, .dtype = fp_dtype_int64, .lower = shape_lower},
    {"Size", 1, .in = {1, 1}, FP_LOWERS_EARLY | FP_ANY_RANK, .kind = FP_KIND_MEASURE,
     .shape = fp_shape_scalar, .dtype = fp_dtype_int64, .lower = size_lower},
};

FP_FAMILY(fp_tensor_measure, "", rows);
