/* The plan: all that foldplan has to say about a model, as plain data with no pointer into a graph.
 * The terminal summary, the JSON and the drawings are made from this alone.
 *
 * Sizes are bytes, FP_NO_SIZE when unknown. A `node` or `value` is an index into `graph`, or -1. */
#ifndef FP_PLANNER_PLAN_PLAN_H
#define FP_PLANNER_PLAN_PLAN_H

#include "planner/plan/compile.h"
#include "planner/plan/fold.h"
#include "planner/plan/graph.h"
#include "planner/plan/run.h"

#define FP_PLAN_FORMAT_VERSION 1

typedef struct {
    const char *path;
    const char *format; /* "onnx" or "pt2" */
    int64_t node_count; /* as read, subgraphs included */
    int64_t weight_bytes;
} fp_plan_model;

typedef struct {
    const char *name;
    int64_t low, high; /* its range; `high` is FP_NO_SIZE where there is no limit */
    int64_t value;     /* as planned */
    bool is_assumed;   /* the user gave no value */
} fp_plan_dim;

typedef struct {
    const char *name;
    double seconds;
} fp_plan_phase;

typedef struct {
    const char *command; /* "fold", "plan" or "split" */
    fp_verdict fits;
    const char *fits_reason; /* one sentence */
    int64_t host_budget, device_budget;
    fp_plan_model model;
    FP_LIST(fp_plan_dim) dims;
    fp_plan_graph graph; /* after folding */
    fp_plan_fold fold;
    fp_plan_run run;
    fp_plan_compile compile;
    FP_LIST(fp_plan_phase) phases; /* measured */
    FP_LIST(const char *) warnings;
    bool was_loaded; /* from JSON, rather than made by this job */
} fp_plan;

static inline bool fp_plan_has_budget(const fp_plan *plan)
{
    return plan->host_budget != FP_NO_SIZE || plan->device_budget != FP_NO_SIZE;
}

/* The budget that the run is held against. */
static inline int64_t fp_run_budget(const fp_plan *plan)
{
    return plan->run.is_on_host ? plan->host_budget : plan->device_budget;
}

#endif
