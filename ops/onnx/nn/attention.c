/* Attention and RotaryEmbedding. */
#include <math.h>

#include "ops/lower/shorthand.h"
#include "ops/onnx/nn/heads.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, VALID_KEYS };
enum { SCORES = 3 }; /* the last output; the two before it are numbered as KEY and VALUE */

static fp_dtype attention_dtype(const fp_rule *c, int output)
{
    return fp_nn_in_dtype(c, output == VALUE ? VALUE : QUERY);
}

static fp_status read_operands(fp_rule *c, fp_heads *q, fp_heads *k, fp_heads *v)
{
    FP_TRY(fp_heads_read(c, QUERY, "q_num_heads", q));
    FP_TRY(fp_heads_read(c, KEY, "kv_num_heads", k));
    return fp_heads_read(c, VALUE, "kv_num_heads", v);
}

static fp_status attention_shape(fp_rule *c)
{
    fp_heads q, k, v;
    fp_dtype dtype = fp_in(c, QUERY)->dtype;
    FP_TRY(read_operands(c, &q, &k, &v));
    FP_TRY(fp_heads_add_past(c, PAST_KEY, &k));
    FP_TRY(fp_heads_add_past(c, PAST_VALUE, &v));
    FP_TRY(fp_heads_set(c, KEY, dtype, 4, k));
    FP_TRY(fp_heads_set(c, VALUE, attention_dtype(c, VALUE), 4, v));
    FP_TRY(SET_OUT(c, SCORES, dtype, q.batch, q.heads, q.length, k.length));
    q.size = v.size;
    return fp_heads_set(c, 0, dtype, fp_in(c, QUERY)->rank, q);
}

static fp_ex with_past(fp_rule *c, int past, fp_ex x)
{
    return fp_has_in(c, past) ? joined(c->b, fp_in_expr(c, past), x, 2) : x;
}

static fp_ex only_where(fp_builder *b, fp_ex allowed, fp_ex scores)
{
    return fp_ex_select(b, allowed, scores, fp_ex_like(b, scores, -INFINITY));
}

/* A mask that is too short hides the keys past its end. */
static fp_ex with_mask(fp_rule *c, fp_ex scores)
{
    fp_builder *b = c->b;
    fp_ex mask = fp_in_expr(c, MASK);
    if (!mask || mask->rank == 0)
        return fp_ex_refuse(b, "its mask is a scalar");
    fp_ex bias = mask->dtype == FP_BOOL ? only_where(b, mask, fp_ex_like(b, scores, 0))
                                        : cast_like(b, mask, scores);
    int64_t missing = fp_max(scores->dims[3] - mask->dims[mask->rank - 1], 0);
    if (missing > 0 && mask->dims[mask->rank - 1] == 1)
        return fp_ex_refuse(b, "runtimes differ on whether its mask broadcasts or is padded");
    bias = fp_ex_pad(b, bias, mask->rank - 1, 0, missing, fp_ex_like(b, scores, -INFINITY));
    return plus(b, scores, fp_ex_broadcast(b, bias, fp_expr_shape(scores)));
}

/* Hides the keys that a query may not see. The result is `scores` itself if there are none. */
static fp_ex masked(fp_rule *c, fp_ex scores)
{
    fp_builder *b = c->b;
    if (!scores)
        return NULL;
    int64_t queries = scores->dims[2];
    fp_ex key = fp_ex_iota(b, scores->dims[3], 3, 4);
    fp_ex start =
        fp_ex_integer(b, FP_I64, fp_has_in(c, PAST_KEY) ? fp_in(c, PAST_KEY)->dims[2].n : 0);
    if (fp_has_in(c, MASK))
        scores = with_mask(c, scores);
    if (fp_has_in(c, VALID_KEYS)) {
        fp_ex valid = fp_nn_along(b, wide_in(c, VALID_KEYS), 0, 4);
        scores = only_where(b, fp_ex_binary(b, FP_LESS, key, valid), scores);
        start = fp_ex_scalar(b, FP_SUB, valid, (double)queries);
    }
    fp_ex ahead = minus(b, key, plus(b, start, fp_ex_iota(b, queries, 2, 4)));
    int64_t left = fp_min(fp_attr_int(c->node, "left_window_size", -1), FP_DIM_LIMIT);
    int64_t right = fp_min(fp_attr_int(c->node, "right_window_size", -1), FP_DIM_LIMIT);
    if (flag(c, "is_causal"))
        right = 0;
    if (left < 0 && right < 0)
        return scores;
    return only_where(b,
                      within(b, ahead, (double)-(left < 0 ? FP_DIM_LIMIT : left),
                             (double)(right < 0 ? FP_DIM_LIMIT : right)),
                      scores);
}

/* Releases of the standard define opsets 23 and 24 in two ways: the cap before or after the mask,
 * and the causal mask with or without regard to the count of valid keys. */
