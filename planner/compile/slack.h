/* Holds partitions to the allocator's slack in their own runs. */
#ifndef FP_PLANNER_COMPILE_SLACK_H
#define FP_PLANNER_COMPILE_SLACK_H

#include "planner/compile/fit.h"

/* Cuts again, with more slack, while one of `compile`'s partitions would pass the
 * device budget when run alone. If that does not help, it adds an assumption that says so. */
void fp_allow_for_slack(fp_arena *arena, const fp_scenario *scenario, const fp_plan_run *run,
                        fp_plan_compile *compile);

#endif
