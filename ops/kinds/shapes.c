#include "ops/kinds/shapes.h"

fp_status fp_set_out_resized(fp_rule *c, int index, fp_dtype dtype, int axis, fp_dim size)
{
    fp_dim dims[FP_MAX_RANK];
    int rank = fp_copy_dims(dims, fp_in(c, 0));
    dims[axis] = size;
    return fp_set_out(c, index, dtype, rank, dims);
}

fp_status fp_set_spliced(fp_rule *c, int head, const fp_dim *middle, int count, int tail)
{
    const fp_type *x = fp_in(c, 0);
    if (head + count + x->rank - tail > FP_MAX_RANK)
        return FP_DECLINE(c, "its rank is above %d", FP_MAX_RANK);
    fp_dim dims[FP_MAX_RANK];
    int rank = 0;
    for (int i = 0; i < head; i++)
        dims[rank++] = x->dims[i];
    for (int i = 0; i < count; i++)
        dims[rank++] = middle[i];
    for (int i = tail; i < x->rank; i++)
        dims[rank++] = x->dims[i];
    return fp_set_out(c, 0, fp_out_dtype(c, 0), rank, dims);
}

fp_status fp_set_reduced(fp_rule *c, int index, uint32_t axes, bool keeps_axes)
{
    const fp_type *x = fp_in(c, 0);
    fp_dim dims[FP_MAX_RANK];
    int rank = 0;
    for (int i = 0; i < x->rank; i++) {
        if (!(axes >> i & 1))
            dims[rank++] = x->dims[i];
        else if (keeps_axes)
            dims[rank++] = fp_dim_of(1);
    }
    return fp_set_out(c, index, fp_out_dtype(c, index), rank, dims);
}

fp_status fp_set_unsqueezed(fp_rule *c, uint32_t axes)
{
    const fp_type *x = fp_in(c, 0);
    int rank = x->rank + __builtin_popcount(axes);
    if (rank > FP_MAX_RANK)
        return FP_DECLINE(c, "its rank is above %d", FP_MAX_RANK);
    fp_dim dims[FP_MAX_RANK];
    for (int i = 0, from = 0; i < rank; i++)
        dims[i] = axes >> i & 1 ? fp_dim_of(1) : x->dims[from++];
    return fp_set_out(c, 0, x->dtype, rank, dims);
}

fp_status fp_set_product(fp_rule *c, const fp_type *x, const fp_type *y)
{
    if (x->rank == 0 || y->rank == 0)
        return FP_REJECT(c, "a scalar has no matrix product");
    fp_dim inner, dims[FP_MAX_RANK];
    int rank = 0;
    FP_TRY(fp_unify(c, x->dims[x->rank - 1], y->dims[y->rank == 1 ? 0 : y->rank - 2], &inner));
    FP_TRY(fp_broadcast(c, dims, &rank, x->dims, (int)fp_max(x->rank - 2, 0)));
    FP_TRY(fp_broadcast(c, dims, &rank, y->dims, (int)fp_max(y->rank - 2, 0)));
    if (x->rank > 1)
        dims[rank++] = x->dims[x->rank - 2];
    if (y->rank > 1)
        dims[rank++] = y->dims[y->rank - 1];
    return fp_set_out(c, 0, fp_out_dtype(c, 0), rank, dims);
}

/* A bound, counted from the start of an axis. "As far as it goes" becomes just off its ends, so
 * that INT64_MAX and INT64_MIN never enter the arithmetic. */
static fp_dim place(fp_dims *dims, fp_dim bound, fp_dim size)
{
    fp_range range = fp_dim_range(bound);
    if (range.low >= FP_DIM_LIMIT)
        return size;
    if (range.high < -FP_DIM_LIMIT)
        return fp_dim_of(-1);
    if (range.low >= 0 || fp_dim_same(bound, size))
        return bound;
    return fp_dim_select(dims, fp_dim_less(dims, bound, fp_dim_of(0)),
                         fp_dim_add(dims, bound, size), bound);
}

static fp_dim not_below(fp_dims *dims, fp_dim a, int64_t least)
{
    return fp_dim_max(dims, a, fp_dim_of(least));
}

/* How far a forward slice reaches. The usual cases avoid nested clamps. */
static fp_dim forward_extent(fp_dims *dims, fp_dim start, fp_dim end, fp_dim size)
{
    if (fp_dim_is(start, 0) && fp_dim_same(end, size))
        return size;
    return not_below(dims, fp_dim_sub(dims, fp_dim_min(dims, end, size), start), 0);
}

fp_kept_rows fp_rows_kept_by(fp_dims *dims, fp_bounds bounds, fp_dim size)
{
    int64_t step = bounds.step;
    if (step == 0) {
        fp_dim count = fp_dim_at_most(dims, "Slice's bounds are computed at run time", size);
        return (fp_kept_rows){count, count, 1};
    }
    fp_dim first = not_below(dims, place(dims, bounds.start, size), 0), extent;
    fp_dim end = place(dims, bounds.end, size);
    if (step > 0) {
        extent = forward_extent(dims, first, end, size);
    } else {
        first = fp_dim_min(dims, first, fp_dim_sub(dims, size, fp_dim_of(1)));
        extent = not_below(dims, fp_dim_sub(dims, first, not_below(dims, end, -1)), 0);
    }
    step = fp_max(fp_min(step, FP_DIM_LIMIT), -FP_DIM_LIMIT);
    return (fp_kept_rows){first, fp_dim_ceil_div(dims, extent, fp_dim_of(step < 0 ? -step : step)),
                          step};
}

