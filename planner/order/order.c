/* Orders a flow: takes the best heuristic, lowers its highest steps by minimum cuts, then searches.
 * Each stage is skipped once the peak has met the bound. */
#include "planner/order/order.h"

#include <string.h>

/* Steps for each stage: some tens of milliseconds. */
enum { HEURISTIC_EFFORT = 4000000, CUT_EFFORT = 4000000, SEARCH_EFFORT = 2000000 };

typedef struct {
    fp_arena *arena;
    const fp_flow *flow;
    fp_ordering best;
    int64_t *profile;
    int *trial;
    int64_t *trial_profile;
    int64_t pass_cost; /* of one walk over the flow */
} orderer;

/* How far the steps stand above the bound, all together. */
static double excess(const orderer *o, const int64_t *profile)
{
    double total = 0;
    for (int step = 0; step < o->flow->task_count; step++)
        total += (double)fp_max(profile[step] - o->best.bound_bytes, 0);
    return total;
}

/* Keeps the trial order if its peak is lower, or is the same with less excess. */
static bool consider(orderer *o)
{
    size_t count = (size_t)o->flow->task_count;
    int64_t peak_bytes = fp_flow_peak(o->arena, o->flow, o->trial, o->trial_profile);
    if (peak_bytes > o->best.peak_bytes ||
        (peak_bytes == o->best.peak_bytes && excess(o, o->trial_profile) >= excess(o, o->profile)))
        return false;
    o->best.peak_bytes = peak_bytes;
    memcpy(o->best.order, o->trial, count * sizeof *o->trial);
    memcpy(o->profile, o->trial_profile, count * sizeof *o->profile);
    return true;
}

static bool is_done(const orderer *o)
{
    return o->best.peak_bytes <= o->best.bound_bytes;
}

static void try_heuristics(orderer *o)
{
    bool can_hasten = 2 * FP_HEURISTICS * o->pass_cost < HEURISTIC_EFFORT;
    for (fp_heuristic heuristic = 0; heuristic < FP_HEURISTICS && !is_done(o); heuristic++) {
        fp_order_by(o->arena, o->flow, heuristic, o->trial);
        if (can_hasten)
            fp_order_hasten(o->arena, o->flow, o->best.bound_bytes, o->trial);
        consider(o);
    }
}

/* Moves tasks to their side of `task`, and changes nothing else. */
static bool try_cut(orderer *o, int task, const char *sides, int last_side_before)
{
    int count = o->flow->task_count, placed = 0;
    for (int step = 0; step < count; step++)
        if (sides[o->best.order[step]] <= last_side_before)
            o->trial[placed++] = o->best.order[step];
    o->trial[placed++] = task;
    for (int step = 0; step < count; step++)
        if (sides[o->best.order[step]] > last_side_before && o->best.order[step] != task)
            o->trial[placed++] = o->best.order[step];
    return consider(o);
}

/* The highest step above the bound whose task has not been cut at since it last changed height. */
static int next_to_cut(const orderer *o, const int64_t *cut_at_bytes)
{
    int highest = FP_NONE;
    for (int step = 0; step < o->flow->task_count; step++)
        if (o->profile[step] > (highest == FP_NONE ? o->best.bound_bytes : o->profile[highest]) &&
            o->profile[step] != cut_at_bytes[o->best.order[step]])
            highest = step;
    return highest;
}

static void try_cuts(orderer *o, int64_t effort)
{
    char *sides = FP_NEW(o->arena, char, o->flow->task_count);
    int64_t *cut_at_bytes = FP_NEW(o->arena, int64_t, o->flow->task_count);
    for (int step; effort > 0 && (step = next_to_cut(o, cut_at_bytes)) != FP_NONE;) {
        int task = o->best.order[step];
        cut_at_bytes[task] = o->profile[step];
        int64_t least_bytes = fp_bound_by_cut(o->arena, o->flow, task, sides, &effort);
        o->best.bound_bytes = fp_max(o->best.bound_bytes, least_bytes);
        if (cut_at_bytes[task] <= o->best.bound_bytes)
            continue;
        effort -= o->pass_cost;
        if (!try_cut(o, task, sides, FP_BEFORE))
            try_cut(o, task, sides, FP_EITHER);
    }
}

/* Small stores multiply the orders to try, and leaving them out can only lower a peak. What is then
 * proved impossible is impossible with them too. */
static void bound_coarsely(orderer *o, int64_t least_bytes, int64_t effort)
{
    fp_arena *scratch = fp_arena_child(o->arena);
    fp_flow coarse = *o->flow;
    fp_store *stores = FP_COPY(scratch, coarse.stores, coarse.store_count);
    for (int store = 0; store < coarse.store_count; store++)
        if (stores[store].maker != FP_NONE && stores[store].size_bytes < least_bytes)
            stores[store].size_bytes = 0;
    coarse.stores = stores;
    fp_ordering trial = o->best;
    trial.order = FP_COPY(scratch, o->best.order, coarse.task_count);
    fp_order_search(scratch, &coarse, &trial, effort);
    o->best.bound_bytes = trial.bound_bytes;
    fp_arena_free(scratch);
}

fp_ordering fp_order_tasks(fp_arena *arena, const fp_flow *flow)
{
    int count = flow->task_count;
    int *order = fp_identity(arena, count);
    fp_arena *scratch = fp_arena_child(arena);
    orderer o = {scratch,
                 flow,
                 {order},
                 FP_NEW(scratch, int64_t, count),
                 FP_NEW(scratch, int, count),
                 FP_NEW(scratch, int64_t, count),
                 count + flow->earlier.start[count]};
    int64_t given_bytes = o.best.peak_bytes = fp_flow_peak(scratch, flow, order, o.profile);
    o.best.bound_bytes = fp_bound_by_operands(flow);

    try_cuts(&o, 1); /* one cut often proves the given order best */
    try_heuristics(&o);
    try_cuts(&o, CUT_EFFORT);
    if (!is_done(&o))
        fp_order_search(scratch, flow, &o.best, SEARCH_EFFORT);
    if (!is_done(&o))
        bound_coarsely(&o, o.best.peak_bytes / 256, 2 * (int64_t)SEARCH_EFFORT);
    for (int step = 0; step < count && o.best.peak_bytes == given_bytes; step++)
        order[step] = step;
    fp_arena_free(scratch);
    return o.best;
}
