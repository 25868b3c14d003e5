/* The shapes of onnxruntime's attention operators. */
#include "ops/kinds/past.h"
#include "ops/lower/shorthand.h"
#include "ops/onnx/nn/heads.h"
#include "ops/onnx/nn/shared.h"

/* Attention and QAttention project their own input. */
enum { PROJECTING_PAST = 4, QUANTIZED_PAST = 8 };

static fp_dtype projecting_dtype(const fp_rule *c, int output)
{
    (void)output;
    return fp_nn_in_dtype(c, c->node->op->operand == QUANTIZED_PAST ? 2 : 0);
}

/* The cache is [2, batch, heads, length, size]. */
static fp_status projecting_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0), *past = fp_in(c, c->node->op->operand);
    int64_t heads;
    FP_TRY(fp_need_rank(c, 0, 3, 3));
    FP_TRY(fp_need_rank(c, 1, 2, 2));
    FP_TRY(fp_need_rank(c, c->node->op->operand, 5, 5));
    FP_TRY(fp_nn_count_attr(c, "num_heads", 0, &heads));
    fp_ints widths = fp_attr_ints(c->node, "qkv_hidden_sizes");
    fp_dim width = widths.count == 3
                       ? fp_dim_of(widths.at[2])
                       : fp_dim_floor_div(c->dims, fp_in(c, 1)->dims[1], fp_dim_of(3));
    fp_dim length = x->dims[1];
    if (past)
        length = flag(c, "past_present_share_buffer") ? past->dims[3]
                                                      : fp_dim_add(c->dims, past->dims[3], length);
    fp_dtype dtype = projecting_dtype(c, 0);
    FP_TRY(SET_OUT(c, 1, dtype, fp_dim_of(2), x->dims[0], fp_dim_of(heads), length,
                   fp_dim_floor_div(c->dims, width, fp_dim_of(heads))));
    return SET_OUT(c, 0, dtype, x->dims[0], x->dims[1], width);
}

/* The inputs, and also the outputs that give back their caches. */
enum { QUERY, KEY, VALUE, SCORES };

/* Reads the query, the key or the value. One that is omitted is packed with the one before it, in
 * [batch, length, heads, 2 or 3, size]. */
static fp_status read_packed(fp_rule *c, int index, fp_heads *h)
{
    while (!fp_has_in(c, index))
        index--;
    const fp_type *x = fp_in(c, index);
    if (x->rank != 5)
        return fp_heads_read(c, index, "num_heads", h);
    *h = (fp_heads){x->dims[0], x->dims[2], x->dims[1], x->dims[4]};
    return FP_OK;
}

enum { PAST_KEY = 6, PAST_LENGTH = 8 };

static fp_status multi_head_shape(fp_rule *c)
{
    fp_heads h[3];
    fp_dtype dtype = fp_in(c, QUERY)->dtype;
    if (!fp_has_in(c, KEY) && fp_in(c, QUERY)->rank != 5)
        return FP_DECLINE(c, "its query is packed in an unknown way");
    for (int i = QUERY; i <= VALUE; i++)
        FP_TRY(read_packed(c, i, &h[i]));
    /* Keys whose heads are apart come from an encoder, and are no part of a growing cache. */
    bool grows = fp_has_in(c, KEY) && fp_in(c, KEY)->rank == 3 && !fp_has_in(c, PAST_LENGTH);
    for (int i = KEY; i <= VALUE && grows; i++) {
        FP_TRY(fp_heads_add_past(c, PAST_KEY + i - KEY, &h[i]));
        FP_TRY(fp_heads_set(c, i, dtype, 4, h[i]));
    }
    if (grows)
        FP_TRY(SET_OUT(c, SCORES, dtype, h[QUERY].batch, h[QUERY].heads, h[QUERY].length,
                       h[KEY].length));
    for (int i = KEY; i <= VALUE && fp_has_in(c, PAST_LENGTH); i++) /* a buffer, written in place */
        if (fp_has_in(c, PAST_KEY + i - KEY))
            FP_TRY(fp_set_out_type(c, i, *fp_in(c, PAST_KEY + i - KEY)));
    h[QUERY].size = h[VALUE].size;
    return fp_heads_set(c, 0, dtype, 3, h[QUERY]);
}

enum { GROUP_PAST_KEY = 3, GROUP_TOTAL_LENGTH = 6 };

