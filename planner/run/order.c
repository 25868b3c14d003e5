/* Orders a flow's tasks. */
#include "planner/run/order.h"

int64_t fp_bound_by_operands(const fp_flow *flow)
{
    int64_t held_bytes = 0, most_bytes = flow->start_bytes;
    for (int store = 0; store < flow->store_count; store++)
        if (flow->stores[store].is_held && flow->stores[store].maker == FP_NONE)
            held_bytes += flow->stores[store].size_bytes;
    for (int task = 0; task < flow->task_count; task++) {
        int64_t bytes = held_bytes + flow->workspace_bytes[task];
        FP_EACH (store, fp_row_at(flow->uses, task))
            if (!flow->stores[*store].is_held || flow->stores[*store].maker != FP_NONE)
                bytes += flow->stores[*store].size_bytes;
        FP_EACH (store, fp_row_at(flow->makes, task))
            bytes += flow->stores[*store].size_bytes;
        fp_row overwrites = fp_row_at(flow->overwrites, task);
        bytes -= overwrites.count ? flow->stores[overwrites.items[0]].size_bytes : 0;
        most_bytes = fp_max(most_bytes, bytes);
    }
    return most_bytes;
}

fp_ordering fp_order_tasks(fp_arena *arena, const fp_flow *flow)
{
    int *order = fp_identity(arena, flow->task_count);
    return (fp_ordering){order, fp_flow_peak(arena, flow, order, NULL), fp_bound_by_operands(flow)};
}
