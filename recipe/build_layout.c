/* Recipes that move elements without changing them. */
#include "recipe/make.h"

#include <inttypes.h>
#include <string.h>

#include "base/size.h"

/* A view being described; see fp_view_rule. */
typedef struct {
    fp_dtype dtype;
    fp_shape shape;
    int64_t start[FP_MAX_RANK], step[FP_MAX_RANK];
    int8_t axis[FP_MAX_RANK];
} view;

static view whole(fp_ex x)
{
    view v = {x->dtype, fp_expr_shape(x)};
    for (int j = 0; j < x->rank; j++) {
        v.axis[j] = (int8_t)j;
        v.step[j] = 1;
    }
    return v;
}

/* Restates a view of the view `x` as one of x's operand. */
static view compose(const view *outer, fp_ex x)
{
    view v = {outer->dtype, outer->shape};
    memcpy(v.start, x->view.start, (size_t)x->operands[0]->rank * sizeof *v.start);
    for (int k = 0; k < x->rank; k++)
        if (x->view.axis[k] >= 0)
            v.start[x->view.axis[k]] += x->view.step[k] * outer->start[k];
    for (int j = 0; j < v.shape.rank; j++) {
        int k = outer->axis[j];
        v.axis[j] = (int8_t)(k < 0 ? -1 : x->view.axis[k]);
        v.step[j] = k < 0 ? 0 : outer->step[j] * x->view.step[k];
    }
    return v;
}

static bool is_identity(const view *v, fp_ex x)
{
    if (v->dtype != x->dtype || v->shape.rank != x->rank)
        return false;
    for (int j = 0; j < x->rank; j++)
        if (v->shape.dims[j] != x->dims[j] || v->start[j] != 0 ||
            (x->dims[j] != 1 && (v->axis[j] != j || v->step[j] != 1)))
            return false;
    return true;
}

static fp_ex make_view(fp_builder *b, fp_ex x, view v)
{
    for (int j = 0; j < v.shape.rank; j++)
        if (v.shape.dims[j] <= 1 || v.step[j] == 0) {
            v.axis[j] = -1;
            v.step[j] = 0;
        }
    if (x->primitive == FP_VIEW && fp_count(v.shape.dims, v.shape.rank) > 0) {
        v = compose(&v, x);
        x = x->operands[0];
    }
    if (is_identity(&v, x))
        return x;
    fp_view_rule rule = {FP_COPY(b->arena, v.start, x->rank),
                         FP_COPY(b->arena, v.step, v.shape.rank),
                         FP_COPY(b->arena, v.axis, v.shape.rank)};
    return fp_ex_make(b, (fp_expr){FP_VIEW, v.dtype, .view = rule}, &v.shape, &x, 1);
}

/* Is `x` there, with such an axis? `extra` admits places past the last. */
static bool has_axis(fp_builder *b, fp_ex x, int axis, int extra)
{
    if (x && (axis < 0 || axis >= x->rank + extra))
        return fp_ex_refuse(b, "axis %d does not fit rank %d", axis, x->rank);
    return x;
}

static bool has_room(fp_builder *b, int rank)
{
    return rank <= FP_MAX_RANK || fp_ex_refuse(b, "it needs more than %d dimensions", FP_MAX_RANK);
}

/* Describes `shape` as a view of `x`, if they differ only in axes of size 1. */
static bool differs_in_ones(fp_ex x, const fp_shape *shape, view *v)
{
    *v = (view){x->dtype, *shape};
    int i = 0;
    for (int j = 0; j < shape->rank; j++) {
        if (shape->dims[j] == 1)
            continue;
        while (i < x->rank && x->dims[i] == 1)
            i++;
        if (i == x->rank || x->dims[i] != shape->dims[j])
            return false;
        v->axis[j] = (int8_t)i++;
        v->step[j] = 1;
    }
    return true;
}

static bool is_uniform(fp_ex x)
{
    for (int j = 0; j < x->rank && x->primitive == FP_VIEW; j++)
        if (x->view.axis[j] >= 0)
            return false;
    return x->primitive == FP_VIEW;
}

/* Can a reshape sink down to the leaves, where it costs nothing and leaves tiles free in shape? */
static bool absorbs_reshape(fp_ex x)
{
    if (x->primitive == FP_LEAF || x->primitive == FP_SYMBOLIC || is_uniform(x))
        return true;
    if (x->primitive != FP_CAST && x->primitive != FP_MAP && x->primitive != FP_SELECT)
        return false;
    for (int i = 0; i < x->operand_count; i++)
        if (!absorbs_reshape(x->operands[i]))
            return false;
    return true;
}

