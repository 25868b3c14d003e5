/* What to change. Each item is simulated before it is offered. */
#ifndef FP_PLANNER_COMPILE_ADVICE_H
#define FP_PLANNER_COMPILE_ADVICE_H

#include "planner/compile/compile.h"
#include "planner/run.h"

/* All that a plan's run and compile are made from. A what-if changes a copy. */
typedef struct {
    const fp_sized *sized;
    fp_run_options run;
    fp_compile_options compile;
} fp_scenario;

/* Appends to plan->compile.advice. `plan` is the scenario's. */
FP_MUST_USE fp_status fp_advise(fp_arena *arena, const fp_scenario *scenario, fp_plan *plan,
                                fp_error *err);

/* Finds the largest values of `dim` that fit, the other dimensions staying as they are: each fits,
 * and the next does not or is out of the dimension's range. */
FP_MUST_USE fp_status fp_fit(fp_arena *arena, const fp_scenario *scenario, const fp_plan_dim *dim,
                             fp_plan_fit *fit, fp_error *err);

#endif
