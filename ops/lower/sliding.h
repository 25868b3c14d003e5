/* Convolutions and pools as recipes, for the operators of any dialect. As in formulas.h, results
 * are wide and NULL passes through. */
#ifndef FP_OPS_LOWER_SLIDING_H
#define FP_OPS_LOWER_SLIDING_H

#include "recipe/build.h"

/* How a window moves along one axis. */
typedef struct {
    int64_t size, stride, dilation;
    int64_t before, after; /* padding; the last window of a pool may reach past it */
    int64_t count;         /* the length of the result */
} fp_slide;

/* It moves along the last `rank` axes of a tensor. */
typedef struct {
    int rank;
    fp_slide axes[FP_MAX_RANK];
} fp_window;

/* The distance from a window's first element to just past its last. */
int64_t fp_slide_span(const fp_slide *slide);

/* x[N, C, space...] by w[M, C / groups, kernel...], padded with zeros. */
fp_ex fp_nn_conv(fp_builder *b, fp_ex x, fp_ex w, int64_t groups, const fp_window *window);
/* x[N, C, space...] by w[C, M / groups, kernel...]. Of the full result, `before` elements are
 * dropped and `count` kept, with zeros past its end. */
fp_ex fp_nn_conv_transpose(fp_builder *b, fp_ex x, fp_ex w, int64_t groups,
                           const fp_window *window);

fp_ex fp_nn_sum_pool(fp_builder *b, fp_ex x, const fp_window *window);
/* What lies past the padding never counts. */
fp_ex fp_nn_average_pool(fp_builder *b, fp_ex x, const fp_window *window, bool count_padding);
/* A NaN wins. */
fp_ex fp_nn_max_pool(fp_builder *b, fp_ex x, const fp_window *window);
/* The row-major place of each window's first maximum among the window's axes of `x`, in int64. A
 * window with a NaN is a fault. */
fp_ex fp_nn_max_pool_places(fp_builder *b, fp_ex x, const fp_window *window);

#endif
