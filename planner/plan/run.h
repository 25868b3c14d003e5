/* The plan's account of running the folded model in one piece. Steps index `order`. */
#ifndef FP_PLANNER_PLAN_RUN_H
#define FP_PLANNER_PLAN_RUN_H

#include "planner/plan/graph.h"

/* One allocation that is not a weight. Views and in-place results share one. */
typedef struct {
    fp_ids values;      /* none for a workspace, or for what earlier calls left behind */
    int64_t size_bytes; /* FP_NO_SIZE when unknown: it then adds nothing to any total */
    int first, last;    /* steps, both inclusive */
    int64_t offset;     /* FP_NO_SIZE when it was not placed */
} fp_plan_buffer;

typedef struct {
    int64_t live_bytes;          /* buffers that are alive while the step's node runs */
    int64_t workspace_bytes;     /* what the node takes inside, on top of that */
    const char *workspace_cause; /* such as "im2col columns"; NULL if there is none */
    const char *workspace_basis; /* "exact", "queried", "estimated" or "declared"; or NULL */
} fp_plan_step;

/* A value, and one sentence about its size. */
typedef struct {
    int value; /* -1 if it is about a node that neither reads nor makes one */
    const char *reason;
} fp_plan_unknown;

typedef FP_LIST(fp_plan_unknown) fp_plan_remarks;

/* A key-value cache. A token is one position of one sequence. */
typedef struct {
    int64_t bytes; /* of one copy, as a call leaves it */
    int64_t bytes_per_token, sequences, length;
    bool is_shared;       /* the run holds one copy, and not two */
    bool can_share;       /* --share-cache does that, for all of it or for some */
    const char *obstacle; /* a clause on a node that needs two copies, or NULL */
    fp_ids past, present; /* values; a cache that is written in place has no `present` */
} fp_plan_cache;

typedef struct {
    const char *runtime;
    bool is_on_host;  /* it takes the host's memory, not the device's */
    const char *note; /* what else a reader must know of that runtime's model, or NULL */
    fp_verdict fits;
    int64_t weight_bytes;
    int64_t activation_peak_bytes; /* inputs, outputs and workspace included */
    int64_t peak_bytes;            /* the two together */
    int64_t context_bytes;         /* the CUDA context; the verdict adds it */
    int64_t slack_bytes;           /* what the allocator holds beyond the peak; likewise */
    int64_t spare_bytes;           /* of that, what it would do without under a tighter budget */
    int64_t allocated_bytes;       /* the peak as the allocator counts it, with its rounding */
    int64_t reserved_bytes;        /* the peak and the slack: what the allocator takes in all */
    int64_t resident_bytes; /* on the CPU: the pages that loading and calls touch; or FP_NO_SIZE */
    int64_t load_bytes;     /* the host's peak while the runtime loads the model; or FP_NO_SIZE */
    int64_t library_bytes;  /* the part of the peak that cuBLAS keeps between nodes */
    const char *peak_basis, *context_basis; /* as `workspace_basis` */
    int peak_node, peak_step;               /* -1 in a graph without nodes */
    int64_t lower_bound_bytes;              /* for activation_peak_bytes, over all orders */
    int64_t given_order_peak_bytes;         /* activation_peak_bytes in the model's own order */
    int64_t arena_bytes;
    const fp_plan_cache *cache; /* or NULL */

    int64_t iterations;     /* the figures above are those of the last of this many calls */
    int64_t decode_steps;   /* or 0: the allocator's figures are for a decode loop this long */
    int64_t growth_bytes;   /* what each further call adds */
    int64_t breaks_at_call; /* the first call, from 1, that passes the budget; or FP_NO_SIZE */

    fp_ids order; /* the main graph's nodes */
    FP_LIST(fp_plan_step) steps;
    FP_LIST(fp_plan_buffer) buffers;
    fp_plan_remarks unknown;   /* left out of the figures, which are then too low */
    fp_plan_remarks bounded;   /* counted at the most that the data could make of them */
    fp_plan_remarks oversized; /* larger than any machine */
} fp_plan_run;

/* What the verdict holds against the budget, apart from the CUDA context. */
static inline int64_t fp_run_needed_bytes(const fp_plan_run *run)
{
    return fp_max(fp_add_sat(run->peak_bytes, run->slack_bytes), run->resident_bytes);
}

#endif