static fp_status check_settled(fp_rule *c, bool is_capped, bool is_masked, int64_t stage)
{
    bool shows_middle = fp_has_out(c, SCORES) && (stage == 1 || stage == 2);
    if (c->node->version < 25 && is_masked && (is_capped || shows_middle))
        return FP_DECLINE(c, "runtimes differ on the order of its mask and its cap");
    if (is_capped && fp_has_out(c, SCORES) && stage < 2)
        return FP_DECLINE(c, "runtimes differ on whether the scores that it gives are capped");
    if (fp_has_in(c, VALID_KEYS) &&
        (fp_has_in(c, PAST_KEY) || (c->node->version < 25 && flag(c, "is_causal"))))
        return FP_DECLINE(c, "runtimes differ on where its queries stand among its keys");
    if (stage < 0 || stage > 3)
        return FP_DECLINE(c, "attribute 'qk_matmul_output_mode' is out of range");
    return FP_OK;
}

static fp_status attention_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    fp_heads q, k, v;
    FP_TRY(read_operands(c, &q, &k, &v));
    fp_ex keys = with_past(c, PAST_KEY, fp_heads_apart(c, KEY, k));
    fp_ex values = with_past(c, PAST_VALUE, fp_heads_apart(c, VALUE, v));
    double cap = fp_attr_float(c->node, "softcap", 0);
    fp_ex raw = fp_nn_matmul(b, fp_heads_apart(c, QUERY, q),
                             transposed(b, fp_heads_repeat(b, keys, q.heads.n)));
    raw = scaled(b, raw, fp_attr_float(c->node, "scale", 1 / sqrt((double)q.size.n)));
    fp_ex capped = cap > 0 ? scaled(b, fp_ex_unary(b, FP_TANH, scaled(b, raw, 1 / cap)), cap) : raw;
    fp_ex biased = masked(c, capped);
    /* A query that sees no key gives NaN in some runtimes and 0 in others. */
    fp_ex weights = fp_nn_not_nan(b, fp_nn_softmax(b, biased, 1U << 3));
    int64_t stage = fp_attr_int(c->node, "qk_matmul_output_mode", 0);
    FP_TRY(check_settled(c, cap > 0, biased != capped, stage));
    FP_TRY(fp_set_expr(c, KEY, keys));
    FP_TRY(fp_set_expr(c, VALUE, values));
    FP_TRY(fp_set_expr(c, SCORES, (fp_ex[]){raw, capped, biased, weights}[stage]));
    values = cast_like(b, fp_heads_repeat(b, values, q.heads.n), weights);
    return fp_heads_set_expr(c, fp_nn_matmul(b, weights, values));
}

enum { COSINES = 1, SINES, POSITIONS };

/* A cache as [batch, 1, length, pairs]. */
static fp_ex angles(fp_rule *c, int index, int64_t pairs)
{
    fp_ex cache = wide_in(c, index);
    if (fp_has_in(c, POSITIONS))
        cache = fp_ex_take(c->b, cache, fp_nn_places(c->b, fp_in_expr(c, POSITIONS)), 0);
    if (cache && (cache->rank != 3 || cache->dims[2] != pairs))
        return fp_ex_refuse(c->b, "its caches do not have one angle a pair");
    return fp_ex_unsqueeze(c->b, cache, 1);
}

/* Turns pairs of elements: neighbours if interleaved, else one from each half. */
static fp_status rotary_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    fp_heads h;
    FP_TRY(fp_heads_read(c, 0, "num_heads", &h));
    int64_t turned = fp_attr_int(c->node, "rotary_embedding_dim", 0);
    turned = turned ? turned : h.size.n;
    if (turned < 0 || turned > h.size.n || turned % 2 != 0)
        return FP_DECLINE(c, "the part to rotate does not fit a head");
    int64_t pairs = turned / 2, step = flag(c, "interleaved") ? 2 : 1;
    fp_ex x = fp_ex_widen(b, fp_heads_apart(c, 0, h));
    fp_ex re = fp_ex_slice(b, x, 3, 0, pairs, step);
    fp_ex im = fp_ex_slice(b, x, 3, step == 2 ? 1 : pairs, pairs, step);
    fp_ex cosine = angles(c, COSINES, pairs), sine = angles(c, SINES, pairs);
    int axis = step == 2 ? 4 : 3;
    fp_ex y =
        joined(b, fp_ex_unsqueeze(b, minus(b, times(b, cosine, re), times(b, sine, im)), axis),
               fp_ex_unsqueeze(b, plus(b, times(b, sine, re), times(b, cosine, im)), axis), axis);
    y = fp_ex_reshape(b, y, FP_SHAPE(h.batch.n, h.heads.n, h.length.n, turned));
    return fp_heads_set_expr(c,
                             joined(b, y, fp_ex_slice(b, x, 3, turned, h.size.n - turned, 1), 3));
}

static const fp_op rows[] = {
    ROW("Attention", 23, 3, 7, .kind = FP_KIND_ATTENTION, .shape = attention_shape,
        .dtype = attention_dtype, .lower = attention_lower, .operand = PAST_KEY),
    ROW("RotaryEmbedding", 23, 3, 4, FP_ANY_RANK, .shape = fp_shape_as_input,
        .lower = rotary_lower),
};

FP_FAMILY(fp_attention_ops, "", rows);
