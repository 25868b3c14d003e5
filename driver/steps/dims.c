/* Names the dynamic dimensions of the inputs, and turns --dim and --shape into a value for each. */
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

/* Naming. */

/* Exporters number the dimensions that nobody has named: s30, u2, unk__17. */
static bool is_made_up(const char *name)
{
    bool has_prefix =
        fp_text_take(&name, "unk__") || fp_text_take(&name, "s") || fp_text_take(&name, "u");
    return has_prefix && *name && !name[strspn(name, "0123456789")];
}

static const fp_type *type_of(const fp_value *input)
{
    return input->declared ? input->declared : &input->type;
}

fp_plan_dim *fp_study_dim(const fp_study *study, const char *name)
{
    return fp_map_get_text(study->dims, name);
}

/* The dimension that a size is a multiple of, give or take a number, under the size's own label.
 * False for any other size. */
static bool as_dim(const fp_study *study, fp_dim size, const char *label, fp_plan_dim *dim)
{
    fp_dims *dims = study->original->dims;
    const fp_symbol *symbol = fp_dim_first_symbol(size);
    if (!symbol || symbol->why)
        return false;
    fp_bindings one = {&(fp_binding){symbol->name, 1}, 1};
    int64_t scale = fp_add_sat(fp_dim_substitute(dims, size, &one).n, -size.n);
    fp_dim multiple = fp_dim_mul(dims, fp_dim_of(scale), fp_dim_named(dims, symbol->name));
    *dim = *fp_study_dim(study, symbol->name);
    dim->label = label;
    dim->scale = scale;
    dim->offset = size.n;
    return scale > 0 && multiple.poly == size.poly;
}

static bool is_plain(const fp_plan_dim *dim)
{
    return dim->scale == 1 && !dim->offset;
}

/* The first axis that has the dimension labels it, unless a later one has it unscaled. */
static void offer_label(fp_study *study, fp_dim size, const char *label)
{
    fp_plan_dim offered;
    if (!as_dim(study, size, label, &offered) || !is_made_up(offered.name))
        return;
    fp_plan_dim *dim = fp_study_dim(study, offered.name);
    if (dim->label == dim->name || (is_plain(&offered) && !is_plain(dim)))
        *dim = offered;
}

/* For where it stands in a formula. */
static const char *symbol_label(fp_arena *arena, const fp_plan_dim *dim)
{
    const char *text = dim->label;
    if (dim->offset)
        text = fp_format(arena, "(%s %c %" PRId64 ")", text, dim->offset < 0 ? '+' : '-',
                         fp_max(dim->offset, -dim->offset));
    return dim->scale == 1 ? text : fp_format(arena, "(%s/%" PRId64 ")", text, dim->scale);
}

static void list_dims(fp_study *study)
{
    fp_job *job = study->job;
    FP_EACH (each, *symbols_of(study)) {
        const fp_symbol *symbol = *each;
        fp_range range = symbol->range;
        int64_t value = symbol->example == FP_NO_SIZE ? fp_max(1, range.low) : symbol->example;
        FP_PUSH(job->work, job->plan->dims,
                (fp_plan_dim){symbol->name, range.low,
                              range.high >= FP_DIM_LIMIT ? FP_NO_SIZE : range.high, value,
                              .is_assumed = true, .label = symbol->name, .scale = 1});
    }
    fp_study_index_dims(study);
    study->inputs = fp_map_new(job->work);
    FP_EACH (each, study->original->graph->inputs) {
        fp_value *input = *each;
        *fp_map_slot_text(study->inputs, input->name) = input;
        if (input->number)
            offer_label(study, *input->number, input->name);
        for (int axis = 0; axis < type_of(input)->rank; axis++)
            if (!fp_dim_is_static(type_of(input)->dims[axis]))
                offer_label(study, type_of(input)->dims[axis],
                            fp_format(job->work, "%s:%d", input->name, axis));
    }
    FP_EACH (dim, job->plan->dims)
        fp_dims_label(study->original->dims, dim->name, symbol_label(job->work, dim));
}

void fp_study_index_dims(fp_study *study)
{
    study->dims = fp_map_new(study->job->work);
    FP_EACH (dim, study->job->plan->dims)
        *fp_map_slot_text(study->dims, dim->name) = dim;
}

/* The size of "INPUT:AXIS", or of an input that is a number. NULL if the text is neither. */
static const fp_dim *find_size(const fp_study *study, const char *text)
{
    const fp_value *input = fp_map_get_text(study->inputs, text);
    const char *colon = strrchr(text, ':');
    if (input && input->number)
        return input->number;
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return NULL;
    input = fp_study_find_input(study, fp_strndup(study->job->work, text, (size_t)(colon - text)));
    long axis = strtol(colon + 1, NULL, 10);
    return input && axis < type_of(input)->rank ? &type_of(input)->dims[axis] : NULL;
}

