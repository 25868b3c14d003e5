#include "ops/kinds/axes.h"

enum { MOST_FACTOR = 64 }; /* by which an axis is enlarged */

typedef struct {
    const fp_node *node;
    const fp_meaning *m;
    int axis;
    fp_reach *reaches;
} question;

static fp_reach row_for_row(int axis)
{
    return (fp_reach){axis, 1, 1};
}

/* False if the node reads that value twice, since the two roles cannot then be told apart; or if it
 * lacks the axis, as it may where an archive records the wrong shape for a result. */
static bool set(const question *q, const fp_value *operand, fp_reach reach)
{
    int count = 0;
    if (reach.axis < 0 || reach.axis >= operand->type.rank)
        return false;
    for (int i = 0; i < q->node->input_count; i++)
        if (fp_node_input(q->node, i) == operand) {
            q->reaches[i] = reach;
            count++;
        }
    return count == 1 || fp_kind_is_elementwise(q->m->kind) || q->m->kind == FP_KIND_CONCAT;
}

/* An operand that broadcasts to the result. A dynamic size that may turn out to be 1 has no map. */
static bool set_broadcast(const question *q, const fp_value *operand)
{
    if (!operand || operand->type.rank == FP_NO_RANK)
        return !operand;
    int own = q->axis - (q->m->result.rank - operand->type.rank);
    if (own < 0 || fp_dim_is(operand->type.dims[own], 1))
        return true;
    return fp_dim_same(operand->type.dims[own], q->m->result.dims[q->axis]) &&
           set(q, operand, row_for_row(own));
}

static bool follow_every_operand(const question *q)
{
    for (int i = 0; i < q->node->input_count; i++)
        if (!set_broadcast(q, fp_node_input(q->node, i)))
            return false;
    return true;
}

static bool works_along(const question *q)
{
    return q->m->axes >> q->axis & 1;
}

/* For a result that lacks the axes that the node works along. */
static bool follow_past_dropped(const question *q)
{
    int own = -1;
    for (int left = q->axis; left >= 0; left -= !(q->m->axes >> own & 1))
        own++;
    return set(q, q->m->x, row_for_row(own));
}

static bool follow_others(const question *q)
{
    if (q->m->result.rank < q->m->x->type.rank)
        return follow_past_dropped(q);
    return !works_along(q) && set(q, q->m->x, row_for_row(q->axis));
}

/* Along its own axis, a slice may drop a fixed number of rows at each end. */
static bool follow_slice(const question *q)
{
    fp_bounds b = q->m->bounds[q->axis];
    bool trims = works_along(q) && b.step == 1 && fp_dim_is_static(b.start) && b.start.n >= 0 &&
                 fp_dim_is_static(b.end) && (b.end.n < 0 || b.end.n >= FP_DIM_LIMIT);
    return (trims || !works_along(q)) && set(q, q->m->x, row_for_row(q->axis));
}

static bool follow_pad(const question *q)
{
    if (!works_along(q))
        return follow_others(q);
    fp_padding amounts = q->m->padding[q->axis];
    int64_t halo = fp_max(0, amounts.before.n) + fp_max(0, amounts.after.n);
    return !q->m->wraps && fp_dim_is_static(amounts.before) && fp_dim_is_static(amounts.after) &&
           set(q, q->m->x, (fp_reach){q->axis, 1, 1, halo});
}

static bool follow_gather(const question *q)
{
    int first = fp_first_axis(q->m->axes), count = q->m->indices->type.rank;
    if (count == FP_NO_RANK)
        return false;
    if (q->axis >= first && q->axis < first + count)
        return set(q, q->m->indices, row_for_row(q->axis - first));
    return set(q, q->m->x, row_for_row(q->axis < first ? q->axis : q->axis - count + 1));
}

static bool follow_product(const question *q)
{
    const fp_meaning *m = q->m;
    int from_end = m->result.rank - q->axis;
    if (m->x->type.rank < 2 || m->weight->type.rank < 2 || m->x == m->weight ||
        !set_broadcast(q, m->bias))
        return false;
    if (from_end == 1)
        return set(q, m->weight,
                   row_for_row(m->weight->type.rank - 1 - m->product.transposes_weight));
    if (from_end == 2)
        return set(q, m->x, row_for_row(m->x->type.rank - 2 + m->product.transposes_x));
    return set_broadcast(q, m->x) && set_broadcast(q, m->weight);
}

