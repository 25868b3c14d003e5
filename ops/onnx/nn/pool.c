/* Pools, over windows and over whole planes, and MaxUnpool. */
#include <math.h>

#include "ops/lower/shorthand.h"
#include "ops/onnx/nn/shared.h"
#include "ops/onnx/nn/window.h"

fp_status fp_nn_pool_shape(fp_rule *c)
{
    fp_window window;
    fp_auto_pad auto_pad;
    fp_dim dims[FP_MAX_RANK];
    FP_TRY(fp_window_read(c, NULL, &window, &auto_pad));
    int rank = fp_copy_dims(dims, fp_in(c, 0)), first = flag(c, "channels_last") ? 1 : 2;
    for (int i = 0; i < window.rank; i++) {
        const fp_slide *slide = &window.axes[i];
        if (auto_pad >= FP_PADS_SAME_UPPER && fp_slide_span(slide) != slide->size)
            return FP_DECLINE(c, "runtimes differ on SAME padding with dilations");
        FP_TRY(fp_window_count(c, slide, auto_pad, dims[first + i], &dims[first + i]));
    }
    FP_TRY(fp_set_out(c, 1, FP_I64, rank, dims));
    return fp_set_out(c, 0, fp_in(c, 0)->dtype, rank, dims);
}

static fp_status settle_pool(fp_rule *c, fp_window *window)
{
    FP_TRY(fp_window_settle(c, NULL, window));
    for (int i = 0; i < window->rank; i++) {
        const fp_slide *slide = &window->axes[i];
        bool steps_over = slide->before > 0 && slide->dilation > fp_in(c, 0)->dims[2 + i].n;
        if (steps_over || fp_max(slide->before, slide->after) >= fp_slide_span(slide))
            return FP_DECLINE(c, "a window may hold nothing but padding");
    }
    return FP_OK;
}

/* Turns row-major places within each plane of `x` into places in all of it. */
static fp_ex whole_places(fp_builder *b, fp_ex x, fp_ex places, bool column_major)
{
    int64_t plane = fp_count(x->dims + 2, x->rank - 2);
    if (column_major) {
        fp_ex rest = places;
        places = fp_ex_like(b, places, 0);
        for (int i = x->rank - 1; i >= 2; i--) {
            double length = (double)x->dims[i];
            places = plus(b, scaled(b, places, length), fp_ex_scalar(b, FP_MOD, rest, length));
            rest = fp_ex_scalar(b, FP_DIV, rest, length);
        }
    }
    fp_ex planes = plus(b, scaled(b, fp_ex_iota(b, x->dims[0], 0, x->rank), (double)x->dims[1]),
                        fp_ex_iota(b, x->dims[1], 1, x->rank));
    return plus(b, places, scaled(b, planes, (double)plane));
}

static fp_status max_pool_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    fp_window window;
    FP_TRY(settle_pool(c, &window));
    fp_ex x = fp_in_expr(c, 0);
    /* Runtimes start from the lowest finite number or from minus infinity, and differ on NaN. */
    fp_ex y = fp_nn_max_pool(b, x, &window);
    if (x && fp_dtype_is_float(x->dtype))
        y = fp_nn_provided(b, y, fp_ex_binary(b, FP_LESS, fp_ex_like(b, y, -INFINITY), y));
    FP_TRY(fp_set_expr(c, 0, y));
    if (!x || !fp_has_out(c, 1))
        return FP_OK;
    fp_ex places = fp_nn_max_pool_places(b, x, &window);
    return fp_set_expr(c, 1, whole_places(b, x, places, flag(c, "storage_order")));
}

/* Runtimes count padding in several ways where the two ends have different amounts (from opset 19
 * on), and where the last window reaches past it. */
static bool has_plain_padding(const fp_rule *c, const fp_slide *slide, int64_t length)
{
    int64_t reach = (slide->count - 1) * slide->stride + fp_slide_span(slide);
    return reach <= slide->before + length + slide->after &&
           (slide->before == slide->after || c->node->version < 19);
}

static fp_status average_pool_lower(fp_rule *c)
{
    fp_window window;
    FP_TRY(settle_pool(c, &window));
    bool count_padding = flag(c, "count_include_pad");
    for (int i = 0; i < window.rank && count_padding; i++)
        if (!has_plain_padding(c, &window.axes[i], fp_in(c, 0)->dims[2 + i].n))
            return FP_DECLINE(c, "runtimes differ on how uneven padding counts");
    return fp_set_expr(c, 0, fp_nn_average_pool(c->b, fp_in_expr(c, 0), &window, count_padding));
}

static fp_status lp_pool_lower(fp_rule *c)
{
    fp_window window;
    int64_t p;
    FP_TRY(settle_pool(c, &window));
    FP_TRY(fp_nn_count_attr(c, "p", 2, &p));
    fp_ex sum = fp_nn_sum_pool(c->b, fp_nn_abs_power(c->b, fp_in_expr(c, 0), (double)p), &window);
    return fp_set_expr(c, 0, fp_nn_root(c->b, sum, (double)p));
}

fp_status fp_nn_global_pool_shape(fp_rule *c)
{
    FP_TRY(fp_need_rank(c, 0, 2, FP_MAX_RANK));
    fp_dim dims[FP_MAX_RANK];
    int rank = fp_copy_dims(dims, fp_in(c, 0)), first = flag(c, "channels_last") ? 1 : 2;
    for (int i = 0; i < rank - 2; i++)
        dims[first + i] = fp_dim_of(1);
    return fp_set_out(c, 0, fp_in(c, 0)->dtype, rank, dims);
}

