/* The same plan at other sizes of a dimension. */
#ifndef FP_PLANNER_COMPILE_FIT_H
#define FP_PLANNER_COMPILE_FIT_H

#include "planner/compile/compile.h"
#include "planner/compile/resize.h"
#include "planner/run/run.h"

/* All that a plan's run and compile are made from. A what-if changes a copy. */
typedef struct {
    const fp_sized *sized;
    fp_run_options run;
    fp_compile_options compile;
} fp_scenario;

typedef enum { FP_IN_PARTITIONS, FP_IN_ONE_PIECE } fp_fit_goal;

/* Finds a value for the group that meets the goal, where the next does not or is out of its range.
 * Its present value is tried first. FP_NO_SIZE if there is none. */
FP_MUST_USE fp_status fp_fit(fp_arena *arena, const fp_scenario *scenario,
                             const fp_dim_group *group, fp_fit_goal goal, int64_t *largest,
                             fp_error *err);

#endif
