/* TfIdfVectorizer: how often each n-gram of a pool occurs in each row of tokens. */
#include <string.h>

#include "ops/lower/indexing.h"
#include "ops/onnx/tensor/operands.h"
#include "recipe/evaluate.h"

/* Each length and each gap adds to the graph's memory. */
enum { MOST_LENGTH = 16, MOST_SKIPPED = 64 };

enum { CHUNK_ELEMENTS = 1 << 15 };

/* A list of numbers, which may be as long as a vocabulary; NULL if there is none of that dtype. */
static fp_ex listed(fp_rule *c, const char *name, fp_dtype dtype)
{
    const fp_attr *attr = fp_attr_find(c->node, name);
    fp_attr_kind kind = attr ? attr->kind : FP_ATTR_OTHER;
    if (kind == FP_ATTR_STORED && attr->tensor->type.dtype == dtype)
        return attr->tensor->weight->data;
    if (kind == FP_ATTR_INTS && dtype == FP_I64)
        return fp_ex_data(c->b, FP_I64, FP_SHAPE(attr->count), attr->integers);
    if (kind == FP_ATTR_FLOATS && dtype == FP_F32)
        return fp_ex_cast(c->b, fp_ex_data(c->b, FP_F64, FP_SHAPE(attr->count), attr->reals),
                          dtype);
    return NULL;
}

/* The highest of a list of indices, found a chunk at a time; -1 if it has none, or a negative one.
 */
static int64_t highest_index(fp_rule *c, fp_ex list)
{
    int64_t highest = -1;
    for (int64_t at = 0; list && at < list->dims[0]; at += CHUNK_ELEMENTS) {
        fp_ex chunk = fp_ex_slice(c->b, list, 0, at, fp_min(CHUNK_ELEMENTS, list->dims[0] - at), 1);
        fp_ex most =
            fp_compute(c, fp_ex_reduce(c->b, FP_MAX, fp_ex_within(c->b, chunk, 0, INT64_MAX), 1));
        if (!most)
            return -1;
        highest = fp_max(highest, fp_leaf_integer(most, 0));
    }
    return highest;
}

static fp_status vectorize_shape(fp_rule *c)
{
    FP_TRY(fp_need_rank(c, 0, 1, 2));
    int64_t highest = highest_index(c, listed(c, "ngram_indexes", FP_I64));
    if (highest < 0)
        return FP_DECLINE(c, "it has no n-grams, or one with a negative index");
    return fp_set_out_resized(c, 0, FP_F32, fp_in(c, 0)->rank - 1,
                              fp_dim_of(fp_add_sat(highest, 1)));
}

/* The counts [rows, grams] of grams[grams, length] in tokens[rows, 1, tokens]. */
static fp_ex occurrences(fp_rule *c, fp_ex tokens, fp_ex grams)
{
    fp_builder *b = c->b;
    int64_t length = grams->dims[1];
    int64_t widest = length == 1 ? 1 : fp_attr_int(c->node, "max_skip_count", 0) + 1;
    bool is_wanted = length >= fp_attr_int(c->node, "min_gram_length", 0) &&
                     length <= fp_attr_int(c->node, "max_gram_length", 0);
    fp_shape shape = FP_SHAPE(tokens->dims[0], grams->dims[0]);
    fp_ex sum = fp_ex_broadcast(b, fp_ex_real(b, FP_F32, 0), shape);
    for (int64_t gap = 1; is_wanted && gap <= widest; gap++) {
        int64_t starts = tokens->dims[2] - (length - 1) * gap;
        if (starts < 1)
            break;
        fp_ex same = fp_ex_binary(b, FP_EQUAL, fp_ex_windows(b, tokens, 2, starts, 1, length, gap),
                                  fp_ex_unsqueeze(b, grams, 1));
        fp_ex found = fp_ex_reduce(b, FP_MIN, fp_ex_cast(b, same, FP_F32), 1U << 3);
        found = fp_ex_reshape(b, fp_ex_reduce(b, FP_ADD, found, 1U << 2), shape);
        sum = fp_ex_binary(b, FP_ADD, sum, found);
    }
    return sum;
}