static fp_ex sink_reshape(fp_builder *b, fp_ex x, const fp_shape *shape)
{
    if (x->primitive == FP_VIEW)
        return make_view(b, x, (view){x->dtype, *shape});
    fp_ex operands[FP_LOOP_ARRAYS];
    for (int i = 0; i < x->operand_count; i++)
        operands[i] = sink_reshape(b, x->operands[i], shape);
    return fp_ex_make(&(fp_builder){b->arena, x->node}, *x, shape, operands, x->operand_count);
}

fp_ex fp_ex_reshape(fp_builder *b, fp_ex x, fp_shape shape)
{
    if (!x || !has_room(b, shape.rank))
        return NULL;
    if (fp_count(shape.dims, shape.rank) != fp_expr_count(x))
        return fp_ex_refuse(b, "%" PRId64 " elements do not fill the new shape", fp_expr_count(x));
    if (shape.rank == x->rank &&
        memcmp(shape.dims, x->dims, (size_t)x->rank * sizeof *x->dims) == 0)
        return x;
    if (x->primitive == FP_RESHAPE)
        return fp_ex_reshape(b, x->operands[0], shape);
    view v;
    if (x->primitive != FP_LEAF && differs_in_ones(x, &shape, &v))
        return make_view(b, x, v);
    if (absorbs_reshape(x))
        return sink_reshape(b, x, &shape);
    return fp_ex_make(b, (fp_expr){FP_RESHAPE, x->dtype}, &shape, &x, 1);
}

fp_ex fp_ex_unsqueeze(fp_builder *b, fp_ex x, int axis)
{
    if (!has_axis(b, x, axis, 1) || !has_room(b, x->rank + 1))
        return NULL;
    fp_shape shape = {x->rank + 1};
    for (int j = 0; j < shape.rank; j++)
        shape.dims[j] = j == axis ? 1 : x->dims[j - (j > axis)];
    return fp_ex_reshape(b, x, shape);
}

fp_ex fp_ex_squeeze(fp_builder *b, fp_ex x, int axis)
{
    if (!has_axis(b, x, axis, 0))
        return NULL;
    fp_shape shape = {x->rank - 1};
    for (int j = 0; j < shape.rank; j++)
        shape.dims[j] = x->dims[j + (j >= axis)];
    return fp_ex_reshape(b, x, shape);
}

fp_ex fp_ex_transpose(fp_builder *b, fp_ex x, fp_shape order)
{
    if (!x)
        return NULL;
    view v = whole(x);
    uint32_t seen = 0;
    for (int j = 0; j < x->rank && order.rank == x->rank; j++) {
        int64_t from = order.dims[j];
        if (from < 0 || from >= x->rank)
            break;
        seen |= 1u << from;
        v.axis[j] = (int8_t)from;
        v.shape.dims[j] = x->dims[from];
    }
    if (seen != (1u << x->rank) - 1)
        return fp_ex_refuse(b, "the order of axes is not a permutation of %d", x->rank);
    return make_view(b, x, v);
}

fp_ex fp_ex_move_axis(fp_builder *b, fp_ex x, int from, int to)
{
    if (!has_axis(b, x, from, 0) || !has_axis(b, x, to, 0))
        return NULL;
    fp_shape order = {x->rank};
    for (int j = 0; j < x->rank; j++) {
        int other = j - (j > to);
        order.dims[j] = j == to ? from : other + (other >= from);
    }
    return fp_ex_transpose(b, x, order);
}

bool fp_shape_join(fp_shape *shape, const int64_t *other, int other_rank)
{
    fp_shape joined = {(int)fp_max(shape->rank, other_rank)};
    for (int back = 1; back <= joined.rank; back++) {
        int64_t p = back <= shape->rank ? shape->dims[shape->rank - back] : 1;
        int64_t q = back <= other_rank ? other[other_rank - back] : 1;
        if (p != q && p != 1 && q != 1)
            return false;
        joined.dims[joined.rank - back] = p == 1 ? q : p;
    }
    *shape = joined;
    return true;
}

fp_ex fp_ex_broadcast(fp_builder *b, fp_ex x, fp_shape shape)
{
    if (!x || !has_room(b, shape.rank))
        return NULL;
    view v = {x->dtype, shape};
    for (int i = 0; i < x->rank; i++) {
        int j = i + shape.rank - x->rank;
        if (j < 0 || (x->dims[i] != 1 && x->dims[i] != shape.dims[j]))
            return fp_ex_refuse(b, "the shapes do not broadcast");
        v.axis[j] = (int8_t)i;
        v.step[j] = x->dims[i] != 1;
    }
    return make_view(b, x, v);
}