enum { AVERAGE, MAXIMUM, LP };

static fp_status global_pool_read(fp_rule *c, fp_meaning *m)
{
    FP_TRY(fp_need_rank(c, 0, 3, FP_MAX_RANK));
    m->axes = axes_from(2, m->x->type.rank);
    m->sliding = (fp_sliding){0};
    m->total = c->node->op->mode == AVERAGE ? FP_TOTAL_MEAN : FP_NO_TOTAL;
    return FP_OK;
}

static fp_status global_pool_lower(fp_rule *c)
{
    fp_ex x = fp_in_expr(c, 0);
    uint32_t axes = axes_from(2, fp_in(c, 0)->rank);
    int64_t p;
    if (fp_nn_reduced_count(x, axes) == 0)
        return FP_DECLINE(c, "its planes are empty");
    switch (c->node->op->mode) {
    case AVERAGE:
        return fp_set_expr(c, 0, fp_nn_mean(c->b, x, axes));
    case MAXIMUM:
        return fp_set_expr(c, 0, fp_nn_not_nan(c->b, fp_ex_reduce(c->b, FP_MAX, x, axes)));
    default:
        FP_TRY(fp_nn_count_attr(c, "p", 2, &p));
        return fp_set_expr(c, 0, fp_nn_norm(c->b, x, axes, (double)p));
    }
}

/* The shape that was pooled, as far as the attributes tell. */
static fp_status unpooled_dims(fp_rule *c, fp_dim *dims)
{
    fp_window window;
    fp_auto_pad auto_pad;
    FP_TRY(fp_window_read(c, NULL, &window, &auto_pad));
    fp_copy_dims(dims, fp_in(c, 0));
    for (int i = 0; i < window.rank; i++) {
        const fp_slide *s = &window.axes[i];
        dims[2 + i] = fp_dim_add(c->dims, fp_dim_mul(c->dims, dims[2 + i], fp_dim_of(s->stride)),
                                 fp_dim_of(s->size - s->stride - s->before - s->after));
    }
    return FP_OK;
}

static fp_status unpool_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0);
    fp_dim dims[FP_MAX_RANK];
    FP_TRY(unpooled_dims(c, dims));
    if (!fp_has_in(c, 2))
        return fp_set_out(c, 0, x->dtype, x->rank, dims);
    fp_elements wanted = fp_in_elements(c, 2);
    if (wanted.count != x->rank)
        return FP_DECLINE(c, "its output shape does not fit its input");
    return fp_set_out(c, 0, x->dtype, x->rank, wanted.at);
}

static bool unpool_run(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                       void *scratch)
{
    (void)call, (void)scratch;
    size_t size = (size_t)fp_dtype_size(out->dtype);
    int64_t count = fp_count(in->shape.dims, in->shape.rank);
    int64_t room = fp_count(out->shape.dims, out->shape.rank);
    const int64_t *places = in[1].data;
    memset(out->data, 0, (size_t)room * size);
    for (int64_t i = 0; i < count; i++) {
        if (places[i] < 0 || places[i] >= room)
            return false;
        memcpy((char *)out->data + places[i] * size, (const char *)in->data + i * size, size);
    }
    return true;
}

static fp_status unpool_lower(fp_rule *c)
{
    fp_dim dims[FP_MAX_RANK];
    FP_TRY(unpooled_dims(c, dims));
    fp_type plain = {.rank = fp_in(c, 0)->rank, .dims = dims};
    if (!fp_type_same_shape(&plain, fp_out(c, 0)))
        return FP_DECLINE(c, "runtimes differ on which shape its indices refer to");
    if (!fp_type_same_shape(fp_in(c, 0), fp_in(c, 1)))
        return FP_DECLINE(c, "its values and indices differ in shape");
    fp_ex operands[] = {fp_in_expr(c, 0), fp_ex_cast(c->b, fp_in_expr(c, 1), FP_I64)};
    return fp_set_expr(c, 0,
                       fp_ex_call(c->b, (fp_host_function){unpool_run}, operands, 2,
                                  fp_in(c, 0)->dtype, fp_out_shape(c, 0)));
}

#define POOL(lowering) \
    .kind = FP_KIND_POOL, .shape = fp_nn_pool_shape, .lower = lowering, .read = fp_window_meaning
#define GLOBAL(how)                                                      \
    .kind = FP_KIND_POOL, .mode = how, .shape = fp_nn_global_pool_shape, \
    .lower = global_pool_lower, .read = global_pool_read

static const fp_op rows[] = {
    ROW("MaxPool", 1, 1, 1, POOL(max_pool_lower), .dtype = fp_dtype_then_indices),
    ROW("AveragePool", 1, 1, 1, POOL(average_pool_lower)),
    ROW("LpPool", 2, 1, 1, POOL(lp_pool_lower)),
    ROW("GlobalAveragePool", 1, 1, 1, GLOBAL(AVERAGE)),
    ROW("GlobalMaxPool", 1, 1, 1, GLOBAL(MAXIMUM)),
    ROW("GlobalLpPool", 2, 1, 1, GLOBAL(LP)),
    ROW("MaxUnpool", 9, 2, 3, .shape = unpool_shape, .lower = unpool_lower),
};

FP_FAMILY(fp_pool_ops, "", rows);