fp_status fp_study_find_dim(const fp_study *study, const char *option, const char *text,
                            fp_plan_dim *dim, fp_error *err)
{
    fp_dim named =
        fp_study_dim(study, text) ? fp_dim_named(study->original->dims, text) : fp_dim_of(0);
    const fp_dim *size = named.poly ? &named : find_size(study, text);
    if (size && as_dim(study, *size, fp_strdup(study->job->work, text), dim))
        return FP_OK;
    if (size)
        return fp_fail(err, FP_USAGE, "%s: '%.200s' cannot be chosen: the model makes it %.200s",
                       option, text, fp_dim_labelled(study->job->work, *size));
    fp_texts labels = {0};
    FP_EACH (other, study->job->plan->dims)
        FP_PUSH(study->job->work, labels, other->label);
    return fp_no_such(study->job->work, option, "dynamic dimension", text, &labels, err);
}

/* Binding. */

fp_status fp_check_dim_value(const char *option, const fp_plan_dim *dim, int64_t value,
                             fp_error *err)
{
    if (fp_plan_dim_allows(dim, value))
        return FP_OK;
    int64_t nearest = value < dim->low ? dim->low : fp_plan_dim_most(dim);
    return fp_fail(err, FP_USAGE,
                   "%s: '%.200s' cannot be %" PRId64 ": the model allows at %s %" PRId64, option,
                   dim->label, fp_plan_dim_size(dim, value), value < nearest ? "least" : "most",
                   fp_plan_dim_size(dim, nearest));
}

fp_status fp_dim_value_for(const char *option, const fp_plan_dim *dim, int64_t size, int64_t *value,
                           fp_error *err)
{
    *value = fp_max(fp_add_sat(size, -dim->offset), -1) / fp_max(dim->scale, 1);
    FP_TRY(fp_check_dim_value(option, dim, *value, err));
    if (fp_plan_dim_size(dim, *value) == size)
        return FP_OK;
    return fp_fail(err, FP_USAGE,
                   "%s: '%.200s' cannot be %" PRId64 ": the model allows steps of %" PRId64
                   ", such as %" PRId64,
                   option, dim->label, size, dim->scale, fp_plan_dim_size(dim, *value));
}

static fp_status bind_symbol(fp_study *study, const char *option, const char *name, int64_t value,
                             fp_error *err)
{
    FP_TRY(fp_check_dim_value(option, fp_study_dim(study, name), value, err));
    fp_bindings_set(study->job->work, &study->bindings, name, value);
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
            FP_TRY(bind_symbol(study, "--dim", (*symbol)->name, value, err));
    }
    return FP_OK;
}

static fp_status bind_dim(fp_study *study, const char *option, fp_binding given, fp_error *err)
{
    if (!fp_study_dim(study, given.name) && is_in_a_formula(study, given.name))
        return FP_OK;
    fp_plan_dim dim = {0};
    int64_t value;
    FP_TRY(fp_study_find_dim(study, option, given.name, &dim, err));
    FP_TRY(fp_dim_value_for(option, &dim, given.value, &value, err));
    return bind_symbol(study, option, dim.name, value, err);
}

/* A swept dimension that has no size of its own is planned at the sweep's first. */
static fp_status bind_swept(fp_study *study, const fp_sweep *sweep, fp_error *err)
{
    fp_plan_dim dim = {0};
    FP_TRY(fp_study_find_dim(study, "--sweep", sweep->dim, &dim, err));
    if (fp_bindings_find(&study->bindings, dim.name))
        return FP_OK;
    FP_TRY(bind_dim(study, "--sweep", (fp_binding){sweep->dim, sweep->sizes.items[0]}, err));
    int64_t value = fp_bindings_find(&study->bindings, dim.name)->value;
    FP_PUSH(study->job->work, study->swept_sizes,
            fp_plan_dim_text(study->job->work, fp_study_dim(study, dim.name), value));
    return FP_OK;
}

/* Makes `dim` come out as `size`, if it has one symbol that is still free. */
static fp_status solve(fp_study *study, fp_dim dim, int64_t size, fp_error *err)
{
    int64_t value;
    const fp_symbol *symbol = fp_dim_solve(study->original->dims, dim, size, &value);
    return symbol && !symbol->why ? bind_symbol(study, "--shape", symbol->name, value, err) : FP_OK;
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
    const fp_type *type = type_of(input);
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
                           input->name, text, axis, fp_dim_labelled(study->job->work, dim), size);
    }
    return FP_OK;
}

fp_status fp_step_dims(fp_study *study, fp_error *err)
{
    fp_job *job = study->job;
    list_dims(study);
    FP_EACH (dim, job->settings.dims)
        FP_TRY(bind_dim(study, "--dim", *dim, err));
    /* Twice to solve, since an axis such as s0*s1 has to wait for another. */
    for (int pass = 0; pass < 3; pass++)
        FP_EACH (shape, job->settings.shapes)
            FP_TRY(bind_shape(study, shape, pass == 2, err));
    FP_EACH (sweep, job->settings.sweeps)
        FP_TRY(bind_swept(study, sweep, err));
    FP_TRY(bind_formulas(study, err));
    FP_EACH (dim, job->plan->dims) {
        const fp_binding *given = fp_bindings_find(&study->bindings, dim->name);
        dim->is_assumed = !given;
        if (given)
            dim->value = given->value;
        else
            fp_bindings_set(job->work, &study->bindings, dim->name, dim->value);
    }
    return FP_OK;
}
