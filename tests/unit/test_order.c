/* Orders and bounds on random flows, against trying every order. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "planner/order/order.h"
#include "planner/order/stretch.h"

static int pick(uint64_t *seed, int below)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((*seed >> 33) % (uint64_t)below);
}

/* Tasks read recent stores. Some make two stores, some none (views), and some work in place. */
static fp_flow_draft random_draft(fp_arena *arena, uint64_t seed, int tasks)
{
    fp_flow_draft d = {tasks, .workspace_bytes = FP_NEW(arena, int64_t, tasks)};
    FP_PUSH(arena, d.stores, (fp_store){1 + pick(&seed, 20), FP_NONE, true});
    for (int task = 0; task < tasks; task++) {
        int known = (int)d.stores.count, read = FP_NONE;
        for (int reads = pick(&seed, 8) ? 1 + pick(&seed, 2) : 0; reads; reads--) {
            read = known - 1 - pick(&seed, known < 8 ? known : 8);
            FP_PUSH(arena, d.uses, (fp_pair){task, read});
        }
        int makes = pick(&seed, 8) ? 1 + !pick(&seed, 6) : 0;
        bool is_in_place = makes == 1 && read != FP_NONE && !pick(&seed, 3);
        if (is_in_place)
            FP_PUSH(arena, d.overwrites, (fp_pair){task, read});
        for (; makes; makes--) {
            int64_t size = is_in_place ? d.stores.items[read].size_bytes : pick(&seed, 100);
            FP_PUSH(arena, d.stores, (fp_store){size, task, !pick(&seed, 8)});
        }
        if (task && !pick(&seed, 8))
            FP_PUSH(arena, d.follows, (fp_pair){task, pick(&seed, task)});
        d.workspace_bytes[task] = pick(&seed, 4) ? 0 : pick(&seed, 100);
    }
    return d;
}

/* The judge works from the draft and the definitions, with a bit for each task that has run. */

static bool has(uint64_t done, int task)
{
    return task == FP_NONE || (done >> task & 1);
}

static bool is_needed(const fp_flow_draft *d, uint64_t done, int store)
{
    bool is = d->stores.items[store].is_held;
    FP_EACH (use, d->uses)
        is |= use->item == store && !has(done, use->row);
    return is;
}

static bool can_run(const fp_flow_draft *d, uint64_t done, int task)
{
    bool can = !has(done, task);
    FP_EACH (use, d->uses)
        can &= use->row != task || has(done, d->stores.items[use->item].maker);
    FP_EACH (pair, d->follows)
        can &= pair->row != task || has(done, pair->item);
    return can;
}

static int64_t bytes_during(const fp_flow_draft *d, uint64_t done, int task)
{
    int64_t bytes = d->workspace_bytes[task];
    for (int store = 0; store < (int)d->stores.count; store++) {
        const fp_store *s = &d->stores.items[store];
        if (s->maker == task || (has(done, s->maker) && is_needed(d, done, store)))
            bytes += s->size_bytes;
    }
    FP_EACH (pair, d->overwrites)
        if (pair->row == task && !is_needed(d, done | UINT64_C(1) << task, pair->item))
            return bytes - d->stores.items[pair->item].size_bytes;
    return bytes;
}

static int64_t checked_peak(const fp_flow_draft *d, const int *order)
{
    int64_t peak = 0;
    uint64_t done = 0;
    for (int step = 0; step < d->task_count; done |= UINT64_C(1) << order[step++]) {
        assert_true(can_run(d, done, order[step]));
        peak = fp_max(peak, bytes_during(d, done, order[step]));
    }
    return peak;
}

