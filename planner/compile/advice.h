/* The wording that all advice shares, and the advice that no option of foldplan stands for: how to
 * export, compile or load the model. Each item is simulated before it is offered. */
#ifndef FP_PLANNER_COMPILE_ADVICE_H
#define FP_PLANNER_COMPILE_ADVICE_H

#include "planner/compile/fit.h"

typedef struct {
    int64_t bytes; /* or FP_NO_SIZE */
    bool is_on_host;
    int64_t run_bytes; /* what the run then takes, which is told in its place; or 0 */
} fp_saving;

/* Less than this would only crowd out the advice that matters. */
int64_t fp_least_saving(const fp_plan *plan);
/* What the plan's partitions save, on the side where the model as it is overflows. */
fp_saving fp_saving_of_partitions(const fp_plan *plan);

/* `action` is an imperative. `way` ends the sentence, as "in one piece" does, or is NULL. It has no
 * command. */
fp_plan_advice fp_advice_of(fp_arena *arena, const char *kind, const char *action, fp_saving saving,
                            fp_verdict then_fits, const char *way);

typedef FP_LIST(fp_plan_advice) fp_plan_advices;

/* Appends to `found`. `plan` is the scenario's. */
FP_MUST_USE fp_status fp_advise_elsewhere(fp_arena *arena, const fp_scenario *scenario,
                                          const fp_plan *plan, fp_plan_advices *found,
                                          fp_error *err);

#endif