/* A convolution mixes the axis before the spatial ones, and a pool does not. */
static bool follow_window(const question *q)
{
    const fp_sliding *how = &q->m->sliding;
    int first = q->m->x->type.rank - how->window.rank;
    if (q->axis < first)
        return (q->m->kind == FP_KIND_POOL || q->axis < first - 1) && follow_others(q);
    const fp_slide *slide = &how->window.axes[q->axis - first];
    int64_t span = fp_slide_span(slide);
    if (how->is_transposed)
        return !how->is_padding_open &&
               set(q, q->m->x,
                   (fp_reach){q->axis, 1, slide->stride, fp_ceil_div(span, slide->stride) + 1});
    int64_t growth = slide->before + slide->after - (span - 1);
    int64_t halo = how->is_padding_open ? span + slide->stride
                                        : fp_max(growth, fp_max(slide->before, slide->after));
    return set(q, q->m->x, (fp_reach){q->axis, slide->stride, 1, halo});
}

/* Only by a power of two is the place of each element computed without rounding. */
static bool follow_resize(const question *q)
{
    const fp_meaning *m = q->m;
    fp_dims *dims = q->node->graph->model->dims;
    for (int64_t factor = 1; factor <= MOST_FACTOR && m->resize_reach >= 0; factor *= 2)
        if (fp_dim_same(fp_dim_mul(dims, m->x->type.dims[q->axis], fp_dim_of(factor)),
                        m->result.dims[q->axis]))
            return set(q, m->x, (fp_reach){q->axis, 1, factor, factor > 1 ? m->resize_reach : 0});
    return false;
}

static bool follow_attention(const question *q)
{
    const fp_attending *with = &q->m->attention;
    int from_end = q->m->result.rank - q->axis;
    if (from_end == 1 || !set_broadcast(q, q->m->x) || !set_broadcast(q, with->mask))
        return false;
    return from_end == 2 ? !with->is_causal
                         : set_broadcast(q, with->key) && set_broadcast(q, with->value);
}

static bool follow_norm(const question *q)
{
    const fp_meaning *m = q->m;
    if (m->norm.scales_channels ? q->axis == 1 : works_along(q))
        return false;
    for (int i = 1; !m->norm.scales_channels && i < q->node->input_count; i++)
        if (!set_broadcast(q, fp_node_input(q->node, i)))
            return false;
    return set(q, m->x, (fp_reach){q->axis, 1, 1, .needs_statistics = works_along(q)});
}

bool fp_reach_rows(const fp_rule *c, int axis, int input, int own_axis, fp_reach *reaches)
{
    reaches[input] = row_for_row(own_axis);
    return own_axis < fp_in(c, input)->rank &&
           fp_dim_same(fp_in(c, input)->dims[own_axis], fp_out(c, 0)->dims[axis]);
}

bool fp_follow_matrices(fp_rule *c, int axis, fp_reach *reaches)
{
    return axis < fp_out(c, 0)->rank - 2 && fp_reach_rows(c, axis, 0, axis, reaches);
}

bool fp_follow_rows(fp_rule *c, int axis, fp_reach *reaches)
{
    for (int i = 1; i < c->node->input_count; i++)
        if (fp_has_in(c, i) && fp_in(c, i)->rank > 0 && !fp_node_input(c->node, i)->constant)
            return false;
    return axis < fp_out(c, 0)->rank - 1 && fp_reach_rows(c, axis, 0, axis, reaches);
}

bool fp_follow_shuffle(fp_rule *c, int axis, fp_reach *reaches)
{
    const fp_type *x = fp_in(c, 0), *y = fp_out(c, 0);
    if (x->rank != y->rank || axis < y->rank - 2)
        return axis < y->rank - 3 && fp_reach_rows(c, axis, 0, axis, reaches);
    for (int64_t side = 1; side <= MOST_FACTOR; side++) {
        bool spreads =
            fp_dim_same(fp_dim_mul(c->dims, x->dims[axis], fp_dim_of(side)), y->dims[axis]);
        reaches[0] = (fp_reach){axis, spreads ? 1 : side, spreads ? side : 1};
        if (spreads ||
            fp_dim_same(fp_dim_mul(c->dims, y->dims[axis], fp_dim_of(side)), x->dims[axis]))
            return true;
    }
    return false;
}

