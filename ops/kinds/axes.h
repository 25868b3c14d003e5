/* Axis maps: which part of each operand a part of a result is computed from. */
#ifndef FP_OPS_KINDS_AXES_H
#define FP_OPS_KINDS_AXES_H

#include "ops/kinds/meaning.h"

#define FP_WHOLE (-1)

/* The axis of an operand that an axis of the result runs along. Cut `stride` rows off either end of
 * the operand, and the node gives its result less `spread` rows at that end. The rows that are left
 * are as they were, but for those computed from the `halo` rows of the operand next to a cut.
 * The halo is also no less than the rows that the node adds, so that a piece of the operand is
 * never shorter than its share: a reflection and a norm's statistics rely on that. */
typedef struct fp_reach {
    int axis; /* FP_WHOLE if every part of the result needs all of the operand */
    int64_t stride, spread, halo;
    bool needs_statistics; /* a norm: this holds once it is given the statistics of the whole */
} fp_reach;

/* Fills a reach for each of the node's inputs, given an axis of its first result. False if every
 * row of that axis depends on all, or on where it lies. A reshape has no such map: its elements
 * keep their order, and that says more. */
bool fp_follow_axis(const fp_node *node, const fp_meaning *meaning, int axis, fp_reach *reaches);
/* The same for an axis of `x` that a sum, a mean or a plain product adds up along. The totals of
 * its parts then add up to the whole's. */
bool fp_follow_summed_axis(const fp_node *node, const fp_meaning *meaning, int axis,
                           fp_reach *reaches);

/* For a row's `follow`, which is called only if its operands and result have ranks. */

/* Has an input run along the result row for row, if they are as long. */
bool fp_reach_rows(const fp_rule *c, int axis, int input, int own_axis, fp_reach *reaches);
/* Input 0 is a stack of matrices, each of which is treated alike. */
bool fp_follow_matrices(fp_rule *c, int axis, fp_reach *reaches);
/* Input 0 is a stack of rows, and all others are weights or single numbers. */
bool fp_follow_rows(fp_rule *c, int axis, fp_reach *reaches);
/* Channels become blocks of the last two axes, or the reverse. */
bool fp_follow_shuffle(fp_rule *c, int axis, fp_reach *reaches);
/* Input 1 picks elements of input 0 along `picked`, which may count from the end. */
bool fp_follow_picks(fp_rule *c, int axis, int64_t picked, fp_reach *reaches);

#endif
