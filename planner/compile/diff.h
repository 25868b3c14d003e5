/* What changed between two plans. Measured figures, and those that depend on the machine that
 * made a plan, are left out. */
#ifndef FP_PLANNER_COMPILE_DIFF_H
#define FP_PLANNER_COMPILE_DIFF_H

#include "planner/plan/plan.h"

typedef struct {
    const char *what;      /* "run peak"; "node 'conv' (Conv): workspace (im2col columns)" */
    int64_t before, after; /* FP_NO_SIZE when unknown */
} fp_size_change;

typedef FP_LIST(fp_size_change) fp_size_changes;

/* What the old plan had at the counterpart of a step of the new one. A step that only the old plan
 * has counts with the one before it, so that its peak is not lost. */
typedef struct {
    int64_t bytes;         /* activations and workspace; FP_NO_SIZE if the step is new */
    int64_t weight_growth; /* of the weights that are first read here; negative if they shrank */
} fp_step_change;

typedef struct {
    const fp_plan *before, *after;
    const fp_step_change *steps; /* by step of the new plan */
    fp_size_changes totals;      /* by phase */
    fp_size_changes causes;      /* by node, the largest growth first; only what grew */
    fp_texts notes;              /* differences that are no size */
    const char *regression;      /* a reason to fail any gate, or NULL */
} fp_diff;

fp_diff fp_diff_plans(fp_arena *arena, const fp_plan *before, const fp_plan *after);

/* How much a total may grow. One of the two is 0. */
typedef struct {
    int64_t hundredths_of_percent, bytes;
} fp_gate;

/* Reads "5%", or a size. */
FP_MUST_USE fp_status fp_gate_parse(const char *text, fp_gate *gate, fp_error *err);

/* Of the totals that grew by more than the gate allows, the one that grew most; or NULL. */
const fp_size_change *fp_diff_worst(const fp_diff *diff, fp_gate gate);

#endif
