/* Sums that run over all of a region's pieces: its result, or the statistics of a norm. */
#include "passes/chunk/parts.h"

static fp_dims *dims_of(const fp_chunker *c)
{
    return c->p->graph->model->dims;
}

static fp_value *widened(const fp_chunker *c, fp_value *x)
{
    return x ? fp_make_cast(c->p, x, fp_dtype_wide(x->type.dtype)) : NULL;
}

static fp_value *combine(const fp_chunker *c, fp_op_kind kind, fp_value *x, fp_value *y)
{
    return fp_make_binary(c->p, "total", kind, x, (fp_operand){y});
}

static fp_value *plus(const fp_chunker *c, fp_value *total, fp_value *share)
{
    return total ? combine(c, FP_KIND_ADD, total, share) : share;
}

static fp_value *summed(const fp_chunker *c, fp_value *x, uint32_t axes)
{
    return fp_make(c->p, "sum", &(fp_meaning){FP_KIND_REDUCE, x, .axes = axes, .keeps_axes = true});
}

static fp_value *divided(const fp_chunker *c, fp_value *x, fp_dim count)
{
    if (!x)
        return NULL;
    fp_item size = fp_sizer_say(c->sizer, count);
    bool is_tensor = size.value && size.value->type.kind == FP_TENSOR;
    fp_operand divisor = {is_tensor ? fp_make_cast(c->p, size.value, x->type.dtype) : size.value,
                          (double)size.number};
    return fp_make_binary(c->p, "mean", FP_KIND_DIV, x, divisor);
}

/* Half operands of a product are widened too, as its shares would else be rounded. */
fp_value *fp_add_share(const fp_chunker *c, const fp_meaning *whole, fp_value *total, fp_value *x,
                       fp_value *weight)
{
    x = widened(c, x);
    return plus(c, total,
                whole->weight ? fp_make_product(c->p, "share", x, widened(c, weight))
                              : summed(c, x, whole->axes));
}

fp_value *fp_finish_total(const fp_chunker *c, const fp_meaning *whole, fp_value *total)
{
    fp_dim count = fp_dim_of(1);
    for (int axis = 0; axis < whole->x->type.rank; axis++)
        if (whole->axes >> axis & 1)
            count = fp_dim_mul(dims_of(c), count, whole->x->type.dims[axis]);
    total = whole->total == FP_TOTAL_MEAN ? divided(c, total, count) : total;
    if (total && total->type.rank != whole->result.rank)
        total = fp_chunk_reshape(c, total, whole->result.rank, whole->result.dims);
    return fp_make_cast(c->p, total, whole->result.dtype);
}

/* A norm's statistics take one pass, which sums the distances from a guess at the mean, and their
 * squares. The guess is the mean of one piece of n, so it is off by at most sqrt(n) deviations,
 * and little cancels in the variance. Averaging the pieces' own variances would be wrong. */

static uint32_t past_channels(const fp_value *x)
{
    return x ? (1U << x->type.rank) - (1U << 2) : 0;
}

/* Shapes numbers for each channel so that they broadcast over a tensor of this rank. */
static fp_value *along_channels(const fp_chunker *c, const fp_meaning *norm, fp_value *x, int rank)
{
    fp_dim dims[FP_MAX_RANK];
    if (!x || x->type.rank == rank)
        return x;
    for (int axis = 0; axis < rank; axis++)
        dims[axis] =
            axis == 1 || (axis == 0 && x->type.rank > 1) ? norm->result.dims[axis] : fp_dim_of(1);
    return fp_chunk_reshape(c, x, rank, dims);
}

/* From a sum for each channel of `x` to its group's mean. */
static fp_value *mean_of(const fp_chunker *c, const fp_meaning *norm, const fp_type *x,
                         fp_value *sums)
{
    fp_dims *d = dims_of(c);
    fp_dim count = fp_dim_product(d, x->dims + 2, x->rank - 2);
    if (sums && norm->norm.groups) {
        fp_type by_channel = sums->type;
        fp_dim groups = fp_dim_of(norm->norm.groups);
        fp_dim grouped[] = {x->dims[0], groups, fp_dim_floor_div(d, x->dims[1], groups)};
        sums = summed(c, fp_chunk_reshape(c, sums, 3, grouped), 1U << 2);
        sums = fp_chunk_make(
            c, "grouped",
            &(fp_meaning){FP_KIND_EXPAND, sums, .result = {.dtype = by_channel.dtype, 3, grouped}});
        sums = fp_chunk_reshape(c, sums, by_channel.rank, by_channel.dims);
        count = fp_dim_mul(d, count, grouped[2]);
    }
    return along_channels(c, norm, divided(c, sums, count), x->rank);
}

fp_statistics fp_begin_statistics(const fp_chunker *c, const fp_node *norm, fp_value *sample)
{
    fp_statistics s = {0};
    fp_node_meaning(norm, &s.norm);
    if (sample)
        s.guess = mean_of(c, &s.norm, &sample->type,
                          summed(c, widened(c, sample), past_channels(sample)));
    return s;
}

void fp_add_statistics(const fp_chunker *c, fp_statistics *s, fp_value *piece)
{
    fp_value *guess = piece ? along_channels(c, &s->norm, s->guess, piece->type.rank) : NULL;
    fp_value *distances = combine(c, FP_KIND_SUB, widened(c, piece), guess);
    s->sums = plus(c, s->sums, summed(c, distances, past_channels(piece)));
    s->squares =
        plus(c, s->squares,
             summed(c, combine(c, FP_KIND_MUL, distances, distances), past_channels(piece)));
}

void fp_finish_statistics(const fp_chunker *c, fp_statistics *s)
{
    const fp_meaning *norm = &s->norm;
    const fp_type *x = &norm->x->type;
    fp_value *error = mean_of(c, norm, x, s->sums);
    fp_value *variance = mean_of(c, norm, x, s->squares);
    variance = combine(c, FP_KIND_SUB, variance, combine(c, FP_KIND_MUL, error, error));
    variance = fp_make_binary(c->p, "guarded", FP_KIND_ADD, variance,
                              (fp_operand){.number = norm->norm.epsilon});
    fp_value *deviation =
        fp_make(c->p, "root", &(fp_meaning){FP_KIND_SQRT, variance, .operands = {{variance}}});
    fp_value *gain = norm->weight ? along_channels(c, norm, widened(c, norm->weight), x->rank)
                                  : combine(c, FP_KIND_DIV, deviation, deviation);
    s->mean = combine(c, FP_KIND_ADD, s->guess, error);
    s->factors = combine(c, FP_KIND_DIV, gain, deviation);
    s->shift = along_channels(c, norm, widened(c, norm->bias), x->rank);
}

fp_value *fp_apply_statistics(const fp_chunker *c, const fp_statistics *s, fp_value *piece)
{
    fp_value *y = combine(c, FP_KIND_SUB, widened(c, piece), s->mean);
    y = combine(c, FP_KIND_MUL, y, s->factors);
    return fp_make_cast(c->p, s->shift ? combine(c, FP_KIND_ADD, y, s->shift) : y,
                        s->norm.result.dtype);
}
