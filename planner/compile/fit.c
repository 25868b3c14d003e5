/* --fit: doubles a dimension until the plan breaks, then bisects. */
#include <string.h>

#include "planner/compile/advice.h"

typedef struct {
    fp_arena *arena;
    const fp_scenario *scenario;
    const fp_plan_dim *dim;
    bool in_one_piece;
} question;

static fp_status plan_at(fp_arena *arena, const question *q, int64_t value, bool *fits,
                         fp_error *err)
{
    const fp_scenario *scenario = q->scenario;
    fp_bindings bindings = {0};
    FP_EACH (binding, *scenario->sized->bindings)
        FP_PUSH(arena, bindings,
                strcmp(binding->name, q->dim->name) ? *binding
                                                    : (fp_binding){binding->name, value});
    fp_sized sized;
    fp_plan_run run;
    FP_TRY(fp_size_model(arena, scenario->sized->model, &bindings, &sized, err));
    FP_TRY(fp_plan_running(arena, &sized, &scenario->run, &run, err));
    if (q->in_one_piece) {
        *fits = run.fits != FP_DOES_NOT_FIT;
    } else {
        fp_plan_compile compile;
        fp_plan_compiling(arena, &sized, &run, &scenario->compile, &compile);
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

/* Starts from the planned value, which the model is known to accept. */
static fp_status find_largest(const question *q, int64_t *largest, fp_error *err)
{
    int64_t least = fp_max(q->dim->low, 1);
    int64_t most = q->dim->high == FP_NO_SIZE ? FP_DIM_LIMIT : q->dim->high;
    int64_t good = least - 1, bad = most + 1;
    for (int64_t next = fp_min(fp_max(q->dim->value, least), most); bad - good > 1;) {
        bool fits;
        FP_TRY(fits_at(q, next, &fits, err));
        *(fits ? &good : &bad) = next;
        next = bad > most ? fp_min(2 * good, most) : good + (bad - good) / 2;
    }
    *largest = good < least ? FP_NO_SIZE : good;
    return FP_OK;
}

fp_status fp_fit(fp_arena *arena, const fp_scenario *scenario, const fp_plan_dim *dim,
                 fp_plan_fit *fit, fp_error *err)
{
    fit->dim = dim->name;
    FP_TRY(find_largest(&(question){arena, scenario, dim, false}, &fit->largest, err));
    return find_largest(&(question){arena, scenario, dim, true}, &fit->largest_one_piece, err);
}
