/* Turns --dim, --shape and --sweep into a value for each dynamic dimension of the inputs. */
#include <inttypes.h>
#include <string.h>

#include "driver/study.h"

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
    FP_EACH (symbol, *fp_dims_inputs(study->original->dims))
        if (strstr((*symbol)->name, name) && by_formula(study, *symbol, "") >= 0 &&
            by_formula(study, *symbol, name) < 0)
            return true;
    return false;
}

static fp_status bind_formulas(fp_study *study, fp_error *err)
{
    FP_EACH (symbol, *fp_dims_inputs(study->original->dims)) {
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

/* On the `last` pass over the shapes, every axis must have come out right. */
static fp_status bind_shape(fp_study *study, const fp_shape_binding *given, bool last,
                            fp_error *err)
{
    const fp_value *input = fp_study_find_input(study, given->input);
    if (!input) /* see inner_shapes.c */
        return FP_OK;
    const fp_type *type = fp_declared_type(input);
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
    fp_study_list_dims(study);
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
