#include "recipe/region.h"

#include "base/size.h"

fp_box fp_region_inner(const fp_expr *x)
{
    const fp_expr *first = x->operand_count ? x->operands[0] : NULL;
    if (!first)
        return (fp_box){0};
    switch (x->primitive) {
    case FP_REDUCE: {
        fp_box inner = fp_box_whole(first->dims, first->rank);
        for (int axis = 0; axis < inner.rank; axis++)
            if (!(x->reduce.axes >> axis & 1))
                inner.size[axis] = 1;
        return inner;
    }
    case FP_PRODUCT:
        return fp_box_whole(&first->dims[first->rank - 1], 1);
    case FP_CONV:
        return fp_box_whole(&first->dims[2], 1);
    case FP_GATHER:
        return fp_box_whole(&first->dims[x->axis], 1);
    default:
        return (fp_box){0};
    }
}

static void copy_axis(fp_box *to, int to_axis, const fp_box *from, int from_axis)
{
    to->start[to_axis] = from->start[from_axis];
    to->size[to_axis] = from->size[from_axis];
}

static void view_region(const fp_expr *x, const fp_box *box, fp_box *needed)
{
    for (int i = 0; i < needed->rank; i++) {
        needed->start[i] = x->view.start[i];
        needed->size[i] = 1;
    }
    for (int j = 0; j < x->rank; j++) {
        int i = x->view.axis[j];
        if (i < 0)
            continue;
        int64_t step = x->view.step[j], reach = step * (box->size[j] - 1);
        needed->start[i] += step * box->start[j] + fp_min(reach, 0);
        needed->size[i] += reach < 0 ? -reach : reach;
    }
}

bool fp_region_next_group(const fp_expr *reshape, fp_axis_group *group)
{
    const fp_expr *in = reshape->operands[0];
    int i = group->in_begin = group->in_end, j = group->out_begin = group->out_end;
    if (i == in->rank && j == reshape->rank)
        return false;
    int64_t in_count = i < in->rank ? in->dims[i++] : 1;
    int64_t out_count = j < reshape->rank ? reshape->dims[j++] : 1;
    while (in_count != out_count) {
        if (in_count < out_count)
            in_count *= in->dims[i++];
        else
            out_count *= reshape->dims[j++];
    }
    group->in_end = i;
    group->out_end = j;
    return true;
}

int64_t fp_region_position(const fp_box *box, const int64_t *dims, int begin, int end)
{
    int64_t position = 0;
    for (int axis = begin; axis < end; axis++)
        position = position * dims[axis] + box->start[axis];
    return position;
}

/* In each group the box spans a stretch of row-major positions. The operand's box is the smallest
 * that holds the stretch, which makes it one stretch itself. */
static void reshape_region(const fp_expr *x, const fp_box *box, fp_box *needed)
{
    const int64_t *dims = x->operands[0]->dims;
    for (fp_axis_group g = {0}; fp_region_next_group(x, &g);) {
        int64_t first = fp_region_position(box, x->dims, g.out_begin, g.out_end), last = 0;
        for (int j = g.out_begin; j < g.out_end; j++)
            last = last * x->dims[j] + box->start[j] + box->size[j] - 1;
        int64_t stride = fp_count(dims + g.in_begin, g.in_end - g.in_begin);
        for (int i = g.in_begin; i < g.in_end; i++) {
            stride /= dims[i];
            needed->start[i] = first / stride;
            needed->size[i] = last / stride - first / stride + 1;
            if (needed->size[i] > 1)
                break;
            first %= stride;
            last %= stride;
        }
    }
}

static bool concat_region(const fp_expr *x, int operand, const fp_box *box, fp_box *needed)
{
    int axis = x->axis;
    int64_t start = box->start[axis];
    for (int i = 0; i < operand; i++)
        start -= x->operands[i]->dims[axis];
    *needed = *box;
    needed->start[axis] = fp_max(start, 0);
    needed->size[axis] =
        fp_min(start + box->size[axis], x->operands[operand]->dims[axis]) - needed->start[axis];
    return needed->size[axis] > 0;
}

static void conv_region(const fp_expr *x, int operand, const fp_box *box, const fp_box *chunk,
                        fp_box *needed)
{
    copy_axis(needed, 0, box, operand);     /* N of the input, G of the weights */
    copy_axis(needed, 1, box, operand + 1); /* G of the input, M of the weights */
    copy_axis(needed, 2, chunk, 0);
    for (int axis = 3; operand == 0 && axis < x->rank; axis++) {
        int64_t stride = x->conv.strides[axis - 3];
        int64_t reach = (x->operands[1]->dims[axis] - 1) * x->conv.dilations[axis - 3];
        needed->start[axis] = box->start[axis] * stride;
        needed->size[axis] = (box->size[axis] - 1) * stride + reach + 1;
    }
}

bool fp_region_splits(const fp_host_function *call, int axis)
{
    bool needs_whole_lines = call->carry.count && !call->carry.is_kept && axis == call->carry.axis;
    return axis < call->batch_rank && !needs_whole_lines;
}

bool fp_region_of(const fp_expr *x, int operand, const fp_box *box, const fp_box *chunk,
                  fp_box *needed)
{
    const fp_expr *in = x->operands[operand];
    fp_box inner;
    if (!chunk) {
        inner = fp_region_inner(x);
        chunk = &inner;
    }
    bool starts_whole = x->primitive == FP_VIEW || x->primitive == FP_RESHAPE ||
                        x->primitive == FP_CONV || x->primitive == FP_CALL;
    *needed = starts_whole ? fp_box_whole(in->dims, in->rank) : *box;
    switch (x->primitive) {
    case FP_VIEW:
        view_region(x, box, needed);
        break;
    case FP_RESHAPE:
        reshape_region(x, box, needed);
        break;
    case FP_CONCAT:
        return concat_region(x, operand, box, needed);
    case FP_GATHER:
        if (operand == 0)
            copy_axis(needed, x->axis, chunk, 0);
        break;
    case FP_REDUCE:
        for (int axis = 0; axis < x->rank; axis++)
            if (x->reduce.axes >> axis & 1)
                copy_axis(needed, axis, chunk, axis);
        break;
    case FP_PRODUCT:
        copy_axis(needed, x->rank - 1 - operand, chunk, 0);
        break;
    case FP_CONV:
        conv_region(x, operand, box, chunk, needed);
        break;
    case FP_CALL:
        if (x->call->reads_itself >> operand & 1)
            return in->primitive != FP_LEAF;
        for (int axis = 0; axis < x->rank; axis++)
            if (fp_region_splits(x->call, axis) && in->dims[axis] > 1)
                copy_axis(needed, axis, box, axis);
        break;
    default:
        break;
    }
    return fp_box_count(needed) > 0;
}
