/* Searches for a better order, one stretch between cut points at a time.
 *
 * Every order has the same tasks before a cut point, so each stretch is a problem of its own, and
 * what is proved of one bounds the whole. */
#include "planner/order/order.h"
#include "planner/order/stretch.h"

enum { WIDEST_BEAM = 256 };

/* By step: does every task before it lead to its task, and every task after it follow from it? */
static bool *find_cut_points(fp_arena *arena, const fp_flow *flow, const int *order,
                             const int *step_of)
{
    int count = flow->task_count;
    bool *is_cut = FP_NEW(arena, bool, count);
    for (int step = 0, reach = 0; step < count; step++) {
        int nearest = count;
        FP_EACH (next, fp_row_at(flow->later, order[step]))
            nearest = (int)fp_min(nearest, step_of[*next]);
        is_cut[step] = reach <= step;
        reach = (int)fp_max(reach, nearest);
    }
    for (int step = count - 1, reach = count; step >= 0; step--) {
        int nearest = -1;
        FP_EACH (before, fp_row_at(flow->earlier, order[step]))
            nearest = (int)fp_max(nearest, step_of[*before]);
        is_cut[step] &= reach >= step;
        reach = (int)fp_min(reach, nearest);
    }
    return is_cut;
}

/* Closes in on the stretch's least peak from both ends, with half of the effort. */
static int64_t bisect(fp_arena *arena, fp_stretch *s, fp_ordering *o, int64_t peak_bytes)
{
    int64_t kept_effort = s->effort / 2, limit_bytes = o->bound_bytes;
    s->effort -= kept_effort;
    while (o->bound_bytes < peak_bytes) {
        fp_outcome outcome = fp_search_exactly(arena, s, &limit_bytes, o->order + s->from);
        if (outcome == FP_GAVE_UP)
            break;
        if (outcome == FP_FOUND)
            peak_bytes = limit_bytes;
        else
            o->bound_bytes = limit_bytes;
        limit_bytes = o->bound_bytes + (peak_bytes - o->bound_bytes) / 2;
    }
    s->effort += kept_effort;
    return peak_bytes;
}

static void improve(fp_arena *arena, fp_stretch *s, fp_ordering *o, int64_t peak_bytes)
{
    peak_bytes = bisect(arena, s, o, peak_bytes);
    for (int width = 1; width <= WIDEST_BEAM && peak_bytes > o->bound_bytes && s->effort > 0;
         width *= 4)
        peak_bytes =
            fp_search_beam(arena, s, width, o->bound_bytes, peak_bytes, o->order + s->from);
}

/* The stretch from `from` on ends after the next cut point. */
static int end_of_stretch(const bool *is_cut, int from, int count)
{
    while (from < count - 1 && !is_cut[from])
        from++;
    return from + 1;
}

static int64_t highest(const int64_t *profile, int from, int to)
{
    int64_t bytes = 0;
    for (int step = from; step < to; step++)
        bytes = fp_max(bytes, profile[step]);
    return bytes;
}

void fp_order_search(fp_arena *arena, const fp_flow *flow, fp_ordering *o, int64_t effort)
{
    int count = flow->task_count, too_high = 0;
    fp_arena *scratch = fp_arena_child(arena);
    fp_stretch s = {fp_walk_begin(scratch, flow), fp_steps_of(scratch, o->order, count),
                    .waits = FP_NEW(scratch, int, count), .ready = FP_NEW(scratch, int, count),
                    .slot = FP_NEW(scratch, int, count)};
    const bool *is_cut = find_cut_points(scratch, flow, o->order, s.step_of);
    int64_t *profile = FP_NEW(scratch, int64_t, count);
    fp_flow_peak(scratch, flow, o->order, profile);
    for (int from = 0, to; from < count; from = to) {
        to = end_of_stretch(is_cut, from, count);
        too_high += highest(profile, from, to) > o->bound_bytes;
    }
    for (int from = 0, to; from < count && effort > 0; from = to) {
        to = end_of_stretch(is_cut, from, count);
        int64_t peak_bytes = highest(profile, from, to);
        if (peak_bytes > o->bound_bytes) {
            /* Most stretches need little, so each may take more than its share. */
            int64_t share = s.effort = fp_min(effort, 2 * effort / too_high--);
            fp_stretch_open(&s, o->order, from, to);
            improve(scratch, &s, o, peak_bytes);
            effort -= share - s.effort;
        }
        for (int step = from; step < to; step++)
            fp_walk_run(&s.walk, o->order[step]);
    }
    o->peak_bytes = fp_flow_peak(scratch, flow, o->order, NULL);
    fp_arena_free(scratch);
}
