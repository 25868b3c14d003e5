/* Operators that add, drop, merge or reorder axes. */
#include "ops/onnx/tensor/operands.h"

/* Axes before `axis` become rows, the rest columns. */
static fp_status flatten_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0);
    if (x->rank == FP_NO_RANK)
        return fp_set_out_unknown(c, 0, x->dtype, 2, "Flatten's input has an unknown rank");
    int64_t axis = fp_attr_int(c->node, "axis", 1);
    if (axis < -x->rank || axis > x->rank)
        return FP_REJECT(c, "axis %" PRId64 " does not fit rank %d", axis, x->rank);
    int cut = (int)(axis < 0 ? axis + x->rank : axis);
    fp_dim dims[] = {fp_dim_product(c->dims, x->dims, cut),
                     fp_dim_product(c->dims, x->dims + cut, x->rank - cut)};
    return fp_set_out(c, 0, x->dtype, 2, dims);
}

/* For axes that are known only at run time: each changes the rank by `change`. */
static fp_status set_rank_only(fp_rule *c, int change)
{
    const fp_type *x = fp_in(c, 0);
    int count = fp_in_elements(c, 1).count, rank = x->rank + change * count;
    if (count <= 0 || rank < 0 || rank > FP_MAX_RANK)
        return FP_DECLINE(c, "its axes are not known");
    return fp_set_out_unknown(c, 0, x->dtype, rank, "the axes are chosen at run time");
}

static fp_status find_unit_axes(fp_rule *c, uint32_t *mask)
{
    const fp_type *x = fp_in(c, 0);
    for (int i = 0; i < x->rank; i++) {
        fp_range range = fp_dim_range(x->dims[i]);
        if (fp_dim_is(x->dims[i], 1))
            *mask |= 1U << i;
        else if (range.low <= 1 && range.high >= 1)
            return FP_DECLINE(c, "its rank depends on whether axis %d has size 1", i);
    }
    if (*mask && fp_list_is_given(c, 1, "axes"))
        return FP_DECLINE(c, "runtimes differ on what an empty list of axes means");
    return FP_OK;
}

static fp_status squeeze_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0);
    fp_ints axes = fp_list_ints(c, 1, "axes");
    if (axes.count < 0 && fp_has_in(c, 1))
        return set_rank_only(c, -1);
    uint32_t mask = 0;
    if (axes.count <= 0)
        FP_TRY(find_unit_axes(c, &mask));
    for (int64_t i = 0; i < axes.count; i++) { /* an axis may be named twice */
        int axis;
        FP_TRY(fp_axis(c, axes.at[i], x->rank, &axis));
        mask |= 1U << axis;
    }
    for (int i = 0; i < x->rank; i++)
        if (mask >> i & 1 && fp_dim_is_static(x->dims[i]) && x->dims[i].n != 1)
            return FP_REJECT(c, "axis %d has size %" PRId64 ", not 1", i, x->dims[i].n);
    return fp_set_reduced(c, 0, mask, false);
}

static fp_status unsqueeze_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0);
    fp_ints axes = fp_list_ints(c, 1, "axes");
    if (axes.count < 0)
        return set_rank_only(c, 1);
    if (axes.count > FP_MAX_RANK - x->rank)
        return FP_DECLINE(c, "its rank is above %d", FP_MAX_RANK);
    uint32_t mask;
    FP_TRY(fp_axes(c, axes, x->rank + (int)axes.count, &mask));
    return fp_set_unsqueezed(c, mask);
}

static fp_status transpose_read(fp_rule *c, fp_meaning *m)
{
    int rank = fp_in(c, 0)->rank;
    fp_ints perm = fp_attr_ints(c->node, "perm");
    if (perm.count > 0 && perm.count != rank)
        return FP_REJECT(c, "perm has %" PRId64 " axes, but its input %d", perm.count, rank);
    if (perm.count > 0)
        return fp_axis_list(c, perm, 0, rank, &m->order);
    m->order.rank = rank;
    for (int i = 0; i < rank; i++)
        m->order.dims[i] = rank - 1 - i;
    return FP_OK;
}

static const fp_op rows[] = {
    {"Flatten", 1, .in = {1, 1}, FP_VIEW_OF_INPUT | FP_ANY_RANK, .kind = FP_KIND_RESHAPE,
     .shape = flatten_shape, .lower = fp_lower_as_input},
    {"Squeeze", 1, .in = {1, 2}, FP_VIEW_OF_INPUT, .kind = FP_KIND_RESHAPE, .shape = squeeze_shape,
     .lower = fp_lower_as_input},
    {"Unsqueeze", 1, .in = {1, 2}, FP_VIEW_OF_INPUT, .kind = FP_KIND_RESHAPE,
     .shape = unsqueeze_shape, .lower = fp_lower_as_input},
    {"Transpose", 1, .in = {1, 1}, .kind = FP_KIND_TRANSPOSE, .read = transpose_read,
     .lower = fp_lower_by_kind},
};

FP_FAMILY(fp_tensor_axes, "", rows);
