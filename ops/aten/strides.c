/* Strides are turned into slices and transposes where possible, since those tile well. */
#include "ops/aten/strides.h"

#include "base/size.h"

fp_strided fp_strided_dense(fp_shape shape)
{
    fp_strided place = {shape};
    int64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        place.strides[axis] = stride;
        stride = fp_mul_sat(stride, fp_max(shape.dims[axis], 1));
    }
    return place;
}

bool fp_strided_of(const fp_type *type, const fp_layout *layout, fp_strided *place)
{
    fp_shape shape;
    if (!fp_type_is_static(type, &shape))
        return false;
    *place = fp_strided_dense(shape);
    if (!layout)
        return true;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!fp_dim_is_static(layout->strides[axis]) || layout->strides[axis].n < 0)
            return false;
        place->strides[axis] = layout->strides[axis].n;
    }
    place->offset = layout->offset.n;
    return fp_dim_is_static(layout->offset) && place->offset >= 0;
}

int64_t fp_strided_extent(const fp_strided *place)
{
    int64_t extent = fp_add_sat(place->offset, 1);
    for (int axis = 0; axis < place->shape.rank; axis++) {
        if (place->shape.dims[axis] == 0)
            return 0;
        extent = fp_add_sat(extent, fp_mul_sat(place->shape.dims[axis] - 1, place->strides[axis]));
    }
    return extent;
}

bool fp_strided_alike(const fp_strided *a, const fp_strided *b)
{
    for (int axis = 0; a->shape.rank == b->shape.rank && axis < a->shape.rank; axis++)
        if (a->shape.dims[axis] != b->shape.dims[axis] ||
            (a->shape.dims[axis] > 1 && a->strides[axis] != b->strides[axis]))
            return false;
    return a->shape.rank == b->shape.rank;
}

/* The axes that move through the storage, outermost first. */
static fp_shape moving_axes(const fp_strided *place)
{
    fp_shape order = {0};
    for (int axis = 0; axis < place->shape.rank; axis++) {
        if (place->shape.dims[axis] <= 1 || place->strides[axis] == 0)
            continue;
        int at = order.rank++;
        for (; at > 0 && place->strides[order.dims[at - 1]] < place->strides[axis]; at--)
            order.dims[at] = order.dims[at - 1];
        order.dims[at] = axis;
    }
    return order;
}

/* From the moving axes alone, in their order, to the tensor. */
static fp_ex arrange(fp_builder *b, fp_ex x, const fp_strided *place, fp_shape order)
{
    fp_shape back = {0}, shape = place->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        int at = 0;
        while (at < order.rank && order.dims[at] != axis)
            at++;
        if (at < order.rank)
            back.dims[back.rank++] = at;
        else
            shape.dims[axis] = 1;
    }
    return fp_ex_broadcast(b, fp_ex_reshape(b, fp_ex_transpose(b, x, back), shape), place->shape);
}

/* The dense block of which the moving axes are a corner, if each stride divides the one before. Its
 * last axis steps over the innermost stride. */
static bool enclosing_block(const fp_strided *place, fp_shape order, fp_shape *block)
{
    *block = (fp_shape){0};
    for (int i = 0; i < order.rank; i++) {
        int64_t size = place->shape.dims[order.dims[i]], stride = place->strides[order.dims[i]];
        int64_t outer = i > 0 ? place->strides[order.dims[i - 1]] : fp_mul_sat(size, stride);
        if (outer % stride != 0 || outer / stride < size)
            return false;
        block->dims[block->rank++] = outer / stride;
    }
    if (block->rank == FP_MAX_RANK)
        return false;
    block->dims[block->rank++] = order.rank ? place->strides[order.dims[order.rank - 1]] : 1;
    return true;
}

fp_ex fp_ex_strided(fp_builder *b, fp_ex storage, const fp_strided *place)
{
    if (!storage || fp_strided_extent(place) > storage->dims[0])
        return fp_ex_refuse(b, "its strides reach outside the storage");
    if (fp_strided_extent(place) == 0)
        return fp_ex_reshape(b, fp_ex_slice(b, storage, 0, 0, 0, 1), place->shape);
    fp_shape order = moving_axes(place);
    int64_t span = fp_strided_extent(place) - place->offset;
    fp_ex x = fp_ex_slice(b, storage, 0, place->offset, span, 1);
    for (int i = 0; i < order.rank; i++) {
        int64_t size = place->shape.dims[order.dims[i]], stride = place->strides[order.dims[i]];
        span -= (size - 1) * stride;
        x = fp_ex_windows(b, x, i, size, stride, span, 1);
    }
    return arrange(b, fp_ex_squeeze(b, x, order.rank), place, order);
}