/* The count is floor((in + offset) / stride), which keeps expressions short. */
fp_status fp_count_windows(fp_rule *c, const fp_slide *slide, bool rounds_up, fp_dim in,
                           fp_dim *count)
{
    int64_t slack = slide->before + slide->after - fp_slide_span(slide);
    int64_t offset = slack + slide->stride;
    if (fp_dim_is_static(in) && in.n < -slack)
        return FP_DECLINE(c, "its window is larger than its padded input");
    if (rounds_up)
        offset = fp_min(offset, slide->before) + slide->stride - 1;
    *count = fp_dim_floor_div(c->dims, fp_dim_add(c->dims, in, fp_dim_of(offset)),
                              fp_dim_of(slide->stride));
    return FP_OK;
}

fp_dim fp_spread_length(fp_dims *dims, const fp_slide *slide, fp_dim in)
{
    return fp_dim_add(dims, fp_dim_mul(dims, in, fp_dim_of(slide->stride)),
                      fp_dim_of(fp_slide_span(slide) - slide->stride));
}

static fp_type swapped_if(bool swaps, const fp_type *x, fp_dim *dims)
{
    int rank = fp_copy_dims(dims, x);
    if (swaps && rank >= 2) {
        dims[rank - 1] = x->dims[rank - 2];
        dims[rank - 2] = x->dims[rank - 1];
    }
    return (fp_type){.rank = rank, .dims = dims};
}

static fp_status set_multiplied(fp_rule *c, const fp_meaning *m)
{
    fp_dim x_dims[FP_MAX_RANK], y_dims[FP_MAX_RANK];
    fp_type x = swapped_if(m->product.transposes_x, &m->x->type, x_dims);
    fp_type y = swapped_if(m->product.transposes_weight, &m->weight->type, y_dims);
    return fp_set_product(c, &x, &y);
}

static fp_status set_joined(fp_rule *c, int axis)
{
    fp_dim dims[FP_MAX_RANK];
    int rank = fp_copy_dims(dims, fp_in(c, 0));
    for (int i = 1; i < c->node->input_count; i++) {
        const fp_type *part = fp_in(c, i);
        if (!part)
            return FP_DECLINE(c, "input %d is omitted", i);
        if (part->rank != rank)
            return FP_REJECT(c, "input %d has rank %d, but the first has %d", i, part->rank, rank);
        for (int k = 0; k < rank; k++) {
            if (k == axis)
                dims[k] = fp_dim_add(c->dims, dims[k], part->dims[k]);
            else
                FP_TRY(fp_unify(c, dims[k], part->dims[k], &dims[k]));
        }
    }
    return fp_set_out(c, 0, fp_out_dtype(c, 0), rank, dims);
}

/* The size of one axis of the result, for the kinds that keep the rank. */
static fp_dim moved_size(fp_dims *d, const fp_meaning *m, int axis)
{
    const fp_dim *in = m->x->type.dims;
    if (m->kind == FP_KIND_TRANSPOSE)
        return in[m->order.dims[axis]];
    if (!(m->axes >> axis & 1))
        return in[axis];
    if (m->kind == FP_KIND_SLICE)
        return fp_rows_kept_by(d, m->bounds[axis], in[axis]).count;
    return fp_dim_add(d, in[axis], fp_dim_add(d, m->padding[axis].before, m->padding[axis].after));
}

static fp_status set_moved(fp_rule *c, const fp_meaning *m)
{
    fp_dim dims[FP_MAX_RANK];
    for (int axis = 0; axis < m->x->type.rank; axis++)
        dims[axis] = moved_size(c->dims, m, axis);
    return fp_set_out(c, 0, m->x->type.dtype, m->x->type.rank, dims);
}

static fp_status set_each_reduced(fp_rule *c, const fp_meaning *m)
{
    for (int i = 0; i < c->node->output_count; i++)
        FP_TRY(fp_set_reduced(c, i, m->axes, m->keeps_axes));
    return FP_OK;
}

static fp_status set_attended(fp_rule *c, const fp_meaning *m)
{
    const fp_type *values = &m->attention.value->type;
    return fp_set_out_resized(c, 0, m->x->type.dtype, m->x->type.rank - 1,
                              values->dims[values->rank - 1]);
}

fp_status fp_shape_by_kind(fp_rule *c)
{
    fp_op_kind kind = c->node->op->kind;
    if (kind == FP_KIND_CAST || kind == FP_KIND_IDENTITY || kind == FP_KIND_SCATTER ||
        kind == FP_KIND_NORM || kind == FP_KIND_BATCH_NORM || kind == FP_KIND_SOFTMAX ||
        kind == FP_KIND_SCAN)
        return fp_has_in(c, 0) ? fp_shape_converted(c) : FP_DECLINE(c, "it has no operand");
    if (fp_kind_is_elementwise(kind))
        return fp_shape_broadcast(c);
    fp_meaning m;
    FP_TRY(fp_read_meaning(c, &m));
    switch (kind) {
    case FP_KIND_TRANSPOSE:
    case FP_KIND_SLICE:
    case FP_KIND_PAD:
        return set_moved(c, &m);
    case FP_KIND_SELECT:
        return fp_set_reduced(c, 0, m.axes, false);
    case FP_KIND_CONCAT:
        return set_joined(c, fp_first_axis(m.axes));
    case FP_KIND_GATHER:
        return fp_set_spliced(c, fp_first_axis(m.axes), m.indices->type.dims, m.indices->type.rank,
                              fp_first_axis(m.axes) + 1);
    case FP_KIND_PRODUCT:
        return set_multiplied(c, &m);
    case FP_KIND_REDUCE:
        return set_each_reduced(c, &m);
    case FP_KIND_ATTENTION:
        return set_attended(c, &m);
    default:
        return FP_DECLINE(c, "no rule gives its shape");
    }
}