/* Do `start` and `start + span` both lie on the axis? */
static bool stays_inside(fp_builder *b, fp_ex x, int axis, int64_t start, int64_t span)
{
    int64_t end = fp_add_sat(start, span);
    return (fp_min(start, end) >= 0 && fp_max(start, end) < x->dims[axis]) ||
           fp_ex_refuse(b, "it reaches outside axis %d, of size %" PRId64, axis, x->dims[axis]);
}

fp_ex fp_ex_slice(fp_builder *b, fp_ex x, int axis, int64_t start, int64_t count, int64_t step)
{
    if (!has_axis(b, x, axis, 0) ||
        (count > 0 && !stays_inside(b, x, axis, start, fp_mul_sat(count - 1, step))))
        return NULL;
    view v = whole(x);
    v.shape.dims[axis] = count;
    v.start[axis] = start;
    v.step[axis] = step;
    return make_view(b, x, v);
}

fp_ex fp_ex_windows(fp_builder *b, fp_ex x, int axis, int64_t count, int64_t stride, int64_t size,
                    int64_t dilation)
{
    if (!has_axis(b, x, axis, 0) || !has_room(b, x->rank + 1))
        return NULL;
    if (stride < 0 || dilation < 0)
        return fp_ex_refuse(b, "a stride or dilation is negative");
    if (count > 0 && size > 0 &&
        !stays_inside(b, x, axis, 0,
                      fp_add_sat(fp_mul_sat(count - 1, stride), fp_mul_sat(size - 1, dilation))))
        return NULL;
    view v = whole(x);
    int last = v.shape.rank++;
    v.shape.dims[axis] = count;
    v.step[axis] = stride;
    v.shape.dims[last] = size;
    v.axis[last] = (int8_t)axis;
    v.step[last] = dilation;
    return make_view(b, x, v);
}

fp_ex fp_ex_bitcast(fp_builder *b, fp_ex x, fp_dtype dtype)
{
    if (!x)
        return NULL;
    if (fp_dtype_size(dtype) != fp_dtype_size(x->dtype))
        return fp_ex_refuse(b, "%s and %s differ in size", fp_dtype_name(x->dtype),
                            fp_dtype_name(dtype));
    if (x->primitive == FP_LEAF)
        return fp_ex_leaf(b, dtype, fp_expr_shape(x), x->bytes);
    view v = whole(x);
    v.dtype = dtype;
    return make_view(b, x, v);
}

static fp_ex join(fp_builder *b, const fp_ex *parts, int count, int axis)
{
    fp_shape shape = fp_expr_shape(parts[0]);
    for (int i = 1; i < count; i++)
        shape.dims[axis] = fp_add_sat(shape.dims[axis], parts[i]->dims[axis]);
    return fp_ex_make(b, (fp_expr){FP_CONCAT, parts[0]->dtype, .axis = axis}, &shape, parts, count);
}

/* How many parts `x` brings to a concatenation along `axis`. */
static int width(fp_ex x, int axis)
{
    return x->primitive == FP_CONCAT && x->axis == axis ? x->operand_count : 1;
}

/* Makes one part of the two neighbours that are shortest together. So however parts are appended,
 * each is nested, and spilled, only a logarithmic number of times. */
static bool join_shortest(fp_builder *b, fp_ex *parts, int count, int axis)
{
    int best = 0;
    for (int i = 1; i + 1 < count; i++)
        if (parts[i]->dims[axis] + parts[i + 1]->dims[axis] <
            parts[best]->dims[axis] + parts[best + 1]->dims[axis])
            best = i;
    bool stays_flat = width(parts[best], axis) + width(parts[best + 1], axis) <= FP_MAX_OPERANDS;
    parts[best] = (stays_flat ? fp_ex_concat : join)(b, parts + best, 2, axis);
    memmove(parts + best + 1, parts + best + 2, (size_t)(count - best - 2) * sizeof(fp_ex));
    return parts[best];
}

