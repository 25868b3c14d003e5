/* Slice, whose bounds count from the end if negative and are clamped to the axis. */
#include "ops/onnx/tensor/operands.h"

static bool is_arbitrary(fp_dim bound)
{
    return fp_dim_as_symbol(bound) && fp_dim_range(bound).low < 0;
}

static fp_status read_bounds(fp_rule *c, fp_dim start, fp_dim end, fp_dim step, fp_bounds *bounds)
{
    if (fp_dim_is(step, 0))
        return FP_REJECT(c, "a step is 0");
    bool is_known = fp_dim_is_static(step) && !is_arbitrary(start) && !is_arbitrary(end);
    *bounds = (fp_bounds){start, end, is_known ? step.n : 0};
    /* ONNX clamps such an end to the last element; onnxruntime runs on to the first. */
    if (bounds->step < 0 && (fp_dim_is(end, INT32_MAX) || fp_dim_is(end, INT64_MAX)))
        return FP_DECLINE(c, "runtimes differ on a backward slice that ends at %" PRId64, end.n);
    return FP_OK;
}

static fp_status slice_read(fp_rule *c, fp_meaning *m)
{
    int rank = fp_in(c, 0)->rank;
    fp_elements starts = fp_list_elements(c, 1, "starts"), ends = fp_list_elements(c, 2, "ends");
    fp_elements steps = fp_in_elements(c, 4);
    fp_ints named = fp_list_ints(c, 3, "axes");
    if (starts.count < 0 || ends.count < 0 || (named.count < 0 && fp_has_in(c, 3)) ||
        (steps.count < 0 && fp_has_in(c, 4))) {
        m->axes = (1U << rank) - 1;
        for (int axis = 0; axis < rank; axis++)
            m->bounds[axis] = (fp_bounds){0};
        return FP_OK;
    }
    fp_shape axes;
    FP_TRY(fp_axis_list(c, named, starts.count, rank, &axes));
    if (starts.count != axes.rank || ends.count != axes.rank ||
        (steps.count >= 0 && steps.count != axes.rank))
        return FP_DECLINE(c, "its starts, ends, axes and steps differ in length");
    for (int i = 0; i < axes.rank; i++) {
        fp_dim step = steps.count < 0 ? fp_dim_of(1) : steps.at[i];
        FP_TRY(read_bounds(c, starts.at[i], ends.at[i], step, &m->bounds[axes.dims[i]]));
        m->axes |= 1U << axes.dims[i];
    }
    return FP_OK;
}

#define SLICE .kind = FP_KIND_SLICE, .read = slice_read, .lower = fp_lower_by_kind

static const fp_op rows[] = {
    {"Slice", 1, .in = {1, 1}, SLICE},
    {"Slice", 10, .in = {3, 5}, SLICE},
};

FP_FAMILY(fp_tensor_slice, "", rows);
