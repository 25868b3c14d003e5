/* --fit: the largest size of a dimension that the budgets allow. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/steps.h"

/* A .pt2 has lost the names that its dimensions were given, so "INPUT:AXIS" finds one too. */
static const char *name_by_axis(const fp_study *study, const char *text)
{
    const char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return text;
    const char *name = fp_strndup(study->job->work, text, (size_t)(colon - text));
    long axis = strtol(colon + 1, NULL, 10);
    FP_EACH (input, study->original->graph->inputs)
        if (!strcmp((*input)->name, name) && axis < (*input)->type.rank)
            return fp_dim_text(study->job->work, (*input)->type.dims[axis]);
    return text;
}

static fp_status find_dim(const fp_study *study, const fp_plan_dim **found, fp_error *err)
{
    const char *text = study->job->settings.fit_dim, *by_axis = name_by_axis(study, text);
    fp_texts names = {0};
    FP_EACH (dim, study->job->plan->dims) {
        *found = dim;
        if (!strcmp(dim->name, text) || !strcmp(dim->name, by_axis))
            return FP_OK;
        FP_PUSH(study->job->work, names, dim->name);
    }
    return fp_no_such(study->job->work, "--fit", "dynamic dimension", text, &names, err);
}

static fp_status plan_at(fp_study *study, fp_binding changed, fp_error *err)
{
    fp_arena *arena = study->job->work;
    FP_EACH (dim, study->job->plan->dims) {
        int64_t value = fp_follow(arena, &study->bindings, changed, dim->name);
        if (value < 0)
            continue;
        dim->value = value;
        dim->is_assumed = false;
        FP_EACH (binding, study->bindings)
            if (!strcmp(binding->name, dim->name))
                binding->value = value;
    }
    return fp_study_run(study, err);
}

/* How much lower the run's peak is at the answer than at the size that the user gave. */
static fp_status find_saving(const fp_study *study, const fp_scenario *scenario, fp_binding answer,
                             int64_t *saving_bytes, fp_error *err)
{
    fp_arena *scratch = fp_arena_child(study->job->work);
    fp_scenario what_if;
    fp_plan_run run;
    FP_TRY(fp_scenario_at(scratch, scenario, answer, &what_if, err));
    FP_TRY(fp_plan_running(scratch, what_if.sized, &what_if.run, &run, err));
    if (run.peak_bytes < study->job->plan->run.peak_bytes)
        *saving_bytes = study->job->plan->run.peak_bytes - run.peak_bytes;
    fp_arena_free(scratch);
    return FP_OK;
}

static const char *answer_text(fp_arena *arena, const fp_plan_dim *dim, const fp_plan_fit *fit,
                               int64_t saving_bytes)
{
    if (fit->largest == FP_NO_SIZE)
        return fp_format(arena, "no value of %.200s fits", fit->dim);
    const char *text =
        fp_format(arena, "%.200s=%" PRId64 " %s", fit->dim, fit->largest,
                  fit->largest == dim->high ? "fits, and is the largest that the model allows"
                                            : "is the largest that fits");
    if (saving_bytes != FP_NO_SIZE)
        text = fp_format(arena, "%s, and saves %s on the device", text,
                         fp_size_text(saving_bytes).text);
    if (fit->largest_one_piece == FP_NO_SIZE)
        return fp_format(arena, "%s; none runs in one piece", text);
    if (fit->largest_one_piece == fit->largest)
        return text;
    return fp_format(arena, "%s; %" PRId64 " is the largest that runs in one piece", text,
                     fit->largest_one_piece);
}

fp_status fp_study_fit(fp_study *study, fp_plan_fit *fit, fp_plan_advice *answer, fp_error *err)
{
    foldplan_job *job = study->job;
    if (job->plan->device_budget == FP_NO_SIZE)
        return fp_fail(err, FP_USAGE, "--fit needs --device-budget");
    if (job->settings.freeze_shapes)
        return fp_fail(err, FP_USAGE, "--fit cannot vary a dimension under --freeze-shapes");
    const fp_plan_dim *dim = NULL;
    fp_scenario scenario;
    FP_TRY(find_dim(study, &dim, err));
    FP_TRY(fp_study_scenario(study, &scenario, err));
    fit->dim = dim->name;
    FP_TRY(fp_fit(job->work, &scenario, dim, FP_IN_PARTITIONS, &fit->largest, err));
    FP_TRY(fp_fit(job->work, &scenario, dim, FP_IN_ONE_PIECE, &fit->largest_one_piece, err));

    fp_binding largest = {dim->name, fit->largest};
    int64_t saving_bytes = FP_NO_SIZE;
    if (fit->largest != FP_NO_SIZE)
        FP_TRY(dim->is_assumed ? plan_at(study, largest, err)
                               : find_saving(study, &scenario, largest, &saving_bytes, err));
    *answer = (fp_plan_advice){answer_text(job->work, dim, fit, saving_bytes), saving_bytes, "fit"};
    return FP_OK;
}