bool fp_follow_picks(fp_rule *c, int axis, int64_t picked, fp_reach *reaches)
{
    bool is_picked = picked == axis || picked + fp_out(c, 0)->rank == axis;
    return fp_reach_rows(c, axis, 1, axis, reaches) &&
           (is_picked || fp_reach_rows(c, axis, 0, axis, reaches));
}

static bool follow_by_row(const question *q)
{
    fp_inquiry inquiry;
    fp_rule *c = fp_inquire(&inquiry, q->node);
    for (int i = 0; i < q->node->input_count; i++)
        if (fp_has_in(c, i) ? fp_in(c, i)->rank == FP_NO_RANK : i < q->node->op->in.least)
            return false;
    return q->node->input_count >= q->node->op->in.least &&
           q->node->op->follow(c, q->axis, q->reaches);
}

static question ask(const fp_node *node, const fp_meaning *m, int axis, fp_reach *reaches)
{
    for (int i = 0; i < node->input_count; i++)
        reaches[i] = row_for_row(FP_WHOLE);
    return (question){node, m, axis, reaches};
}

bool fp_follow_summed_axis(const fp_node *node, const fp_meaning *m, int axis, fp_reach *reaches)
{
    const question q = ask(node, m, axis, reaches);
    if (m->kind != FP_KIND_PRODUCT)
        return m->total && works_along(&q) && set(&q, m->x, row_for_row(axis));
    return fp_product_is_plain(m) && axis > 0 && axis == m->x->type.rank - 1 &&
           m->weight->type.rank >= 2 && set(&q, m->x, row_for_row(axis)) &&
           set(&q, m->weight, row_for_row(m->weight->type.rank - 2));
}

bool fp_follow_axis(const fp_node *node, const fp_meaning *m, int axis, fp_reach *reaches)
{
    const question q = ask(node, m, axis, reaches);
    if (node->op->follow)
        return follow_by_row(&q);
    if (m->kind == FP_KIND_FILL)
        return true;
    if (m->x->type.rank == FP_NO_RANK)
        return false;
    if (m->kind == FP_KIND_CAST || m->kind == FP_KIND_IDENTITY || m->kind == FP_KIND_EXPAND)
        return set_broadcast(&q, m->x);
    if (fp_kind_is_elementwise(m->kind))
        return follow_every_operand(&q);
    if (axis >= m->x->type.rank && m->kind != FP_KIND_GATHER && m->kind != FP_KIND_PRODUCT)
        return false;
    switch (m->kind) {
    case FP_KIND_TRANSPOSE:
        return set(&q, m->x, row_for_row((int)m->order.dims[axis]));
    case FP_KIND_SLICE:
        return follow_slice(&q);
    case FP_KIND_PAD:
        return follow_pad(&q);
    case FP_KIND_CONCAT:
        return !works_along(&q) && follow_every_operand(&q);
    case FP_KIND_REPEAT:
        return m->x->type.rank == m->result.rank &&
               fp_dim_same(m->x->type.dims[axis], m->result.dims[axis]) && follow_others(&q);
    case FP_KIND_GATHER:
        return follow_gather(&q);
    case FP_KIND_SELECT:
    case FP_KIND_SPLIT:
    case FP_KIND_SOFTMAX:
    case FP_KIND_REDUCE:
    case FP_KIND_SCAN:
    case FP_KIND_SORT:
        return follow_others(&q);
    case FP_KIND_PRODUCT:
        return follow_product(&q);
    case FP_KIND_CONV:
    case FP_KIND_POOL:
        return follow_window(&q);
    case FP_KIND_RESIZE:
        return follow_resize(&q);
    case FP_KIND_ATTENTION:
        return follow_attention(&q);
    case FP_KIND_NORM:
    case FP_KIND_BATCH_NORM:
        return follow_norm(&q);
    default:
        return false;
    }
}
