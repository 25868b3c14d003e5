/* The plan's account of compiling: strategies, partitions and advice. */
#ifndef FP_PLANNER_PLAN_COMPILE_H
#define FP_PLANNER_PLAN_COMPILE_H

#include "planner/plan_graph.h"

enum { FP_EAGER, FP_OFFLOAD, FP_FOLDPLAN, FP_STRATEGIES };
enum { FP_PHASE_LOAD, FP_PHASE_FOLD, FP_PHASE_BUILD, FP_PHASE_RUN, FP_PHASES };

typedef struct {
    int64_t host_bytes, device_bytes;
} fp_plan_peaks;

typedef struct {
    int64_t host_peak_bytes, device_peak_bytes;
    fp_verdict fits;
    const char *failed_phase; /* "load", "fold", "build" or "run"; or NULL */
    fp_plan_peaks phases[FP_PHASES];
} fp_plan_strategy;

typedef struct {
    fp_ids nodes; /* a stretch of run.order */
    int64_t weight_bytes, host_peak_bytes, device_peak_bytes;
    int64_t boundary_bytes; /* what crosses the cut after it */
} fp_plan_partition;

typedef struct {
    const char *text;
    int64_t saving_bytes;
} fp_plan_advice;

/* In the JSON, `partitions`, `residency` and `advice` are top-level keys. */
typedef struct {
    const char *compiler;
    FP_LIST(const char *) assumptions;
    fp_plan_strategy strategies[FP_STRATEGIES];
    FP_LIST(fp_plan_partition) partitions;
    const char *residency; /* "all" or "in_turn" */
    int64_t moved_bytes;   /* what one run loads, when partitions take turns */
    FP_LIST(fp_plan_advice) advice;
} fp_plan_compile;

#endif
