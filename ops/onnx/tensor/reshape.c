/* Reshape, whose target may hold 0 (copy the input's size), -1 (whatever is left) and expressions
 * that turn out to be either. */
#include "ops/onnx/tensor/operands.h"

typedef struct {
    fp_rule *c;
    const fp_type *x;
    fp_elements target;
    int open; /* the axis that takes whatever is left, or -1 */
} reshaping;

/* Is `a` zero wherever `factor` is? */
static bool vanishes_with(fp_dims *dims, fp_dim a, fp_dim factor)
{
    if (fp_dim_is_static(a) || fp_dim_is_static(factor))
        return fp_dim_is(a, 0);
    if (fp_dim_same(a, factor))
        return true;
    const fp_symbol *symbol = fp_dim_as_symbol(factor);
    if (symbol && !symbol->why) {
        fp_bindings zero = {&(fp_binding){symbol->name, 0}, 1};
        return fp_dim_is(fp_dim_substitute(dims, a, &zero), 0);
    }
    return fp_dim_same(fp_dim_mul(dims, fp_dim_floor_div(dims, a, factor), factor), a);
}

static bool keeps_count(const reshaping *r)
{
    fp_dims *dims = r->c->dims;
    return r->x->rank != FP_NO_RANK &&
           fp_dim_same(fp_dim_product(dims, r->x->dims, r->x->rank),
                       fp_dim_product(dims, r->target.at, r->target.count));
}

/* When an entry is 0 and the input empty for that reason, copying a size other than 0 makes the
 * node fail, unless another axis of the output may be empty too. */
static bool copy_would_fail(const reshaping *r, int axis)
{
    fp_dims *dims = r->c->dims;
    fp_dim entry = r->target.at[axis];
    if (r->open >= 0 || !vanishes_with(dims, fp_dim_product(dims, r->x->dims, r->x->rank), entry))
        return false;
    for (int i = 0; i < r->target.count; i++) {
        fp_dim other = r->target.at[i];
        if (fp_dim_is(other, 0) && i < r->x->rank)
            other = r->x->dims[i];
        if (i != axis && fp_dim_range(other).low <= 0)
            return false;
    }
    return true;
}

/* The size that an entry stands for, if it is not negative. */
static fp_dim stated_size(const reshaping *r, int axis)
{
    fp_dims *dims = r->c->dims;
    fp_dim entry = r->target.at[axis];
    if (fp_attr_int(r->c->node, "allowzero", 0) || fp_dim_range(entry).low > 0)
        return entry;
    if (r->x->rank == FP_NO_RANK)
        return fp_dim_unknown(dims, "Reshape may copy a size from an input of unknown rank");
    if (axis >= r->x->rank)
        return entry;
    fp_dim copied = r->x->dims[axis];
    if (fp_dim_is(entry, 0))
        return copied;
    if (vanishes_with(dims, copied, entry) || copy_would_fail(r, axis))
        return entry;
    return fp_dim_select(dims, fp_dim_equal(dims, entry, fp_dim_of(0)), copied, entry);
}

/* The input's count over the product of all sizes but `open`'s. Equal factors cancel first, which
 * keeps the expression short. */
static fp_dim remaining_size(const reshaping *r, const fp_dim *sizes, int open)
{
    fp_dims *dims = r->c->dims;
    if (r->x->rank == FP_NO_RANK)
        return fp_dim_unknown(dims, "Reshape's input has an unknown rank");
    fp_dim factors[FP_MAX_RANK], divisor = fp_dim_of(1);
    int count = fp_copy_dims(factors, r->x);
    for (int i = 0; i < r->target.count; i++) {
        if (i == open)
            continue;
        if (fp_dim_is(sizes[i], 0))
            return fp_dim_unknown(dims, "Reshape's -1 stands beside an empty axis");
        int match = 0;
        while (match < count && !fp_dim_same(factors[match], sizes[i]))
            match++;
        if (match < count)
            factors[match] = factors[--count];
        else
            divisor = fp_dim_mul(dims, divisor, sizes[i]);
    }
    return fp_dim_floor_div(dims, fp_dim_product(dims, factors, count), divisor);
}

static bool may_be_open(const reshaping *r, int axis)
{
    fp_dim entry = r->target.at[axis];
    if (r->open >= 0 || fp_dim_range(entry).low >= 0)
        return false;
    for (int i = 0; i < r->x->rank; i++)
        if (fp_dim_same(entry, r->x->dims[i]))
            return false;
    return !keeps_count(r);
}

/* The size for an entry that may be -1. If the others are known, the count decides it. */
static fp_dim doubtful_size(const reshaping *r, const fp_dim *sizes, int axis)
{
    fp_dims *dims = r->c->dims;
    bool decided = true;
    for (int i = 0; i < r->target.count; i++)
        decided &= i == axis || fp_dim_range(sizes[i]).low > 0;
    if (decided)
        return remaining_size(r, sizes, axis);
    fp_dim entry = r->target.at[axis];
    fp_dim unknown = fp_dim_unknown(dims, "Reshape's target is computed at run time");
    if (fp_dim_as_symbol(entry))
        return unknown;
    return fp_dim_select(dims, fp_dim_less(dims, entry, fp_dim_of(0)), unknown, sizes[axis]);
}

static fp_status find_open_axis(reshaping *r)
{
    for (int i = 0; i < r->target.count; i++) {
        fp_dim entry = r->target.at[i];
        if (!fp_dim_is_static(entry) || entry.n >= 0)
            continue;
        if (entry.n < -1)
            return FP_REJECT(r->c, "its target holds %" PRId64, entry.n);
        if (r->open >= 0)
            return FP_REJECT(r->c, "its target holds -1 twice");
        r->open = i;
    }
    return FP_OK;
}

static fp_status check_count(fp_rule *c, const fp_type *x, const fp_dim *sizes, int rank)
{
    if (x->rank == FP_NO_RANK)
        return FP_OK;
    fp_dim before = fp_dim_product(c->dims, x->dims, x->rank);
    fp_dim after = fp_dim_product(c->dims, sizes, rank);
    if (fp_dim_is_static(before) && fp_dim_is_static(after) && before.n != after.n)
        return FP_REJECT(c, "%s has %" PRId64 " elements, which do not fit its target",
                         fp_type_text(c->arena, x), before.n);
    return FP_OK;
}

static fp_status reshape_shape(fp_rule *c)
{
    reshaping r = {c, fp_in(c, 0), .open = -1};
    FP_TRY(fp_in_sizes(c, 1, &r.target));
    FP_TRY(find_open_axis(&r));
    fp_dim sizes[FP_MAX_RANK];
    for (int i = 0; i < r.target.count; i++)
        sizes[i] = i == r.open ? fp_dim_of(1) : stated_size(&r, i);
    for (int i = 0; i < r.target.count; i++)
        if (may_be_open(&r, i))
            sizes[i] = doubtful_size(&r, sizes, i);
    if (r.open >= 0)
        sizes[r.open] = remaining_size(&r, sizes, r.open);
    FP_TRY(check_count(c, r.x, sizes, r.target.count));
    return fp_set_out(c, 0, r.x->dtype, r.target.count, sizes);
}

static const fp_op rows[] = {
    {"Reshape", 5, .in = {2, 2}, FP_VIEW_OF_INPUT | FP_ANY_RANK, .kind = FP_KIND_RESHAPE,
     .shape = reshape_shape, .lower = fp_lower_as_input},
};

FP_FAMILY(fp_tensor_reshape, "", rows);
