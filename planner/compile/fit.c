/* Doubles a dimension until the plan breaks, then bisects. */
#include "planner/compile/fit.h"

#include <string.h>

#include "planner/compile/slack.h"
#include "planner/run/program.h"

static bool mentions(const char *text, const fp_texts *names)
{
    FP_EACH (name, *names)
        if (strstr(text, *name))
            return true;
    return false;
}

fp_bindings fp_resize_bindings(fp_arena *arena, fp_bindings *bindings, fp_resize change)
{
    fp_bindings changed = {0};
    FP_EACH (name, change.names) {
        fp_bindings_set(arena, &changed, *name, change.value);
        fp_bindings_set(arena, bindings, *name, change.value);
    }
    FP_EACH (binding, *bindings) {
        if (fp_bindings_find(&changed, binding->name) || !mentions(binding->name, &change.names))
            continue;
        int64_t value = fp_dim_formula(arena, binding->name, bindings, binding->name);
        if (value >= 0)
            fp_bindings_set(arena, &changed, binding->name, binding->value = value);
    }
    return changed;
}

fp_status fp_scenario_at(fp_arena *arena, const fp_scenario *scenario, fp_resize change,
                         fp_scenario *what_if, fp_error *err)
{
    fp_bindings *bindings = FP_NEW(arena, fp_bindings, 1);
    FP_EACH (binding, *scenario->sized->input_bindings)
        fp_bindings_set(arena, bindings, binding->name, binding->value);
    fp_resize_bindings(arena, bindings, change);
    fp_sized *sized = FP_NEW(arena, fp_sized, 1);
    *what_if = *scenario;
    what_if->sized = sized;
    return fp_size_model(arena, scenario->sized->model, bindings, sized, err);
}

typedef struct {
    fp_arena *arena;
    const fp_scenario *scenario;
    fp_texts names;
    fp_fit_goal goal;
} question;

static fp_status plan_at(fp_arena *arena, const question *q, int64_t value, bool *fits,
                         fp_error *err)
{
    fp_scenario what_if;
    fp_plan_run run;
    FP_TRY(fp_scenario_at(arena, q->scenario, (fp_resize){q->names, value}, &what_if, err));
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
    *fits = false;
    fp_status status = plan_at(scratch, q, value, fits, err);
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
fp_status fp_fit(fp_arena *arena, const fp_scenario *scenario, fp_texts names,
                 const fp_plan_dim *range, fp_fit_goal goal, int64_t *largest, fp_error *err)
{
    question q = {arena, scenario, names, goal};
    int64_t least = fp_max(range->low, 1), good = least - 1;
    int64_t most = range->high == FP_NO_SIZE ? FP_DIM_LIMIT : range->high;
    FP_TRY(bisect(&q, fp_min(fp_max(range->value, least), most), most, &good, most + 1, err));
    if (good >= least && scenario->run.runtime->is_erratic)
        FP_TRY(look_above(&q, most, &good, err));
    *largest = good < least ? FP_NO_SIZE : good;
    return FP_OK;
}
