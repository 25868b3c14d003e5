/* Predicts the memory of running a model. */
#ifndef FP_PLANNER_RUN_H
#define FP_PLANNER_RUN_H

#include "planner/plan_run.h"

typedef enum { FP_RUNTIME_ARENA, FP_RUNTIME_ONNXRUNTIME, FP_RUNTIME_TORCH } fp_runtime;

typedef struct {
    fp_runtime runtime;
    bool keep_order;     /* plan the given order, even where the runtime could choose */
    bool im2col;         /* convolutions unfold columns instead of calling cuDNN */
    bool math_attention; /* attention materialises its scores */
    bool skip_offsets;   /* for what-ifs that need only the peak */
    int64_t device_budget;
} fp_run_options;

FP_MUST_USE fp_status fp_plan_running(fp_arena *arena, const fp_sized *sized,
                                      const fp_run_options *options, fp_plan_run *run,
                                      fp_error *err);

#endif
