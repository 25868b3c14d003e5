/* Orders a flow's tasks for the least peak, and proves how low any order could go. */
#ifndef FP_PLANNER_RUN_ORDER_H
#define FP_PLANNER_RUN_ORDER_H

#include "planner/run/flow.h"

typedef struct {
    int *order;
    int64_t peak_bytes, bound_bytes;
} fp_ordering;

/* Never worse than the given order or any heuristic's. Effort is counted in steps, not time. */
fp_ordering fp_order_tasks(fp_arena *arena, const fp_flow *flow);

/* No order peaks below the task that needs most for its own operands. */
int64_t fp_bound_by_operands(const fp_flow *flow);

#endif
