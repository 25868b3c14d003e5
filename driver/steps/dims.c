/* Turns --dim and --shape into a value for each dynamic dimension of the inputs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "driver/study.h"

static const fp_symbols *symbols_of(const fp_study *study)
{
    return fp_dims_inputs(study->original->dims);
}

fp_status fp_no_such(fp_arena *arena, const char *option, const char *noun, const char *name,
                     const fp_texts *names, fp_error *err)
{
    fp_suggestion suggestion = {name};
    const char *list = names->count ? "" : "none";
    FP_EACH (other, *names) {
        fp_suggest(&suggestion, *other);
        if (other - names->items < 8)
            list = fp_format(arena, "%s%s'%.60s'", list, *list ? ", " : "", *other);
    }
    const char *help = suggestion.best ? fp_format(arena, "did you mean '%.200s'?", suggestion.best)
                                       : fp_format(arena, "it has %s", list);
    return fp_fail(err, FP_USAGE, "%s: the model has no %s '%.200s'; %s", option, noun, name, help);
}

static fp_status bind_symbol(fp_study *study, const char *option, const fp_symbol *symbol,
                             int64_t value, fp_error *err)
{
    if (value < symbol->range.low || value > symbol->range.high)
        return fp_fail(err, FP_USAGE,
                       "%s: '%.200s' cannot be %" PRId64 ": the model allows at %s %" PRId64,
                       option, symbol->name, value, value < symbol->range.low ? "least" : "most",
                       value < symbol->range.low ? symbol->range.low : symbol->range.high);
    fp_bindings_set(study->job->work, &study->bindings, symbol->name, value);
    return FP_OK;
}

static int64_t by_formula(const fp_study *study, const fp_symbol *symbol, const char *without)
{
    return fp_dim_formula(study->job->work, symbol->name, &study->job->settings.dims, without);
}

static bool is_in_a_formula(const fp_study *study, const char *name)
{
    FP_EACH (symbol, *symbols_of(study))
        if (strstr((*symbol)->name, name) && by_formula(study, *symbol, "") >= 0 &&
            by_formula(study, *symbol, name) < 0)
            return true;
    return false;
}

static fp_status bind_formulas(fp_study *study, fp_error *err)
{
    FP_EACH (symbol, *symbols_of(study)) {
        int64_t value = by_formula(study, *symbol, "");
        if (value >= 0 && !fp_bindings_find(&study->bindings, (*symbol)->name))
            FP_TRY(bind_symbol(study, "--dim", *symbol, value, err));
    }
    return FP_OK;
}

static fp_status bind_dim(fp_study *study, const fp_binding *given, fp_error *err)
{
    const fp_symbol *named = fp_dims_find(study->original->dims, given->name);
    if (named)
        return bind_symbol(study, "--dim", named, given->value, err);
    if (is_in_a_formula(study, given->name))
        return FP_OK;
    fp_texts names = {0};
    FP_EACH (symbol, *symbols_of(study))
        FP_PUSH(study->job->work, names, (*symbol)->name);
    return fp_no_such(study->job->work, "--dim", "dynamic dimension", given->name, &names, err);
}

/* Makes `dim` come out as `size`, if it has one symbol that is still free. */
static fp_status solve(fp_study *study, fp_dim dim, int64_t size, fp_error *err)
{
    int64_t value;
    const fp_symbol *symbol = fp_dim_solve(study->original->dims, dim, size, &value);
    return symbol && !symbol->why ? bind_symbol(study, "--shape", symbol, value, err) : FP_OK;
}

const fp_value *fp_study_find_input(const fp_study *study, const char *name)
{
    const fp_values *inputs = &study->original->graph->inputs;
    const fp_value *named = fp_map_get_text(study->inputs, name);
    size_t position = strtoul(name, NULL, 10);
    bool is_position = !name[strspn(name, "0123456789")] && position < inputs->count;
    return !named && is_position ? inputs->items[position] : named;
}

const fp_value *fp_study_input(const fp_study *study, const char *option, const char *name,
                               fp_error *err)
{
    const fp_value *input = fp_study_find_input(study, name);
    if (input)
        return input;
    fp_texts names = {0};
    FP_EACH (value, study->original->graph->inputs)
        FP_PUSH(study->job->work, names, (*value)->name);
    fp_no_such(study->job->work, option, "input", name, &names, err);
    return NULL;
}

/* On the `last` pass over the shapes, every axis must have come out right. */
static fp_status bind_shape(fp_study *study, const fp_shape_binding *given, bool last,
                            fp_error *err)
{
    const fp_value *input = fp_study_find_input(study, given->input);
    if (!input) /* see inner_shapes.c */
        return FP_OK;
    const fp_type *type = input->declared ? input->declared : &input->type;
    const char *text = fp_type_text(study->job->work, type);
    if (type->rank != given->shape.rank)
        return fp_fail(err, FP_USAGE, "--shape: input '%.200s' is %.400s, not of rank %d",
                       input->name, text, given->shape.rank);
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t size = given->shape.dims[axis];
        fp_dim dim = fp_dim_substitute(study->original->dims, type->dims[axis], &study->bindings);
        if (!last)
            FP_TRY(solve(study, dim, size, err));
        else if (!fp_dim_is(dim, size))
            return fp_fail(err, FP_USAGE,
                           "--shape: input '%.200s' is %.400s, so axis %d is %.100s, not %" PRId64,
                           input->name, text, axis, fp_dim_text(study->job->work, dim), size);
    }
    return FP_OK;
}

fp_status fp_step_dims(fp_study *study, fp_error *err)
{
    fp_job *job = study->job;
    study->inputs = fp_map_new(job->work);
    FP_EACH (input, study->original->graph->inputs)
        *fp_map_slot_text(study->inputs, (*input)->name) = *input;
    FP_EACH (dim, job->settings.dims)
        FP_TRY(bind_dim(study, dim, err));
    /* Twice to solve, since an axis such as s0*s1 has to wait for another. */
    for (int pass = 0; pass < 3; pass++)
        FP_EACH (shape, job->settings.shapes)
            FP_TRY(bind_shape(study, shape, pass == 2, err));
    FP_TRY(bind_formulas(study, err));
    FP_EACH (each, *symbols_of(study)) {
        const fp_symbol *symbol = *each;
        const fp_binding *given = fp_bindings_find(&study->bindings, symbol->name);
        fp_plan_dim dim = {symbol->name, symbol->range.low,
                           symbol->range.high >= FP_DIM_LIMIT ? FP_NO_SIZE : symbol->range.high,
                           given ? given->value : symbol->example, !given};
        if (dim.value == FP_NO_SIZE)
            dim.value = fp_max(1, dim.low);
        if (!given)
            fp_bindings_set(job->work, &study->bindings, dim.name, dim.value);
        FP_PUSH(job->work, job->plan->dims, dim);
    }
    return FP_OK;
}
