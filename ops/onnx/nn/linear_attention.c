/* LinearAttention: a recurrence over one matrix of state a head, unrolled. */
#include <math.h>

#include "ops/lower/shorthand.h"
#include "ops/onnx/nn/heads.h"
#include "ops/onnx/nn/shared.h"

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA };
enum { PRESENT_STATE = 1, STATES };

fp_dtype fp_nn_linear_attention_dtype(const fp_rule *c, int output)
{
    return fp_nn_in_dtype(c, output > 0 && fp_has_in(c, PAST_STATE) ? PAST_STATE : QUERY);
}

static fp_status read_operands(fp_rule *c, fp_heads *q, fp_heads *k, fp_heads *v)
{
    for (int i = QUERY; i <= VALUE; i++)
        FP_TRY(fp_need_rank(c, i, 3, 3));
    FP_TRY(fp_heads_read(c, QUERY, "q_num_heads", q));
    FP_TRY(fp_heads_read(c, KEY, "kv_num_heads", k));
    return fp_heads_read(c, VALUE, flag(c, "v_num_heads") ? "v_num_heads" : "kv_num_heads", v);
}

fp_status fp_nn_linear_attention_shape(fp_rule *c)
{
    fp_heads q, k, v;
    FP_TRY(read_operands(c, &q, &k, &v));
    fp_dtype dtype = fp_nn_linear_attention_dtype(c, PRESENT_STATE);
    FP_TRY(SET_OUT(c, PRESENT_STATE, dtype, q.batch, v.heads, k.size, v.size));
    FP_TRY(SET_OUT(c, STATES, dtype, q.batch, q.length, v.heads, k.size, v.size));
    fp_heads y = {q.batch, fp_dim_max(c->dims, q.heads, v.heads), q.length, v.size};
    return fp_heads_set(c, 0, fp_nn_linear_attention_dtype(c, 0), 3, y);
}

/* The decay or the rate, with its heads apart. It may have one head, or one element a head. */
static fp_ex gate(fp_rule *c, int index, fp_heads v)
{
    const fp_type *given = fp_in(c, index);
    if (given->rank != 3)
        return fp_ex_refuse(c->b, "its decay or its beta does not have three axes");
    v.heads = fp_dim_is(given->dims[2], 1) ? given->dims[2] : v.heads;
    v.size = fp_dim_of(given->dims[2].n / v.heads.n);
    return fp_ex_widen(c->b, fp_heads_apart(c, index, v));
}

static fp_ex token(fp_builder *b, fp_ex x, int64_t t)
{
    return fp_ex_widen(b, fp_ex_slice(b, x, 2, t, 1, 1));
}

static fp_ex next_state(fp_rule *c, fp_ex state, fp_ex key, fp_heads v, int64_t t)
{
    fp_builder *b = c->b;
    fp_ex update = token(b, fp_heads_apart(c, VALUE, v), t);
    if (fp_has_in(c, DECAY))
        state =
            times(b, state, fp_ex_unary(b, FP_EXP, transposed(b, token(b, gate(c, DECAY, v), t))));
    if (fp_has_in(c, BETA))
        update =
            times(b, token(b, gate(c, BETA, v), t), minus(b, update, fp_nn_matmul(b, key, state)));
    return plus(b, state, times(b, transposed(b, key), update));
}

static fp_status linear_lower(fp_rule *c)
{
    static const char *const rules[] = {"gated_delta", "delta", "gated", "linear", NULL};
    fp_builder *b = c->b;
    fp_heads q, k, v;
    int rule;
    FP_TRY(read_operands(c, &q, &k, &v));
    FP_TRY(fp_word_attr(c, "update_rule", rules, &rule));
    if (rule != !fp_has_in(c, DECAY) + 2 * !fp_has_in(c, BETA))
        return FP_DECLINE(c, "its inputs do not fit its update rule");
    int steps = 0;
    FP_TRY(fp_nn_count_steps(c, q.length.n, &steps));
    int64_t heads = fp_max(q.heads.n, v.heads.n);
    fp_ex queries = fp_heads_repeat(b, fp_heads_apart(c, QUERY, q), heads);
    fp_ex keys = fp_heads_repeat(b, fp_heads_apart(c, KEY, k), v.heads.n);
    fp_ex state = fp_has_in(c, PAST_STATE) ? wide_in(c, PAST_STATE) : fp_ex_real(b, FP_F32, 0);
    state = fp_ex_broadcast(b, state, FP_SHAPE(q.batch.n, v.heads.n, k.size.n, v.size.n));
    fp_ex outputs[FP_MAX_STEPS], states[FP_MAX_STEPS];
    for (int t = 0; t < steps; t++) {
        state = next_state(c, state, token(b, keys, t), v, t);
        states[t] = fp_ex_unsqueeze(b, state, 1);
        outputs[t] = fp_nn_matmul(b, token(b, queries, t), fp_heads_repeat(b, state, heads));
    }
    double scale = fp_attr_float(c->node, "scale", 0);
    FP_TRY(fp_set_expr(c, PRESENT_STATE, state));
    FP_TRY(fp_set_expr(c, STATES, fp_ex_concat(b, states, steps, 1)));
    return fp_heads_set_expr(c, scaled(b, fp_ex_concat(b, outputs, steps, 2),
                                       scale != 0 ? scale : 1 / sqrt((double)k.size.n)));
}

static const fp_op rows[] = {
    ROW("LinearAttention", 27, 3, 6, .shape = fp_nn_linear_attention_shape,
        .dtype = fp_nn_linear_attention_dtype, .lower = linear_lower),
};

FP_FAMILY(fp_linear_attention_ops, "", rows);
