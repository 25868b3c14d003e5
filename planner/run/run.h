/* Predicts the memory of running a model. */
#ifndef FP_PLANNER_RUN_RUN_H
#define FP_PLANNER_RUN_RUN_H

#include "planner/plan/run.h"
#include "planner/run/hints.h"
#include "planner/run/target.h"

typedef struct fp_runtime_model fp_runtime_model; /* planner/run/program.h */

/* All may be left zero but `runtime` and the budgets. */
typedef struct {
    const fp_runtime_model *runtime;
    unsigned changed_keys; /* a bit for each of its keys that is not at its default */
    bool keep_order;       /* plan the given order, where the runtime would take ours */
    bool reorder;          /* plan our order, even where the runtime could not */
    bool im2col;           /* convolutions unfold columns instead of calling cuDNN */
    bool math_attention;   /* attention materialises its scores */
    bool fuses_attention;  /* attention that the graph spells out runs as one kernel */
    bool skip_offsets;     /* for what-ifs that need only the peak: no offsets, no arena's slack */
    bool joins_weights;    /* they are one allocation, as when they stream */
    int64_t host_budget, device_budget;
    int64_t resident_bytes; /* other models, in the memory that the run takes */
    int iterations;
    bool retain_all;         /* the caller keeps every call's outputs, not just the last one's */
    bool shares_cache;       /* the caller gives a cache's past and present one buffer */
    const fp_hints *hints;   /* for workspace; fp_hints_apply gives a model their outputs */
    const fp_target *target; /* NULL for fp_target_default */
    const fp_oracle *oracle; /* NULL to estimate by formula */
} fp_run_options;

FP_MUST_USE fp_status fp_plan_running(fp_arena *arena, const fp_sized *sized,
                                      const fp_run_options *options, fp_plan_run *run,
                                      fp_error *err);

/* Has `fuses_attention` anything to fuse? */
bool fp_spells_out_attention(const fp_sized *sized);

static inline bool fp_key_is_changed(const fp_run_options *options, int key)
{
    return options->changed_keys >> key & 1;
}

#endif
