/* The shapes of results, by kind. Each function sets output 0, in the row's dtype. */
#ifndef FP_OPS_KINDS_SHAPES_H
#define FP_OPS_KINDS_SHAPES_H

#include "ops/kinds/meaning.h"

/* The `shape` of a row that has none of its own. Declines for kinds whose meaning holds the
 * result's shape, such as a reshape: their rows must say how they come by it. */
fp_status fp_shape_by_kind(fp_rule *c);

/* Parts of that, for rules that know more than a meaning holds. All work on input 0. */

/* An output with its shape, but for one axis. */
FP_MUST_USE fp_status fp_set_out_resized(fp_rule *c, int index, fp_dtype dtype, int axis,
                                         fp_dim size);
/* `middle`, between its axes before `head` and those from `tail` on. */
FP_MUST_USE fp_status fp_set_spliced(fp_rule *c, int head, const fp_dim *middle, int count,
                                     int tail);
FP_MUST_USE fp_status fp_set_reduced(fp_rule *c, int index, uint32_t axes, bool keeps_axes);
/* With axes of size 1 where the mask, which is of the result's axes, has them. */
FP_MUST_USE fp_status fp_set_unsqueezed(fp_rule *c, uint32_t axes);
FP_MUST_USE fp_status fp_set_product(fp_rule *c, const fp_type *x, const fp_type *y);

/* The elements that a slice takes of one axis. */
typedef struct {
    fp_dim start, count;
    int64_t step;
} fp_kept_rows;

fp_kept_rows fp_rows_kept_by(fp_dims *dims, fp_bounds bounds, fp_dim size);

/* How many windows fit along an axis of length `in`. With `rounds_up` the last may reach past the
 * padding, but none starts in it. */
FP_MUST_USE fp_status fp_count_windows(fp_rule *c, const fp_slide *slide, bool rounds_up, fp_dim in,
                                       fp_dim *count);
/* The length that a transposed convolution spreads `in` to, before any padding is dropped. */
fp_dim fp_spread_length(fp_dims *dims, const fp_slide *slide, fp_dim in);

#endif