/* A cache may be quantized. */
static fp_dtype group_query_dtype(const fp_rule *c, int output)
{
    bool follows_past = (output == KEY || output == VALUE) && fp_has_in(c, GROUP_PAST_KEY);
    return fp_nn_in_dtype(c, follows_past ? GROUP_PAST_KEY : QUERY);
}

/* The cache either grows to the total length, or is a buffer that is long enough already. */
static fp_status group_query_shape(fp_rule *c)
{
    const fp_type *query = fp_in(c, QUERY), *past = fp_in(c, GROUP_PAST_KEY);
    int64_t heads, cache_heads;
    FP_TRY(fp_need_rank(c, QUERY, 3, 3));
    FP_TRY(fp_need_rank(c, GROUP_PAST_KEY, 4, 4));
    FP_TRY(fp_nn_count_attr(c, "num_heads", 0, &heads));
    FP_TRY(fp_nn_count_attr(c, "kv_num_heads", 0, &cache_heads));
    int64_t packed = fp_has_in(c, KEY) ? heads : heads + 2 * cache_heads;
    fp_heads y = {query->dims[0], fp_dim_of(heads), query->dims[1],
                  fp_dim_floor_div(c->dims, query->dims[2], fp_dim_of(packed))};
    fp_dim total = fp_nn_in_size(c, GROUP_TOTAL_LENGTH);
    FP_TRY(SET_OUT(c, SCORES, query->dtype, y.batch, y.heads, y.length, total));
    fp_heads cache = {y.batch, fp_dim_of(cache_heads), total, y.size};
    if (past) {
        bool evicts = flag(c, "sliding_window_cache");
        cache.length = evicts ? past->dims[2] : fp_dim_max(c->dims, past->dims[2], total);
        cache.size = past->dims[3];
    }
    for (int i = KEY; i <= VALUE; i++)
        FP_TRY(fp_heads_set(c, i, group_query_dtype(c, i), 4, cache));
    return fp_heads_set(c, 0, query->dtype, 3, y);
}

/* The state may be kept for several steps, along a new first axis. */
static fp_status linear_shape(fp_rule *c)
{
    if (flag(c, "state_window"))
        return FP_DECLINE(c, "it keeps a window of states");
    return fp_nn_linear_attention_shape(c);
}

/* Only in its plainest form is it the standard operator. */
static fp_status causal_shape(fp_rule *c)
{
    static const char *const extras[] = {"channels_last", "input_channels", "state_length",
                                         "state_update_capacity", "state_window"};
    for (size_t i = 0; i < FP_COUNT(extras); i++)
        if (flag(c, extras[i]))
            return FP_DECLINE(c, "attribute '%s' is not supported", extras[i]);
    if (fp_attr_int(c->node, "state_channels_last", 0) > 0)
        return FP_DECLINE(c, "its state has its channels last");
    return fp_nn_causal_conv_shape(c);
}

#define ATTENTION(rule) .kind = FP_KIND_ATTENTION, .shape = rule

static const fp_op rows[] = {
    ROW("Attention", 1, 2, FP_MANY, ATTENTION(projecting_shape), .operand = PROJECTING_PAST),
    ROW("QAttention", 1, 5, FP_MANY, ATTENTION(projecting_shape), .operand = QUANTIZED_PAST,
        .dtype = projecting_dtype),
    ROW("MultiHeadAttention", 1, 1, FP_MANY, ATTENTION(multi_head_shape), .operand = PAST_KEY),
    ROW("GroupQueryAttention", 1, 1, FP_MANY, ATTENTION(group_query_shape),
        .dtype = group_query_dtype, .operand = GROUP_PAST_KEY, .mode = FP_FILLS_PAST),
    ROW("RotaryEmbedding", 1, 4, 4, FP_ANY_RANK, .shape = fp_shape_as_input),
    ROW("MRotaryEmbedding", 1, 4, 4, FP_ANY_RANK, .shape = fp_shape_as_input),
    ROW("LinearAttention", 1, 3, 6, .shape = linear_shape, .dtype = fp_nn_linear_attention_dtype),
    ROW("LinearAttentionGate", 1, 3, 4, FP_ANY_RANK, .shape = fp_nn_shape_twice),
    ROW("CausalConvWithState", 1, 2, 4, .shape = causal_shape),
};

FP_FAMILY(fp_microsoft_attention_ops, "com.microsoft", rows);
