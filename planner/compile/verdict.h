/* The plan's answer to "will it fit?", in words. */
#ifndef FP_PLANNER_COMPILE_VERDICT_H
#define FP_PLANNER_COMPILE_VERDICT_H

#include "planner/plan/plan.h"

/* Set plan->fits and plan->fits_reason: by the fold alone, or by the fold, build and run. */
void fp_judge_fold(fp_arena *arena, fp_plan *plan);
void fp_judge_plan(fp_arena *arena, fp_plan *plan);

/* "inductor", "TensorRT (assumed)". */
const char *fp_compiler_text(fp_arena *arena, const fp_plan *plan);

/* "in one piece", "in 3 partitions that can all stay resident". There must be partitions. */
const char *fp_partitions_text(fp_arena *arena, const fp_plan_compile *compile);

/* "831MiB": at least `bytes`, in a form that the budget options take. */
const char *fp_budget_text(fp_arena *arena, int64_t bytes);
/* The bytes that this text stands for. */
int64_t fp_budget_rounded(int64_t bytes);

#endif
