/* Poses a planned run to the streaming solver, and puts its answer in the plan. */
#ifndef FP_PLANNER_COMPILE_RESIDENCY_H
#define FP_PLANNER_COMPILE_RESIDENCY_H

#include "planner/compile/compile.h"
#include "planner/compile/stream.h"

/* `pieces` fit one at a time, but not all together. */
fp_streaming fp_choose_residency(fp_arena *arena, const fp_timeline *timeline,
                                 const fp_chain *chain, fp_limit limit, fp_subchains pieces,
                                 const fp_compile_options *options, const fp_plan_compile *compile);

/* `compile` lists the pieces of `way`, and has the run's peaks for loading them one at a time. */
void fp_note_residency(fp_arena *arena, const fp_streaming *way, const fp_compile_options *options,
                       fp_plan_compile *compile);

/* What the host budget leaves beside Python, PyTorch and CUDA. INT64_MAX without one. */
int64_t fp_host_room_for_weights(const fp_compile_options *options);

#endif
