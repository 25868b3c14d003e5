/* The runtimes that --runtime can name. Each is a folder here, and a row in runtimes.c. */
#ifndef FP_PLANNER_RUNTIMES_RUNTIMES_H
#define FP_PLANNER_RUNTIMES_RUNTIMES_H

#include "planner/run/run.h"

extern const fp_runtime_model fp_arena_runtime, fp_onnxruntime, fp_onnxruntime_cpu,
    fp_onnxruntime_cuda, fp_torch_runtime, fp_inductor_runtime;

const fp_runtime_model *fp_default_runtime(fp_dialect dialect);

/* Reads "NAME" or "NAME,KEY=VALUE,..." into the options' `runtime` and `changed_keys`. */
FP_MUST_USE fp_status fp_runtime_parse(fp_arena *arena, const char *text, fp_run_options *options,
                                       fp_error *err);

#endif
