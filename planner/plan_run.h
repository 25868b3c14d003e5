/* The plan's account of running the folded model in one piece. Steps index `order`. */
#ifndef FP_PLANNER_PLAN_RUN_H
#define FP_PLANNER_PLAN_RUN_H

#include "planner/plan_graph.h"

/* One allocation that is not a weight. Views and in-place results share one. */
typedef struct {
    fp_ids values; /* none for a workspace */
    int64_t size_bytes;
    int first, last; /* steps, both inclusive */
    int64_t offset;
} fp_plan_buffer;

typedef struct {
    int64_t live_bytes;          /* tensors other than weights, while the step's node runs */
    int64_t workspace_bytes;     /* what the node takes inside, on top of that */
    const char *workspace_cause; /* such as "im2col columns"; NULL if there is none */
    const char *workspace_basis; /* "exact", "queried", "estimated" or "declared"; or NULL */
} fp_plan_step;

typedef struct {
    int value;
    const char *reason;
} fp_plan_unknown;

typedef struct {
    const char *runtime;
    fp_verdict fits;
    int64_t weight_bytes;
    int64_t activation_peak_bytes; /* inputs, outputs and workspace included */
    int64_t peak_bytes;            /* the two together */
    int64_t context_bytes;         /* the CUDA context; the verdict adds it */
    int64_t slack_bytes;           /* what the allocator holds beyond the peak; likewise */
    int peak_node, peak_step;
    int64_t lower_bound_bytes; /* for activation_peak_bytes, over all orders */
    int64_t arena_bytes;
    fp_ids order; /* the main graph's nodes */
    FP_LIST(fp_plan_step) steps;
    FP_LIST(fp_plan_buffer) buffers;
    FP_LIST(fp_plan_unknown) unknown;
} fp_plan_run;

#endif
