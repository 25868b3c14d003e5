/* Slice, whose bounds count from the end if negative and are clamped to the axis. */
#include "ops/onnx/tensor/operands.h"

typedef struct {
    fp_dim start, count;
    int64_t step;
} span;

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

static span clamp_span(fp_dims *dims, fp_dim start, fp_dim end, int64_t step, fp_dim size)
{
    fp_dim first = not_below(dims, place(dims, start, size), 0), extent;
    end = place(dims, end, size);
    if (step > 0) {
        extent = forward_extent(dims, first, end, size);
    } else {
        first = fp_dim_min(dims, first, fp_dim_sub(dims, size, fp_dim_of(1)));
        extent = not_below(dims, fp_dim_sub(dims, first, not_below(dims, end, -1)), 0);
    }
    step = fp_max(fp_min(step, FP_DIM_LIMIT), -FP_DIM_LIMIT);
    return (span){first, fp_dim_ceil_div(dims, extent, fp_dim_of(step < 0 ? -step : step)), step};
}

static bool is_arbitrary(fp_dim bound)
{
    return fp_dim_as_symbol(bound) && fp_dim_range(bound).low < 0;
}

static span unknown_span(fp_rule *c, fp_dim size)
{
    fp_dim count = fp_dim_at_most(c->dims, "Slice's bounds are computed at run time", size);
    return (span){count, count, 1};
}

static fp_status read_span(fp_rule *c, fp_dim start, fp_dim end, fp_dim step, fp_dim size,
                           span *result)
{
    if (fp_dim_is(step, 0))
        return FP_REJECT(c, "a step is 0");
    if (!fp_dim_is_static(step) || is_arbitrary(start) || is_arbitrary(end)) {
        *result = unknown_span(c, size);
        return FP_OK;
    }
    /* ONNX clamps such an end to the last element; onnxruntime runs on to the first. */
    if (step.n < 0 && (fp_dim_is(end, INT32_MAX) || fp_dim_is(end, INT64_MAX)))
        return FP_DECLINE(c, "runtimes differ on a backward slice that ends at %" PRId64, end.n);
    *result = clamp_span(c->dims, start, end, step.n, size);
    return FP_OK;
}

/* One span for each axis of the input. */
static fp_status read_spans(fp_rule *c, span *spans)
{
    const fp_type *x = fp_in(c, 0);
    fp_elements starts = fp_list_elements(c, 1, "starts"), ends = fp_list_elements(c, 2, "ends");
    fp_elements steps = fp_in_elements(c, 4);
    fp_ints named = fp_list_ints(c, 3, "axes");
    bool known = starts.count >= 0 && ends.count >= 0 && (named.count >= 0 || !fp_has_in(c, 3)) &&
                 (steps.count >= 0 || !fp_has_in(c, 4));
    for (int i = 0; i < x->rank; i++)
        spans[i] = known ? (span){fp_dim_of(0), x->dims[i], 1} : unknown_span(c, x->dims[i]);
    if (!known)
        return FP_OK;
    fp_shape axes;
    FP_TRY(fp_axis_list(c, named, starts.count, x->rank, &axes));
    if (starts.count != axes.rank || ends.count != axes.rank ||
        (steps.count >= 0 && steps.count != axes.rank))
        return FP_DECLINE(c, "its starts, ends, axes and steps differ in length");
    for (int i = 0; i < axes.rank; i++) {
        int64_t axis = axes.dims[i];
        fp_dim step = steps.count < 0 ? fp_dim_of(1) : steps.at[i];
        FP_TRY(read_span(c, starts.at[i], ends.at[i], step, x->dims[axis], &spans[axis]));
    }
    return FP_OK;
}

static fp_status slice_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0);
    span spans[FP_MAX_RANK];
    FP_TRY(read_spans(c, spans));
    fp_dim dims[FP_MAX_RANK];
    for (int i = 0; i < x->rank; i++)
        dims[i] = spans[i].count;
    return fp_set_out(c, 0, x->dtype, x->rank, dims);
}

static fp_status slice_lower(fp_rule *c)
{
    span spans[FP_MAX_RANK];
    FP_TRY(read_spans(c, spans));
    fp_ex x = fp_in_expr(c, 0);
    for (int i = 0; i < fp_in(c, 0)->rank; i++) {
        span s = spans[i];
        if (!fp_dim_is_static(s.start) || !fp_dim_is_static(s.count))
            return FP_DECLINE(c, "its bounds are not constant");
        if (x && (s.count.n != x->dims[i] || s.step < 0))
            x = fp_ex_slice(c->b, x, i, s.count.n ? s.start.n : 0, s.count.n,
                            s.count.n > 1 ? s.step : 1);
    }
    return fp_set_expr(c, 0, x);
}

static const fp_op rows[] = {
    {"Slice", 1, .in = {1, 1}, .kind = FP_KIND_SLICE, .shape = slice_shape, .lower = slice_lower},
    {"Slice", 10, .in = {3, 5}, .kind = FP_KIND_SLICE, .shape = slice_shape, .lower = slice_lower},
};

FP_FAMILY(fp_tensor_slice, "", rows);