fp_ex fp_ex_stored_strided(fp_builder *b, fp_dtype dtype, const fp_strided *place, fp_bytes bytes)
{
    int64_t extent = fp_strided_extent(place);
    if (extent == 0)
        return fp_ex_data(b, dtype, place->shape, place);
    fp_shape order = moving_axes(place), block;
    if (!enclosing_block(place, order, &block))
        return fp_ex_strided(b, fp_ex_stored(b, dtype, FP_SHAPE(extent), bytes), place);

    bytes.offset += fp_dtype_bytes(dtype, place->offset);
    fp_strided dense = fp_strided_dense(place->shape);
    if (fp_strided_alike(place, &dense))
        return fp_ex_stored(b, dtype, place->shape, bytes);
    /* The block's last row may run past the storage, so the corner is all that may be read. */
    fp_ex x = fp_ex_stored(b, dtype, block, bytes);
    for (int i = 0; i < order.rank; i++)
        x = fp_ex_slice(b, x, i, 0, place->shape.dims[order.dims[i]], 1);
    x = fp_ex_squeeze(b, fp_ex_slice(b, x, order.rank, 0, 1, 1), order.rank);
    return arrange(b, x, place, order);
}

static bool overlaps(const fp_strided *place, fp_shape order)
{
    for (int i = 1; i < order.rank; i++)
        if (place->strides[order.dims[i - 1]] <=
            fp_mul_sat(place->strides[order.dims[i]], place->shape.dims[order.dims[i]] - 1))
            return true;
    return false;
}

fp_ex fp_ex_storage_for(fp_builder *b, fp_ex x, fp_strided *place)
{
    fp_shape order = moving_axes(place);
    if (fp_strided_extent(place) == 0 || overlaps(place, order)) {
        *place = fp_strided_dense(place->shape);
        return x;
    }
    fp_shape moving = {0}, among_moving = {order.rank};
    for (int axis = 0; axis < place->shape.rank; axis++) {
        if (place->shape.dims[axis] == 1 || place->strides[axis] == 0) {
            x = fp_ex_slice(b, x, axis, 0, 1, 1);
            continue;
        }
        for (int i = 0; i < order.rank; i++)
            if (order.dims[i] == axis)
                among_moving.dims[i] = moving.rank;
        moving.dims[moving.rank++] = place->shape.dims[axis];
    }
    int64_t stride = 1;
    for (int i = order.rank - 1; i >= 0; i--) {
        place->strides[order.dims[i]] = stride;
        stride *= place->shape.dims[order.dims[i]];
    }
    place->offset = 0;
    return fp_ex_transpose(b, fp_ex_reshape(b, x, moving), among_moving);
}

/* Tensor.view: each new axis must come out of a run of old ones that are evenly spaced. */
static bool reshape_place(fp_strided *place, fp_shape shape)
{
    fp_strided old = *place;
    int64_t run = 1, stride = 1;
    int from = old.shape.rank - 1;
    place->shape = shape;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        for (; run % shape.dims[axis] != 0; from--) {
            if (run == 1)
                stride = old.strides[from];
            else if (old.shape.dims[from] > 1 && old.strides[from] != run * stride)
                return false;
            run *= old.shape.dims[from];
        }
        place->strides[axis] = stride;
        run /= shape.dims[axis];
        stride *= shape.dims[axis];
    }
    return true;
}

static bool view_place(fp_strided *place, fp_ex view)
{
    fp_strided old = *place;
    for (int axis = 0; axis < old.shape.rank; axis++)
        place->offset += view->view.start[axis] * old.strides[axis];
    place->shape = fp_expr_shape(view);
    for (int axis = 0; axis < view->rank; axis++) {
        int from = (int)view->view.axis[axis];
        bool moves = from >= 0 && view->dims[axis] > 1;
        place->strides[axis] = moves ? view->view.step[axis] * old.strides[from] : 0;
        if (place->strides[axis] < 0)
            return false;
    }
    return true;
}

/* Recurses at most FP_MAX_TREE deep. */
fp_ex fp_ex_viewed_leaf(fp_ex x, fp_strided *place)
{
    if (x->primitive == FP_LEAF) {
        *place = fp_strided_dense(fp_expr_shape(x));
        return x;
    }
    if ((x->primitive != FP_VIEW && x->primitive != FP_RESHAPE) ||
        x->operands[0]->dtype != x->dtype || fp_expr_count(x) == 0)
        return NULL;
    fp_ex leaf = fp_ex_viewed_leaf(x->operands[0], place);
    if (!leaf)
        return NULL;
    bool is_view =
        x->primitive == FP_VIEW ? view_place(place, x) : reshape_place(place, fp_expr_shape(x));
    return is_view ? leaf : NULL;
}
