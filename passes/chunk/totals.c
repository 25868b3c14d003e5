/* Sums that run over all of a region's pieces: its result, or the statistics of a norm. */
#include "passes/chunk/parts.h"

#define NO_EPSILON 1e-30 /* lost beside 1; some kernels refuse 0 */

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
    fp_value *sum = total ? combine(c, FP_KIND_ADD, total, share) : share;
    if (sum && total)
        sum->name = total->name; /* or each would be longer than the last */
    return sum;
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
    fp_value *both[] = {
        summed(c, distances, past_channels(piece)),
        summed(c, combine(c, FP_KIND_MUL, distances, distances), past_channels(piece))};
    /* As one tensor, or a runtime might finish the one sum first, and hold each piece for the
     * other. */
    fp_meaning m = {FP_KIND_CONCAT, both[0], .axes = 1,
                    .parts = {.items = both, .count = FP_COUNT(both)}};
    s->sums = plus(c, s->sums, fp_make(c->p, "sums", &m));
}

/* The mean of the distances, or of their squares. */
static fp_value *moment(const fp_chunker *c, const fp_statistics *s, int power)
{
    fp_dim samples = s->norm.result.dims[0];
    fp_bounds rows = {fp_dim_mul(dims_of(c), samples, fp_dim_of(power - 1)),
                      fp_dim_mul(dims_of(c), samples, fp_dim_of(power)), 1};
    return mean_of(c, &s->norm, &s->norm.result, fp_chunk_slice(c, s->sums, 0, rows, false));
}

/* Gives the numbers for each channel of each sample as a list. */
static fp_value *listed(const fp_chunker *c, const fp_meaning *norm, fp_value *x)
{
    fp_dim count = fp_dim_product(dims_of(c), norm->result.dims, 2);
    return fp_chunk_reshape(c, x, 1, &count);
}

/* A list of the same number throughout, which is stored and has no gradient. */
static fp_value *filled(const fp_chunker *c, const fp_meaning *norm, double number)
{
    fp_dim count = fp_dim_product(dims_of(c), norm->result.dims, 2);
    fp_dtype wide = fp_dtype_wide(norm->result.dtype);
    fp_value *zero =
        fp_chunk_make(c, "zero", &(fp_meaning){FP_KIND_FILL, norm->x, .result.dtype = wide});
    zero = fp_chunk_make(c, "zeros",
                         &(fp_meaning){FP_KIND_EXPAND, zero, .result = {.dtype = wide, 1, &count}});
    return fp_make_binary(c->p, "filled", FP_KIND_ADD, zero, (fp_operand){.number = number});
}

void fp_finish_statistics(const fp_chunker *c, fp_statistics *s)
{
    const fp_meaning *norm = &s->norm;
    fp_value *error = moment(c, s, 1);
    fp_value *variance =
        combine(c, FP_KIND_SUB, moment(c, s, 2), combine(c, FP_KIND_MUL, error, error));
    variance = fp_make_binary(c->p, "guarded", FP_KIND_ADD, variance,
                              (fp_operand){.number = norm->norm.epsilon});
    fp_value *deviation =
        fp_make(c->p, "root", &(fp_meaning){FP_KIND_SQRT, variance, .operands = {{variance}}});
    s->zeros = filled(c, norm, 0);
    s->ones = filled(c, norm, 1);
    int rank = norm->result.rank;
    fp_value *gain = along_channels(c, norm, widened(c, norm->weight), rank);
    gain = combine(c, FP_KIND_DIV, gain ? gain : combine(c, FP_KIND_DIV, deviation, deviation),
                   deviation);
    fp_value *shift = combine(c, FP_KIND_MUL, combine(c, FP_KIND_ADD, s->guess, error), gain);
    shift =
        norm->bias
            ? combine(c, FP_KIND_SUB, along_channels(c, norm, widened(c, norm->bias), rank), shift)
            : fp_make_binary(c->p, "negated", FP_KIND_MUL, shift, (fp_operand){.number = -1});
    s->gain = listed(c, norm, gain);
    s->shift = listed(c, norm, shift);
}

fp_value *fp_apply_statistics(const fp_chunker *c, const fp_statistics *s, fp_value *piece)
{
    fp_type type = piece->type;
    bool is_one = fp_dim_is(type.dims[0], 1);
    fp_dim *dims = FP_COPY(c->p->scratch, type.dims, type.rank);
    dims[0] = fp_dim_of(1);
    dims[1] = s->gain->type.dims[0];
    fp_meaning m = {FP_KIND_BATCH_NORM,
                    is_one ? piece : fp_chunk_reshape(c, piece, type.rank, dims),
                    s->gain,
                    s->shift,
                    {.dtype = type.dtype, type.rank, dims},
                    .norm = {NO_EPSILON, .mean = s->zeros, .variance = s->ones}};
    fp_value *normed = fp_chunk_make(c, "normed", &m);
    return is_one ? normed : fp_chunk_reshape(c, normed, type.rank, type.dims);
}
