/* The compile's part of a study: strategies, partitions and the verdict. */
#include "driver/study.h"
#include "ops/dialect.h"
#include "planner/compile/invented.h"
#include "planner/compile/slack.h"
#include "planner/compile/verdict.h"
#include "planner/run/program.h"

fp_status fp_study_scenario(const fp_study *study, fp_scenario *scenario, fp_error *err)
{
    const fp_settings *settings = &study->job->settings;
    const fp_plan *plan = study->job->plan;
    *scenario = (fp_scenario){
        &study->sized,
        study->run,
        {.host_budget = settings->host_budget,
         .device_budget = study->job->plan->device_budget,
         .resident_bytes = study->run.resident_bytes,
         .fold = &plan->fold},
    };
    fp_compile_options *options = &scenario->compile;
    FP_TRY(fp_profile_parse(settings->compiler ? settings->compiler : study->run.runtime->compiler,
                            &options->profile, err));
    /* The default stands for TensorRT itself where there is no PyTorch. */
    options->profile.is_torch_tensorrt &=
        fp_rules_of(study->original)->has_strides || options->profile.release;
    int64_t blas_bytes = plan->run.context_bytes > 0 ? fp_target_blas_bytes(study->run.target) : 0;
    options->eager =
        fp_fold_eagerly(study->job->work, study->original, &study->bindings,
                        fp_max(0, plan->model.weight_bytes), blas_bytes, &options->profile);
    options->has_assumed_dims = fp_plan_assumes_dims(plan);
    return FP_OK;
}

/* If nothing fits with data-dependent sizes at their bounds, something still may with less. */
static void partition(fp_arena *arena, const fp_scenario *scenario, fp_plan *plan)
{
    fp_plan_and_confirm(arena, scenario, &plan->run, &plan->compile);
    if (!plan->compile.misfit || !plan->run.bounded.count)
        return;
    fp_compile_options options = scenario->compile;
    options.skips_bounded = true;
    fp_plan_compile without_bounded;
    fp_plan_compiling(arena, scenario->sized, &plan->run, &options, &without_bounded);
    if (without_bounded.misfit)
        return;
    FP_PUSH(arena, without_bounded.assumptions,
            "tensors whose size depends on the data take no memory");
    plan->compile = without_bounded;
}

static void simulate(const fp_study *study, const fp_scenario *scenario)
{
    fp_plan *plan = study->job->plan;
    partition(study->job->work, scenario, plan);
    plan->compile.compiler_choice = study->job->settings.compiler  ? FP_COMPILER_NAMED
                                    : study->run.runtime->compiler ? FP_COMPILER_IMPLIED
                                                                   : FP_COMPILER_ASSUMED;
}

bool fp_study_exceeds_activation_budget(const fp_study *study)
{
    const fp_job *job = study->job;
    return fp_exceeds(job->plan->run.activation_peak_bytes, job->settings.activation_budget);
}

static void judge_chunks(const fp_study *study)
{
    fp_plan *plan = study->job->plan;
    if (study->shortfall && plan->fold.fits != FP_DOES_NOT_FIT) {
        plan->fits = FP_DOES_NOT_FIT;
        plan->fits_reason = study->shortfall;
    }
}

fp_status fp_study_judge_fold(fp_study *study, fp_error *err)
{
    fp_scenario scenario;
    FP_TRY(fp_study_scenario(study, &scenario, err));
    simulate(study, &scenario);
    fp_judge_fold(study->job->work, study->job->plan);
    judge_chunks(study);
    return FP_OK;
}

/* Those that the simulation of the build knows nothing of. */
static void add_assumptions(fp_study *study, const fp_profile *profile)
{
    fp_arena *arena = study->job->work;
    fp_plan *plan = study->job->plan;
    bool stands_in = !study->run.runtime->uses_card && !plan->run.is_on_host;
    const char *const texts[] = {
        stands_in ? "the runtime is on the CPU, but with no --host-budget its run is held against "
                    "the device budget"
                  : NULL,
        study->run.target->assumption,
        fp_invented_text(arena, study->original->graph, study->folded->graph, profile),
    };
    for (size_t i = 0; i < FP_COUNT(texts); i++)
        if (texts[i])
            FP_PUSH(arena, plan->compile.assumptions, texts[i]);
}

fp_status fp_study_judge_model(fp_study *study, fp_error *err)
{
    fp_arena *arena = study->job->work;
    fp_plan *plan = study->job->plan;
    fp_plan_fit *fit = study->job->settings.fit_dim ? FP_NEW(arena, fp_plan_fit, 1) : NULL;
    if (fit)
        FP_TRY(fp_study_fit(study, fit, err));

    fp_scenario scenario;
    FP_TRY(fp_study_scenario(study, &scenario, err));
    simulate(study, &scenario);
    add_assumptions(study, &scenario.compile.profile);
    plan->compile.fit = fit;
    fp_judge_plan(arena, plan);
    if (fp_study_exceeds_activation_budget(study)) /* partitions may yet meet the others */
        judge_chunks(study);
    return FP_OK;
}
