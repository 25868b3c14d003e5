/* Formulas of neural networks as recipes, for the operators of any dialect.
 *
 * They follow recipe/build.h: NULL in, NULL out, and `axes` is a mask whose axes become 1. Those
 * that do arithmetic widen their operands and give a wide result, for the caller to round once. */
#ifndef FP_OPS_LOWER_FORMULAS_H
#define FP_OPS_LOWER_FORMULAS_H

#include "recipe/build.h"

/* All elements of `x` along `axis` of a tensor of `rank` whose other axes are 1. */
fp_ex fp_nn_along(fp_builder *b, fp_ex x, int axis, int rank);
/* `x`, but a fault wherever `truth`, which broadcasts, is false. It leaves a node in the graph for
 * those values on which runtimes differ. */
fp_ex fp_nn_provided(fp_builder *b, fp_ex x, fp_ex truth);
/* `x`, but a fault at a NaN. */
fp_ex fp_nn_not_nan(fp_builder *b, fp_ex x);
/* Indices in int64; a fault if negative, where fp_ex_take would count from the end. */
fp_ex fp_nn_places(fp_builder *b, fp_ex indices);
/* NumPy's matmul, vectors included. Integers are exact, and wrap. */
fp_ex fp_nn_matmul(fp_builder *b, fp_ex x, fp_ex y);

/* How many elements a reduction along `axes` combines. */
int64_t fp_nn_reduced_count(fp_ex x, uint32_t axes);
fp_ex fp_nn_mean(fp_builder *b, fp_ex x, uint32_t axes);
/* Squared distances from the mean, summed and divided by their count less `correction`. */
fp_ex fp_nn_variance(fp_builder *b, fp_ex x, uint32_t axes, double correction);
/* The p-th root of the sum of |x| to the p. */
fp_ex fp_nn_norm(fp_builder *b, fp_ex x, uint32_t axes, double p);
/* |x| to the p, and the p-th root; exact for 1 and 2. */
fp_ex fp_nn_abs_power(fp_builder *b, fp_ex x, double p);
fp_ex fp_nn_root(fp_builder *b, fp_ex x, double p);

typedef struct {
    bool last;     /* of equal elements, not the first */
    bool nan_wins; /* else a NaN is a fault */
} fp_arg_rule;

/* The int64 place of the FP_MAX or FP_MIN along `axis`. */
fp_ex fp_nn_arg_extreme(fp_builder *b, fp_map_kind extreme, fp_ex x, int axis, fp_arg_rule rule);

fp_ex fp_nn_log_sum_exp(fp_builder *b, fp_ex x, uint32_t axes);
fp_ex fp_nn_softmax(fp_builder *b, fp_ex x, uint32_t axes);
fp_ex fp_nn_log_softmax(fp_builder *b, fp_ex x, uint32_t axes);

typedef struct {
    fp_ex y; /* (x - mean) * inverse_deviation */
    fp_ex mean, variance;
    fp_ex inverse_deviation; /* 1 / sqrt(variance + epsilon) */
} fp_normalized;

/* By the statistics along `axes`: layer and instance norm, and batch norm in training. */
fp_normalized fp_nn_normalize(fp_builder *b, fp_ex x, uint32_t axes, double epsilon);
/* By given statistics, which broadcast. */
fp_normalized fp_nn_normalize_by(fp_builder *b, fp_ex x, fp_ex mean, fp_ex variance,
                                 double epsilon);
/* By the root mean square; `mean` is NULL. */
fp_normalized fp_nn_normalize_rms(fp_builder *b, fp_ex x, uint32_t axes, double epsilon);
/* x[N, C, ...] by groups of channels; the statistics are [N, groups, 1]. */
fp_normalized fp_nn_normalize_groups(fp_builder *b, fp_ex x, int64_t groups, double epsilon);

/* x * sigmoid(alpha * x). */
fp_ex fp_nn_swish(fp_builder *b, fp_ex x, double alpha);
fp_ex fp_nn_gelu(fp_builder *b, fp_ex x, bool by_tanh);

#endif
