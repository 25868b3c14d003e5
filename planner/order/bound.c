/* Lower bounds on the peak, from the least that must be alive while one task runs.
 *
 * The task's ancestors have run by then and its descendants have not. Any other may be on either
 * side, so long as it follows its own ancestors. A store counts if its maker is before and one of
 * its users is not: the best choice of sides is a minimum cut. */
#include <string.h>

#include "planner/order/network.h"
#include "planner/order/order.h"

/* A flow that is cut short is still a lower bound. */
enum { MOST_STEPS_A_CUT = 2000000 };

int64_t fp_bound_by_operands(const fp_flow *flow)
{
    int64_t always_bytes = 0, most_bytes = flow->start_bytes;
    for (int store = 0; store < flow->store_count; store++)
        if (flow->stores[store].is_held && flow->stores[store].maker == FP_NONE)
            always_bytes += flow->stores[store].size_bytes;
    for (int task = 0; task < flow->task_count; task++) {
        int64_t bytes = always_bytes + flow->workspace_bytes[task];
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

/* Spreads FP_BEFORE to ancestors. Tasks are numbered in a valid order, so one sweep does it. */
static void spread_before(const fp_flow *flow, char *sides)
{
    for (int task = flow->task_count - 1; task >= 0; task--)
        if (sides[task] == FP_BEFORE)
            FP_EACH (before, fp_row_at(flow->earlier, task))
                sides[*before] = FP_BEFORE;
}

/* The task itself counts as after. */
static void find_sides(const fp_flow *flow, int task, char *sides)
{
    memset(sides, FP_EITHER, (size_t)flow->task_count);
    sides[task] = FP_BEFORE;
    spread_before(flow, sides);
    sides[task] = FP_AFTER;
    for (int other = task; other < flow->task_count; other++)
        if (sides[other] == FP_AFTER)
            FP_EACH (after, fp_row_at(flow->later, other))
                sides[*after] = FP_AFTER;
}

static int vertex_of(const char *sides, int task)
{
    if (task == FP_NONE || sides[task] == FP_BEFORE)
        return FP_SOURCE;
    return sides[task] == FP_AFTER ? FP_SINK : FP_FIRST_VERTEX + task;
}

/* Returns the store's bytes if it is alive whatever the cut. */
static int64_t add_store(fp_network *network, const fp_flow *flow, const char *sides, int store)
{
    const fp_store *s = &flow->stores[store];
    int from = vertex_of(sides, s->maker), own = FP_FIRST_VERTEX + flow->task_count + store;
    bool is_needed_after = s->is_held;
    if (from == FP_SINK || !s->size_bytes)
        return 0;
    FP_EACH (user, fp_row_at(flow->users, store))
        is_needed_after |= sides[*user] == FP_AFTER;
    if (is_needed_after && from == FP_SOURCE)
        return s->size_bytes;
    if (is_needed_after) {
        fp_network_add(network, from, FP_SINK, s->size_bytes);
        return 0;
    }
    FP_EACH (user, fp_row_at(flow->users, store))
        if (sides[*user] == FP_EITHER)
            fp_network_add(network, own, vertex_of(sides, *user), FP_UNCUTTABLE);
    if (network->first_arc[own] != FP_NONE)
        fp_network_add(network, from, own, s->size_bytes);
    return 0;
}

/* The fewest bytes alive between the two sides. Settles the tasks that all best cuts agree on. */
static int64_t cut(fp_arena *arena, const fp_flow *flow, char *sides, int64_t *effort)
{
    fp_arena *scratch = fp_arena_child(arena);
    fp_network network =
        fp_network_new(scratch, FP_FIRST_VERTEX + flow->task_count + flow->store_count);
    int64_t bytes = 0, steps = flow->task_count + flow->earlier.start[flow->task_count];
    for (int store = 0; store < flow->store_count; store++)
        bytes += add_store(&network, flow, sides, store);
    for (int task = 0; task < flow->task_count; task++)
        if (sides[task] == FP_EITHER)
            FP_EACH (before, fp_row_at(flow->earlier, task))
                if (sides[*before] == FP_EITHER)
                    fp_network_add(&network, vertex_of(sides, task), vertex_of(sides, *before),
                                   FP_UNCUTTABLE);
    bytes += fp_network_cut(&network, steps + MOST_STEPS_A_CUT, &steps);
    *effort -= steps;

    const bool *is_before = fp_network_side(&network, FP_SOURCE);
    const bool *is_after = fp_network_side(&network, FP_SINK);
    for (int task = 0; task < flow->task_count; task++)
        if (sides[task] == FP_EITHER && is_before[FP_FIRST_VERTEX + task])
            sides[task] = FP_BEFORE;
        else if (sides[task] == FP_EITHER && is_after[FP_FIRST_VERTEX + task])
            sides[task] = FP_AFTER;
    fp_arena_free(scratch);
    return bytes;
}

/* Puts a store's other users before the task, so that it can be overwritten; false if they cannot
 * all be. */
static bool make_last_user(const fp_flow *flow, int task, int store, char *sides)
{
    FP_EACH (user, fp_row_at(flow->users, store)) {
        if (*user != task && sides[*user] == FP_AFTER)
            return false;
        if (*user != task)
            sides[*user] = FP_BEFORE;
    }
    spread_before(flow, sides);
    return true;
}

int64_t fp_bound_by_cut(fp_arena *arena, const fp_flow *flow, int task, char *sides,
                        int64_t *effort)
{
    fp_arena *scratch = fp_arena_child(arena);
    char *trial = FP_NEW(scratch, char, flow->task_count);
    find_sides(flow, task, sides);
    int64_t least_bytes = cut(scratch, flow, sides, effort);
    FP_EACH (store, fp_row_at(flow->overwrites, task)) {
        find_sides(flow, task, trial);
        if (!make_last_user(flow, task, *store, trial))
            continue;
        int64_t bytes = cut(scratch, flow, trial, effort) - flow->stores[*store].size_bytes;
        if (bytes < least_bytes)
            memcpy(sides, trial, (size_t)flow->task_count);
        least_bytes = fp_min(least_bytes, bytes);
    }
    fp_arena_free(scratch);
    FP_EACH (store, fp_row_at(flow->makes, task))
        least_bytes += flow->stores[*store].size_bytes;
    return least_bytes + flow->workspace_bytes[task];
}
