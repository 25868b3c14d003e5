/* TopK, and the sort behind it: a heap of places, which needs no memory but its result. */
#include "ops/lower/formulas.h"
#include "ops/onnx/tensor/operands.h"
#include "ops/onnx/tensor/wide.h"

typedef struct {
    fp_dtype dtype;
    const void *keys;
    bool descending;
} ordering;

static bool comes_after(const ordering *order, int64_t i, int64_t j)
{
    int sign = fp_wide_compare(order->dtype, order->keys, i, j);
    return sign == 0 ? i > j : (sign < 0) == order->descending;
}

/* Puts `place` at or below `hole` in a heap whose root comes last in the order. */
static void sink(const ordering *order, int64_t *heap, int64_t count, int64_t hole, int64_t place)
{
    for (int64_t child; (child = 2 * hole + 1) < count; hole = child) {
        if (child + 1 < count && comes_after(order, heap[child + 1], heap[child]))
            child++;
        if (!comes_after(order, heap[child], place))
            break;
        heap[hole] = heap[child];
    }
    heap[hole] = place;
}

/* The first `count` of `length` places, in order; `count` is at least 1. */
static void select_first(const ordering *order, int64_t length, int64_t *heap, int64_t count)
{
    for (int64_t i = count - 1; i >= 0; i--)
        sink(order, heap, count, i, i);
    for (int64_t i = count; i < length; i++)
        if (comes_after(order, heap[0], i))
            sink(order, heap, count, 0, i);
    for (int64_t end = count - 1; end > 0; end--) {
        int64_t displaced = heap[end];
        heap[end] = heap[0];
        sink(order, heap, end, 0, displaced);
    }
}

static bool sort_rows(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                      void *scratch)
{
    (void)scratch;
    int last = call->batch_rank;
    int64_t rows = fp_count(out->shape.dims, last);
    int64_t length = in->shape.dims[last], count = out->shape.dims[last];
    for (int64_t r = 0; r < rows && count > 0; r++) {
        const char *keys = (const char *)in->data + r * length * fp_dtype_size(in->dtype);
        ordering order = {in->dtype, keys, call->args[0]};
        select_first(&order, length, (int64_t *)out->data + r * count, count);
    }
    return true;
}

fp_ex fp_ex_argsort(fp_builder *b, fp_ex x, int axis, int64_t count, bool descending)
{
    if (!x)
        return NULL;
    if (axis >= x->rank || count < 0 || count > x->dims[axis])
        return fp_ex_refuse(b, "axis %d does not have %" PRId64 " elements", axis, count);
    int last = x->rank - 1;
    fp_ex keys = fp_ex_widen(b, fp_ex_move_axis(b, x, axis, last));
    if (!keys)
        return NULL;
    fp_shape shape = fp_expr_shape(keys);
    shape.dims[last] = count;
    fp_host_function call = {sort_rows, .batch_rank = last, .args = {descending}};
    return fp_ex_move_axis(b, fp_ex_call(b, call, &keys, 1, FP_I64, shape), last, axis);
}

static fp_status top_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0);
    int axis;
    FP_TRY(fp_axis_attr(c, -1, &axis));
    fp_dim size = x->dims[axis];
    fp_dim k = fp_has_in(c, 1) ? fp_in_element(c, 1) : fp_dim_of(fp_attr_int(c->node, "k", -1));
    if (fp_dim_range(k).low == INT64_MIN)
        k = fp_dim_at_most(c->dims, "TopK's k is computed at run time", size);
    if (fp_dim_is_static(k) && fp_dim_is_static(size) && k.n > size.n)
        return FP_REJECT(c, "k is %" PRId64 ", but axis %d has size %" PRId64, k.n, axis, size.n);
    FP_TRY(fp_set_out_resized(c, 0, x->dtype, axis, k));
    return fp_set_out_resized(c, 1, FP_I64, axis, k);
}

static fp_status top_lower(fp_rule *c)
{
    int axis;
    FP_TRY(fp_axis_attr(c, -1, &axis));
    int64_t k = fp_out_shape(c, fp_has_out(c, 0) ? 0 : 1).dims[axis];
    if (k > 1 && !fp_attr_int(c->node, "sorted", 1))
        return FP_DECLINE(c, "the order of its results is the runtime's choice");
    fp_ex x = fp_in_expr(c, 0);
    fp_ex keys = fp_nn_not_nan(c->b, fp_ex_widen(c->b, x)); /* runtimes rank a NaN differently */
    fp_ex places = fp_ex_argsort(c->b, keys, axis, k, fp_attr_int(c->node, "largest", 1));
    FP_TRY(fp_set_expr(c, 0, fp_ex_take_along(c->b, x, places, axis)));
    return fp_set_expr(c, 1, places);
}

static const fp_op rows[] = {
    {"TopK", 1, .in = {1, 2}, .kind = FP_KIND_SORT, .shape = top_shape,
     .dtype = fp_dtype_then_indices, .lower = top_lower},
};

FP_FAMILY(fp_tensor_sort, "", rows);
