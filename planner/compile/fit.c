/* Doubles a dimension until the plan breaks, then bisects. */
#include "planner/compile/fit.h"

#include "planner/compile/slack.h"
#include "planner/run/program.h"

/* How far below a size the search looks for one that the model's guards accept. */
enum { MOST_REFUSED = 256 };

/* The scenario after the change. FP_INVALID if the model cannot run at that size. */
static fp_status scenario_at(fp_arena *arena, const fp_scenario *scenario, fp_resize change,
                             fp_scenario *what_if, fp_error *err)
{
    fp_bindings changes = fp_resize_changes(arena, scenario->sized->input_bindings, change);
    fp_bindings *bindings = fp_bindings_with(arena, scenario->sized->input_bindings, &changes);
    fp_sized *sized = FP_NEW(arena, fp_sized, 1);
    *what_if = *scenario;
    what_if->sized = sized;
    return fp_size_model(arena, scenario->sized->model, bindings, sized, err);
}

typedef struct {
    fp_arena *arena;
    const fp_scenario *scenario;
    const fp_dim_group *group;
    fp_fit_goal goal;
} question;

/* Only guards that the changed dimensions settle by themselves are heeded. */
static bool is_refused(fp_arena *arena, const question *q, int64_t value)
{
    const fp_sized *sized = q->scenario->sized;
    fp_bindings changes =
        fp_resize_changes(arena, sized->input_bindings, (fp_resize){q->group, value});
    FP_EACH (guard, sized->model->guards) {
        fp_figure truth = fp_dim_evaluate(guard->truth, &changes);
        if (truth.certainty == FP_EXACT && !truth.value)
            return true;
    }
    return false;
}

/* The nearest size at or below `value` that the model takes, or FP_NO_SIZE. */
static int64_t accepted_size(const question *q, int64_t value)
{
    fp_arena *scratch = fp_arena_child(q->arena);
    int64_t grain = fp_max(q->group->grain, 1), size = value / grain * grain;
    int64_t least = fp_max(fp_max(q->group->range.low, 1), size - MOST_REFUSED * grain);
    while (size >= least && is_refused(scratch, q, size))
        size -= grain;
    fp_arena_free(scratch);
    return size >= least ? size : FP_NO_SIZE;
}

static fp_status plan_at(fp_arena *arena, const question *q, int64_t value, bool *fits,
                         fp_error *err)
{
    fp_scenario what_if;
    fp_plan_run run;
    FP_TRY(scenario_at(arena, q->scenario, (fp_resize){q->group, value}, &what_if, err));
    if (what_if.sized->cannot_run && !q->scenario->sized->cannot_run)
        return FP_OK;
    FP_TRY(fp_plan_running(arena, what_if.sized, &what_if.run, &run, err));
    if (q->goal == FP_IN_ONE_PIECE) {
        *fits = run.fits != FP_DOES_NOT_FIT;
    } else {
        fp_plan_compile compile;
        fp_plan_with_slack(arena, &what_if, &run, &compile);
        *fits = !compile.misfit;
    }
    return FP_OK;
}

/* A value at which the model cannot run does not fit. */
static fp_status fits_at(const question *q, int64_t value, bool *fits, fp_error *err)
{
    fp_arena *scratch = fp_arena_child(q->arena);
    int64_t size = accepted_size(q, value);
    *fits = false;
    fp_status status = size == FP_NO_SIZE ? FP_OK : plan_at(scratch, q, size, fits, err);
    fp_arena_free(scratch);
    return status == FP_INVALID ? FP_OK : status;
}

/* Narrows a size that fits and one that does not down to neighbours. `bad` may be past `most`. */
static fp_status bisect(const question *q, int64_t next, int64_t most, int64_t *good, int64_t bad,
                        fp_error *err)
{
    while (bad - *good > 1) {
        bool fits;
        FP_TRY(fits_at(q, next, &fits, err));
        *(fits ? good : &bad) = next;
        next = bad > most ? fp_min(2 * *good, most) : *good + (bad - *good) / 2;
    }
    return FP_OK;
}

/* An erratic allocator can take less at a larger size, where a request happens to fit memory that
 * it has already. So sizes up to two fifths larger are sampled too, from the top. */
static fp_status look_above(const question *q, int64_t most, int64_t *good, fp_error *err)
{
    int64_t bad = most + 1;
    for (int64_t tenths = 4; tenths > 0; tenths--) {
        int64_t next = fp_min(*good + fp_ceil_div(*good * tenths, 10), most);
        bool fits = false;
        if (next > *good + 1 && next < bad)
            FP_TRY(fits_at(q, next, &fits, err));
        if (fits) {
            *good = next;
            return bisect(q, next + 1, most, good, bad, err);
        }
        bad = next;
    }
    return FP_OK;
}

/* Starts from the planned value, which the model is known to accept. */
fp_status fp_fit(fp_arena *arena, const fp_scenario *scenario, const fp_dim_group *group,
                 fp_fit_goal goal, int64_t *largest, fp_error *err)
{
    question q = {arena, scenario, group, goal};
    const fp_plan_dim *range = &group->range;
    int64_t least = fp_max(range->low, 1), good = least - 1;
    int64_t most = fp_plan_dim_most(range);
    FP_TRY(bisect(&q, fp_min(fp_max(range->value, least), most), most, &good, most + 1, err));
    if (good >= least && scenario->run.runtime->is_erratic)
        FP_TRY(look_above(&q, most, &good, err));
    *largest = good < least ? FP_NO_SIZE : accepted_size(&q, good);
    return FP_OK;
}
