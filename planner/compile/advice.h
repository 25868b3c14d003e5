/* What to change. Each item is simulated before it is offered. */
#ifndef FP_PLANNER_COMPILE_ADVICE_H
#define FP_PLANNER_COMPILE_ADVICE_H

#include "planner/compile/fit.h"

/* Appends to plan->compile.advice. `plan` is the scenario's. */
FP_MUST_USE fp_status fp_advise(fp_arena *arena, const fp_scenario *scenario, fp_plan *plan,
                                fp_error *err);

#endif