fp_ex fp_ex_concat(fp_builder *b, const fp_ex *parts, int count, int axis)
{
    if (count < 1 || !has_axis(b, parts[0], axis, 0))
        return count < 1 ? fp_ex_refuse(b, "there is nothing to join") : NULL;
    fp_shape shape = fp_expr_shape(parts[0]);
    fp_ex operands[FP_MAX_OPERANDS + 2]; /* with room for a part at each end of a full list */
    int used = 0, group = (int)fp_ceil_div(count, FP_MAX_OPERANDS);
    for (int i = 0; i < count; i += group) {
        fp_ex part =
            group == 1 ? parts[i] : fp_ex_concat(b, parts + i, (int)fp_min(group, count - i), axis);
        if (!part)
            return NULL;
        bool agrees = part->dtype == parts[0]->dtype && part->rank == shape.rank;
        for (int j = 0; agrees && j < shape.rank; j++)
            agrees = j == axis || part->dims[j] == shape.dims[j];
        if (!agrees)
            return fp_ex_refuse(b, "the parts to join differ in type or shape");
        /* Appending one part after another would nest as deep, with a copy at each level. */
        if (width(part, axis) > 1 &&
            used + width(part, axis) + (count - i - 1) <= (int)FP_COUNT(operands))
            for (int j = 0; j < part->operand_count; j++)
                operands[used++] = part->operands[j];
        else if (part->dims[axis] > 0)
            operands[used++] = part;
    }
    for (; used > FP_MAX_OPERANDS; used--)
        if (!join_shortest(b, operands, used, axis))
            return NULL;
    if (used <= 1)
        return used == 1 ? operands[0] : parts[0];
    return join(b, operands, used, axis);
}

fp_ex fp_ex_pad(fp_builder *b, fp_ex x, int axis, int64_t before, int64_t after, fp_ex fill)
{
    if (!has_axis(b, x, axis, 0))
        return NULL;
    static const int64_t zero[2];
    fill = fill ? fp_ex_reshape(b, fill, (fp_shape){0})
                : fp_ex_leaf(b, x->dtype, (fp_shape){0}, (fp_bytes){.memory = zero});
    int64_t total = fp_add_sat(fp_add_sat(x->dims[axis], before), after);
    int64_t lead = fp_min(fp_max(before, 0), total), skip = -fp_max(fp_min(before, 0), -INT64_MAX);
    int64_t kept = fp_max(fp_min(x->dims[axis] - skip, total - lead), 0);
    fp_shape head = fp_expr_shape(x), tail = head;
    head.dims[axis] = lead;
    tail.dims[axis] = total - lead - kept;
    fp_ex parts[] = {fp_ex_broadcast(b, fill, head), fp_ex_slice(b, x, axis, skip, kept, 1),
                     fp_ex_broadcast(b, fill, tail)};
    return fp_ex_concat(b, parts, 3, axis);
}

fp_ex fp_ex_take_along(fp_builder *b, fp_ex x, fp_ex indices, int axis)
{
    if (!has_axis(b, x, axis, 0) || !indices)
        return NULL;
    fp_shape shape = fp_expr_shape(x);
    shape.dims[axis] = 1;
    if (indices->rank != x->rank || !fp_shape_join(&shape, indices->dims, indices->rank))
        return fp_ex_refuse(b, "the indices do not match the data's shape");
    if (x->dims[axis] == 0 && fp_count(shape.dims, shape.rank) > 0)
        return fp_ex_refuse(b, "it takes elements from an empty axis");
    fp_shape data = shape;
    data.dims[axis] = x->dims[axis];
    fp_ex operands[] = {fp_ex_broadcast(b, x, data),
                        fp_ex_broadcast(b, fp_ex_cast(b, indices, FP_I64), shape)};
    return fp_ex_make(b, (fp_expr){FP_GATHER, x->dtype, .axis = axis}, &shape, operands, 2);
}

fp_ex fp_ex_take(fp_builder *b, fp_ex x, fp_ex indices, int axis)
{
    if (!has_axis(b, x, axis, 0) || !indices)
        return NULL;
    if (indices->rank == 0)
        return fp_ex_squeeze(b, fp_ex_take(b, x, fp_ex_unsqueeze(b, indices, 0), axis), axis);
    /* Give both the result's rank, with 1 where only the other has an axis. */
    int index_rank = indices->rank, rank = x->rank + index_rank - 1;
    for (int j = 0; j < rank; j++) {
        if (j < axis || j >= axis + index_rank)
            indices = fp_ex_unsqueeze(b, indices, j);
        else if (j > axis)
            x = fp_ex_unsqueeze(b, x, axis);
    }
    return fp_ex_take_along(b, x, indices, axis + index_rank - 1);
}
