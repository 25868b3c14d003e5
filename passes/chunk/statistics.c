/* A group or instance norm whose statistics run along the axis that is cut. They are taken first,
 * of the whole operand but a piece at a time, and in at least float32: the mean in one pass, and
 * the squares of the distances from it in a second. Averaging the pieces' own variances would be
 * wrong. */
#include "passes/chunk/chunk.h"

typedef struct {
    const fp_chunker *c;
    fp_meaning m;
    fp_dims *dims;
    fp_dtype wide;
    int axis;
    int64_t pieces;
} norm;

static fp_value *combine(const fp_chunker *c, fp_op_kind kind, fp_value *x, fp_value *y)
{
    return fp_make_binary(c->p, "normed", kind, x, (fp_operand){y});
}

static fp_value *summed(const norm *n, fp_value *x, uint32_t axes)
{
    return fp_make(n->c->p, "sum",
                   &(fp_meaning){FP_KIND_REDUCE, x, .axes = axes, .keeps_axes = true});
}

static fp_value *shaped(const norm *n, fp_op_kind kind, fp_value *x, int rank, const fp_dim *dims)
{
    return fp_chunk_make(n->c, "grouped",
                         &(fp_meaning){kind, x, .result = {.dtype = n->wide, rank, dims}});
}

/* From a sum for each channel to its group's mean, in the same shape. */
static fp_value *mean_of(const norm *n, fp_value *sums)
{
    const fp_type *x = &n->m.x->type;
    fp_dim count = fp_dim_product(n->dims, x->dims + 2, x->rank - 2);
    if (sums && n->m.norm.groups) {
        fp_type by_channel = sums->type;
        fp_dim groups = fp_dim_of(n->m.norm.groups);
        fp_dim grouped[] = {x->dims[0], groups, fp_dim_floor_div(n->dims, x->dims[1], groups)};
        sums = summed(n, shaped(n, FP_KIND_RESHAPE, sums, 3, grouped), 1U << 2);
        sums = shaped(n, FP_KIND_RESHAPE, shaped(n, FP_KIND_EXPAND, sums, 3, grouped),
                      by_channel.rank, by_channel.dims);
        count = fp_dim_mul(n->dims, count, grouped[2]);
    }
    fp_item size = fp_sizer_say(n->c->sizer, count);
    bool is_tensor = size.value && size.value->type.kind == FP_TENSOR;
    fp_operand divisor = {is_tensor ? fp_make_cast(n->c->p, size.value, n->wide) : size.value,
                          (double)size.number};
    return fp_make_binary(n->c->p, "mean", FP_KIND_DIV, sums, divisor);
}

/* Of the elements, or of their squared distances from `mean` if that is given. */
static fp_value *mean_by_pieces(const norm *n, fp_value *mean)
{
    const fp_type *x = &n->m.x->type;
    fp_dim start = fp_dim_of(0);
    fp_value *total = NULL;
    for (int64_t i = 1; i <= n->pieces; i++) {
        fp_dim end = fp_dim_floor_div(n->dims, fp_dim_mul(n->dims, x->dims[n->axis], fp_dim_of(i)),
                                      fp_dim_of(n->pieces));
        fp_value *terms =
            fp_make_cast(n->c->p, fp_chunk_slice(n->c, n->m.x, n->axis, start, end), n->wide);
        if (mean) {
            terms = combine(n->c, FP_KIND_SUB, terms, mean);
            terms = combine(n->c, FP_KIND_MUL, terms, terms);
        }
        fp_value *sums = summed(n, terms, (1U << x->rank) - (1U << 2));
        total = total ? combine(n->c, FP_KIND_ADD, total, sums) : sums;
        start = end;
    }
    return mean_of(n, total);
}

static fp_value *along_channels(const norm *n, fp_value *vector)
{
    fp_dim dims[FP_MAX_RANK];
    for (int axis = 0; axis < n->m.result.rank; axis++)
        dims[axis] = axis == 1 ? n->m.result.dims[1] : fp_dim_of(1);
    return vector ? shaped(n, FP_KIND_RESHAPE, fp_make_cast(n->c->p, vector, n->wide),
                           n->m.result.rank, dims)
                  : NULL;
}

fp_statistics fp_take_statistics(const fp_chunker *c, const fp_node *node, int axis, int64_t pieces)
{
    norm n = {c, .dims = node->graph->model->dims, .axis = axis, .pieces = pieces};
    fp_node_meaning(node, &n.m);
    n.wide = fp_dtype_wide(n.m.x->type.dtype);
    fp_value *mean = mean_by_pieces(&n, NULL), *variance = mean_by_pieces(&n, mean);
    variance = fp_make_binary(c->p, "guarded", FP_KIND_ADD, variance,
                              (fp_operand){.number = n.m.norm.epsilon});
    fp_value *deviation =
        fp_make(c->p, "root", &(fp_meaning){FP_KIND_SQRT, variance, .operands = {{variance}}});
    fp_value *gain =
        n.m.weight ? along_channels(&n, n.m.weight) : combine(c, FP_KIND_DIV, deviation, deviation);
    return (fp_statistics){mean, combine(c, FP_KIND_DIV, gain, deviation),
                           along_channels(&n, n.m.bias)};
}

fp_value *fp_apply_statistics(const fp_chunker *c, const fp_statistics *s, fp_value *piece)
{
    if (!piece || !s->mean)
        return NULL;
    fp_value *y = combine(c, FP_KIND_SUB, fp_make_cast(c->p, piece, s->mean->type.dtype), s->mean);
    y = combine(c, FP_KIND_MUL, y, s->factors);
    return fp_make_cast(c->p, s->shift ? combine(c, FP_KIND_ADD, y, s->shift) : y,
                        piece->type.dtype);
}