/* Also fills, by task, the least that any order has alive while it runs. */
static int64_t least_peak(fp_arena *arena, const fp_flow_draft *d, int64_t *least_during)
{
    uint64_t sets = UINT64_C(1) << d->task_count;
    int64_t *best = FP_NEW(arena, int64_t, sets);
    for (uint64_t done = 1; done < sets; done++)
        best[done] = INT64_MAX;
    for (int task = 0; task < d->task_count; task++)
        least_during[task] = INT64_MAX;
    for (uint64_t done = 0; done < sets; done++) {
        for (int task = 0; task < d->task_count && best[done] < INT64_MAX; task++) {
            if (!can_run(d, done, task))
                continue;
            int64_t bytes = bytes_during(d, done, task), *next = &best[done | UINT64_C(1) << task];
            *next = fp_min(*next, fp_max(best[done], bytes));
            least_during[task] = fp_min(least_during[task], bytes);
        }
    }
    return best[sets - 1];
}

static int64_t beam_peak(fp_arena *arena, const fp_flow *flow, int width, int *order)
{
    int count = flow->task_count;
    fp_stretch s = {fp_walk_begin(arena, flow),         fp_identity(arena, count),
                    .waits = FP_NEW(arena, int, count), .ready = FP_NEW(arena, int, count),
                    .slot = FP_NEW(arena, int, count),  .effort = INT64_MAX};
    fp_stretch_open(&s, s.step_of, 0, count);
    return fp_search_beam(arena, &s, width, 0, INT64_MAX, order);
}

static void small_flows_get_the_best_order_and_a_bound_that_meets_it(void **state)
{
    (void)state;
    enum { MOST = 12 };
    int improved = 0;
    for (uint64_t seed = 0; seed < 1500; seed++) {
        fp_arena *arena = fp_arena_new();
        fp_flow_draft draft = random_draft(arena, seed, 1 + (int)(seed % MOST));
        fp_flow flow = fp_flow_new(arena, &draft);
        int64_t least_during[MOST], effort = 0, best = least_peak(arena, &draft, least_during);
        char sides[MOST];
        int order[MOST];
        for (int task = 0; task < flow.task_count; task++)
            assert_int_equal(fp_bound_by_cut(arena, &flow, task, sides, &effort),
                             least_during[task]);
        assert_true(fp_bound_by_operands(&flow) <= best);
        assert_int_equal(beam_peak(arena, &flow, 1000, order), best);
        assert_int_equal(checked_peak(&draft, order), best);

        fp_ordering o = fp_order_tasks(arena, &flow);
        assert_int_equal(checked_peak(&draft, o.order), best);
        assert_int_equal(o.peak_bytes, best);
        assert_int_equal(o.bound_bytes, best);
        improved += best < checked_peak(&draft, fp_identity(arena, flow.task_count));
        fp_arena_free(arena);
    }
    assert_true(improved > 500);
}

static void larger_flows_beat_every_heuristic(void **state)
{
    (void)state;
    enum { TASKS = 60 };
    for (uint64_t seed = 0; seed < 30; seed++) {
        fp_arena *arena = fp_arena_new();
        fp_flow_draft draft = random_draft(arena, seed, TASKS);
        fp_flow flow = fp_flow_new(arena, &draft);
        fp_ordering o = fp_order_tasks(arena, &flow);
        assert_int_equal(checked_peak(&draft, o.order), o.peak_bytes);
        assert_true(o.bound_bytes <= o.peak_bytes);
        assert_true(o.peak_bytes <= checked_peak(&draft, fp_identity(arena, TASKS)));
        int order[TASKS];
        for (fp_heuristic heuristic = 0; heuristic < FP_HEURISTICS; heuristic++) {
            fp_order_by(arena, &flow, heuristic, order);
            assert_true(o.peak_bytes <= checked_peak(&draft, order));
        }
        int64_t narrow = beam_peak(arena, &flow, 3, order);
        assert_int_equal(checked_peak(&draft, order), narrow);
        assert_true(o.bound_bytes <= narrow);
        fp_arena_free(arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_flows_get_the_best_order_and_a_bound_that_meets_it),
        cmocka_unit_test(larger_flows_beat_every_heuristic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