/* The counts of all n-grams, in the order of the pool, which holds the shortest first. */
static fp_ex count_pool(fp_rule *c, fp_ex tokens)
{
    fp_ex pool = listed(c, "pool_int64s", FP_I64);
    fp_ints starts = fp_attr_ints(c->node, "ngram_counts");
    if (!tokens || !pool || starts.count < 1 || starts.count > MOST_LENGTH ||
        fp_attr_int(c->node, "max_skip_count", 0) > MOST_SKIPPED)
        return fp_ex_refuse(c->b, "its n-grams are not integers, or are too long");
    fp_ex parts[MOST_LENGTH];
    for (int n = 1; n <= starts.count; n++) {
        int64_t start = starts.at[n - 1], end = n < starts.count ? starts.at[n] : pool->dims[0];
        if (start < 0 || end < start || end > pool->dims[0] || (end - start) % n != 0)
            return fp_ex_refuse(c->b, "its pool does not divide into n-grams");
        fp_ex grams = fp_ex_reshape(c->b, fp_ex_slice(c->b, pool, 0, start, end - start, 1),
                                    FP_SHAPE((end - start) / n, n));
        parts[n - 1] = grams ? occurrences(c, tokens, grams) : NULL;
    }
    return fp_ex_concat(c->b, parts, (int)starts.count, 1);
}

/* Runtimes differ on whether the weights are in the order of the pool or of the output. */
static fp_ex weighed(fp_rule *c, fp_ex counts, fp_ex places)
{
    const char *mode = fp_attr_text(c->node, "mode", "");
    if (strcmp(mode, "TF") == 0)
        return counts;
    if (strcmp(mode, "IDF") == 0)
        counts = fp_ex_scalar(c->b, FP_MIN, counts, 1);
    else if (strcmp(mode, "TFIDF") != 0)
        return fp_ex_refuse(c->b, "mode '%.200s' is not known", mode);
    if (!fp_attr_find(c->node, "weights"))
        return counts;
    fp_ex weights = listed(c, "weights", FP_F32);
    fp_ex shifts = fp_ex_binary(c->b, FP_SUB, places, fp_ex_iota(c->b, places->dims[0], 0, 1));
    if (!weights || weights->dims[0] != places->dims[0] || highest_index(c, shifts) != 0)
        return fp_ex_refuse(c->b, "runtimes differ on the order of its weights");
    return fp_ex_binary(c->b, FP_MUL, counts, weights);
}

static fp_status vectorize_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    const fp_type *x = fp_in(c, 0);
    fp_ex places = listed(c, "ngram_indexes", FP_I64);
    int64_t rows = x->rank == 2 ? x->dims[0].n : 1;
    fp_ex tokens = fp_ex_reshape(b, fp_ex_cast(b, fp_in_expr(c, 0), FP_I64),
                                 FP_SHAPE(rows, 1, x->dims[x->rank - 1].n));
    fp_ex counts = count_pool(c, tokens);
    if (counts && counts->dims[1] != places->dims[0])
        return FP_DECLINE(c, "it does not have one index an n-gram");
    fp_ex indices = fp_ex_broadcast(b, places, FP_SHAPE(rows, places->dims[0]));
    fp_ex zeros = fp_ex_broadcast(b, fp_ex_real(b, FP_F32, 0),
                                  FP_SHAPE(rows, fp_out(c, 0)->dims[x->rank - 1].n));
    return fp_set_expr(
        c, 0, weighed(c, fp_ex_scatter(b, zeros, indices, counts, 1, FP_JOIN_ADD), places));
}

static const fp_op rows[] = {
    {"TfIdfVectorizer", 9, .in = {1, 1}, .result_dtype = FP_F32, .shape = vectorize_shape,
     .dtype = fp_dtype_stated, .lower = vectorize_lower},
};

FP_FAMILY(fp_tensor_ngrams, "", rows);
