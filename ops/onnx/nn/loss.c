/* The two classification losses. Scores are [N, C, ...] and labels [N, ...]. */
#include "ops/lower/shorthand.h"

enum { SCORES, LABELS, WEIGHTS };
enum { MEAN, SUM, NONE };

static fp_status read_reduction(fp_rule *c, int *reduction)
{
    FP_TRY(fp_need_rank(c, SCORES, 2, FP_MAX_RANK));
    int rank = fp_in(c, SCORES)->rank;
    FP_TRY(fp_need_rank(c, LABELS, rank - 1, rank - 1));
    FP_TRY(fp_need_rank(c, WEIGHTS, 1, 1));
    return fp_word_attr(c, "reduction", (const char *[]){"mean", "sum", "none", NULL}, reduction);
}

static fp_status loss_shape(fp_rule *c)
{
    const fp_type *scores = fp_in(c, SCORES), *labels = fp_in(c, LABELS);
    int reduction;
    FP_TRY(read_reduction(c, &reduction));
    FP_TRY(fp_set_out_type(c, 1, *scores));
    return fp_set_out(c, 0, scores->dtype, reduction == NONE ? labels->rank : 0, labels->dims);
}

static fp_status set_loss(fp_rule *c, fp_ex log_odds)
{
    fp_builder *b = c->b;
    int reduction;
    FP_TRY(read_reduction(c, &reduction));
    fp_ex labels = fp_ex_unsqueeze(b, wide_in(c, LABELS), 1), zero = fp_ex_like(b, log_odds, 0);
    fp_ex ignored = fp_ex_integer(b, FP_BOOL, false);
    if (fp_attr_find(c->node, "ignore_index"))
        ignored = fp_ex_binary(b, FP_EQUAL, labels,
                               fp_ex_integer(b, FP_I64, fp_attr_int(c->node, "ignore_index", 0)));
    labels = fp_nn_places(b, fp_ex_select(b, ignored, fp_ex_like(b, labels, 0), labels));
    if (!labels || !log_odds)
        return fp_set_expr(c, 0, NULL);
    fp_ex weights = fp_has_in(c, WEIGHTS)
                        ? fp_ex_take(b, wide_in(c, WEIGHTS), labels, 0)
                        : fp_ex_broadcast(b, fp_ex_like(b, log_odds, 1), fp_expr_shape(labels));
    fp_ex loss =
        fp_ex_unary(b, FP_NEG, times(b, fp_ex_take_along(b, log_odds, labels, 1), weights));
    loss = fp_ex_select(b, ignored, zero, loss);
    uint32_t all = axes_from(0, labels->rank);
    if (reduction != NONE)
        loss = fp_ex_reduce(b, FP_ADD, loss, all);
    if (reduction == MEAN)
        loss = over(b, loss, fp_ex_reduce(b, FP_ADD, fp_ex_select(b, ignored, zero, weights), all));
    return fp_set_expr(c, 0, loss);
}

static fp_status likelihood_lower(fp_rule *c)
{
    return set_loss(c, wide_in(c, SCORES));
}

static fp_status cross_entropy_lower(fp_rule *c)
{
    fp_ex log_odds = fp_nn_log_softmax(c->b, fp_in_expr(c, SCORES), 1U << 1);
    FP_TRY(fp_set_expr(c, 1, log_odds));
    return set_loss(c, log_odds);
}

static const fp_op rows[] = {
    ROW("NegativeLogLikelihoodLoss", 12, 2, 3, .shape = loss_shape, .lower = likelihood_lower),
    ROW("SoftmaxCrossEntropyLoss", 12, 2, 3, .shape = loss_shape, .lower = cross_entropy_lower),
};

FP_FAMILY(fp_loss_ops, "", rows);
