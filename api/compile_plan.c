/* The compile's part of a study: strategies, partitions, --fit, advice and the verdict. */
#include <inttypes.h>
#include <string.h>

#include "api/steps.h"
#include "ir/text.h"
#include "planner/compile/advice.h"
#include "planner/compile/verdict.h"

static fp_status make_scenario(const fp_study *study, fp_scenario *scenario, fp_error *err)
{
    const fp_settings *settings = &study->job->settings;
    const fp_plan *plan = study->job->plan;
    *scenario = (fp_scenario){
        &study->sized,
        study->run,
        {.host_budget = settings->host_budget,
         .device_budget = study->job->plan->device_budget,
         .resident_bytes = fp_max(0, settings->resident),
         .fold = &plan->fold},
    };
    fp_compile_options *options = &scenario->compile;
    FP_TRY(fp_profile_parse(settings->compiler, &options->profile, err));
    options->eager = fp_fold_eagerly(study->job->work, study->original, &study->bindings,
                                     fp_max(0, plan->model.weight_bytes), &options->profile);
    FP_EACH (dim, plan->dims)
        options->has_assumed_dims |= dim->is_assumed;
    return FP_OK;
}

static fp_status find_dim(const fp_plan *plan, const char *name, fp_plan_dim **found, fp_error *err)
{
    fp_suggestion suggestion = {name};
    FP_EACH (dim, plan->dims) {
        if (!strcmp(dim->name, name)) {
            *found = dim;
            return FP_OK;
        }
        fp_suggest(&suggestion, dim->name);
    }
    if (!plan->dims.count)
        return fp_fail(err, FP_USAGE, "--fit: the model has no dynamic dimension");
    return fp_fail(err, FP_USAGE, "--fit: the model has no dimension '%.200s'; it has '%.200s'",
                   name, suggestion.best ? suggestion.best : plan->dims.items[0].name);
}

/* A dimension that the user left open is planned at the answer. */
static fp_status answer_fit(fp_study *study, fp_plan_fit *fit, fp_error *err)
{
    foldplan_job *job = study->job;
    if (job->plan->device_budget == FP_NO_SIZE)
        return fp_fail(err, FP_USAGE, "--fit needs --device-budget");
    if (job->settings.freeze_shapes)
        return fp_fail(err, FP_USAGE, "--fit cannot vary a dimension under --freeze-shapes");
    fp_plan_dim *dim;
    fp_scenario scenario;
    FP_TRY(find_dim(job->plan, job->settings.fit_dim, &dim, err));
    FP_TRY(make_scenario(study, &scenario, err));
    FP_TRY(fp_fit(job->work, &scenario, dim, fit, err));
    if (!dim->is_assumed || fit->largest == FP_NO_SIZE)
        return FP_OK;

    dim->is_assumed = false;
    dim->value = fit->largest;
    FP_EACH (binding, study->bindings)
        if (!strcmp(binding->name, dim->name))
            binding->value = fit->largest;
    return fp_study_run(study, err);
}

static const char *fit_text(fp_arena *arena, const fp_plan_fit *fit)
{
    if (fit->largest == FP_NO_SIZE)
        return fp_format(arena, "no value of %.200s fits", fit->dim);
    const char *whole = "";
    if (fit->largest_one_piece == FP_NO_SIZE)
        whole = "; none runs in one piece";
    else if (fit->largest_one_piece != fit->largest)
        whole = fp_format(arena, "; %" PRId64 " is the largest that runs in one piece",
                          fit->largest_one_piece);
    return fp_format(arena, "%.200s=%" PRId64 " is the largest that fits%s", fit->dim, fit->largest,
                     whole);
}

/* If nothing fits with data-dependent sizes at their bounds, something still may with less. */
static void simulate(fp_arena *arena, const fp_scenario *scenario, fp_plan *plan)
{
    fp_plan_compiling(arena, scenario->sized, &plan->run, &scenario->compile, &plan->compile);
    if (!plan->compile.misfit || !plan->run.bounded.count)
        return;
    fp_compile_options options = scenario->compile;
    options.counting.is_hopeful = true;
    fp_plan_compile hoped;
    fp_plan_compiling(arena, scenario->sized, &plan->run, &options, &hoped);
    if (hoped.misfit)
        return;
    FP_PUSH(arena, hoped.assumptions, "tensors whose size depends on the data take no memory");
    plan->compile = hoped;
}

fp_status fp_study_compile(fp_study *study, fp_error *err)
{
    fp_arena *arena = study->job->work;
    fp_plan *plan = study->job->plan;
    fp_plan_fit *fit = study->job->settings.fit_dim ? FP_NEW(arena, fp_plan_fit, 1) : NULL;
    if (fit)
        FP_TRY(answer_fit(study, fit, err));

    fp_scenario scenario;
    FP_TRY(make_scenario(study, &scenario, err));
    simulate(arena, &scenario, plan);
    plan->compile.fit = fit;
    if (fit)
        FP_PUSH(arena, plan->compile.advice,
                (fp_plan_advice){fit_text(arena, fit), FP_NO_SIZE, "fit"});
    if (!strcmp(plan->command, "fold")) {
        fp_judge_fold(arena, plan);
        return FP_OK;
    }
    fp_judge_plan(arena, plan);
    bool is_tight =
        plan->fits == FP_DOES_NOT_FIT || plan->compile.strategies[FP_EAGER].fits == FP_DOES_NOT_FIT;
    return is_tight ? fp_advise(arena, &scenario, plan, err) : FP_OK;
}

foldplan_status fp_study_verdict(foldplan_job *job)
{
    const fp_plan *plan = job->plan;
    bool has_budget = plan->host_budget != FP_NO_SIZE || plan->device_budget != FP_NO_SIZE;
    if (plan->fits == FP_FITS || (plan->fits == FP_UNDECIDED && !has_budget))
        return FOLDPLAN_OK;
    job->error.status = FP_OVER_BUDGET;
    fp_text_printable(job->error.message, sizeof job->error.message, plan->fits_reason);
    if (plan->fits == FP_DOES_NOT_FIT)
        return FOLDPLAN_OVER_BUDGET;
    return strcmp(plan->command, "plan") ? FOLDPLAN_OK : FOLDPLAN_UNDECIDED;
}
