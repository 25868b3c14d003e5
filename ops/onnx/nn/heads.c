/* Moves between attention's two layouts, in shapes and in recipes. */
#include "ops/onnx/nn/heads.h"

#include "ops/lower/shorthand.h"

fp_status fp_heads_read(fp_rule *c, int index, const char *counter, fp_heads *h)
{
    FP_TRY(fp_need_rank(c, index, 3, 4));
    const fp_dim *dims = fp_in(c, index)->dims;
    if (fp_in(c, index)->rank == 4) {
        *h = (fp_heads){dims[0], dims[1], dims[2], dims[3]};
        return FP_OK;
    }
    int64_t count;
    FP_TRY(fp_nn_count_attr(c, counter, 0, &count));
    fp_dim heads = fp_dim_of(count);
    *h = (fp_heads){dims[0], heads, dims[1], fp_dim_floor_div(c->dims, dims[2], heads)};
    return FP_OK;
}

fp_status fp_heads_set(fp_rule *c, int index, fp_dtype dtype, int rank, fp_heads h)
{
    if (rank == 4)
        return SET_OUT(c, index, dtype, h.batch, h.heads, h.length, h.size);
    return SET_OUT(c, index, dtype, h.batch, h.length, fp_dim_mul(c->dims, h.heads, h.size));
}

fp_status fp_heads_add_past(fp_rule *c, int index, fp_heads *h)
{
    FP_TRY(fp_need_rank(c, index, 4, 4));
    if (fp_has_in(c, index))
        h->length = fp_dim_add(c->dims, h->length, fp_in(c, index)->dims[2]);
    return FP_OK;
}

fp_ex fp_heads_apart(fp_rule *c, int index, fp_heads h)
{
    fp_ex x = fp_in_expr(c, index);
    if (!x || x->rank == 4)
        return x;
    x = fp_ex_reshape(c->b, x, FP_SHAPE(h.batch.n, h.length.n, h.heads.n, h.size.n));
    return fp_ex_move_axis(c->b, x, 2, 1);
}

fp_status fp_heads_set_expr(fp_rule *c, fp_ex y)
{
    return fp_set_expr(c, 0, fp_out(c, 0)->rank == 4 ? y : fp_ex_move_axis(c->b, y, 1, 2));
}

fp_ex fp_heads_repeat(fp_builder *b, fp_ex x, int64_t heads)
{
    if (!x || x->dims[1] == heads)
        return x;
    if (x->dims[1] == 0 || heads % x->dims[1] != 0)
        return fp_ex_refuse(b, "its heads do not divide into groups");
    fp_ex group = over(b, fp_ex_iota(b, heads, 0, 1), fp_ex_integer(b, FP_I64, heads / x->dims[1]));
    return fp_ex_take(b, x, group, 1);
}
