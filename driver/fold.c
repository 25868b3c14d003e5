/* foldplan fold, and foldplan plan, which is the same without the writing. */
#include <string.h>
#include <strings.h>

#include "driver/steps.h"

typedef struct {
    foldplan_job *job;
    const char *model, *output;
} request;

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcasecmp(text + strlen(text) - strlen(end), end) == 0;
}

static fp_status check_format(const fp_model *model, const char *output, fp_error *err)
{
    if (model->dialect == FP_PT2 && ends_with(output, fp_format_of(FP_ONNX)->extension))
        return fp_fail(err, FP_USAGE,
                       "%.400s: a .pt2 folds to a .pt2; fold it first, then hand the result to "
                       "torch.onnx.export",
                       output);
    if (model->dialect == FP_ONNX && ends_with(output, fp_format_of(FP_PT2)->extension))
        return fp_fail(err, FP_USAGE, "%.400s: an ONNX model folds to an ONNX model", output);
    return FP_OK;
}

static fp_status check_spares_settings(const fp_settings *s, const char *output, fp_error *err)
{
    const char *const read[] = {s->hints_path, s->target_path};
    for (size_t i = 0; i < FP_COUNT(read); i++)
        if (read[i] && fp_file_is_same(read[i], output))
            return fp_fail(err, FP_INVALID, "%.400s: the model would replace its own %s", output,
                           i ? "--target" : "--hints");
    return FP_OK;
}

static fp_status fold(void *context, fp_error *err)
{
    const request *r = context;
    foldplan_job *job = r->job;
    fp_study study;
    fp_output *output;
    FP_TRY(fp_study_open(job, "fold", r->model, &study, err));
    FP_TRY(check_format(study.original, r->output, err));
    FP_TRY(check_spares_settings(&job->settings, r->output, err));
    FP_TRY(fp_output_begin(job->work, r->output, study.original, &output, err));
    FP_TRY(fp_study_use_card(&study, err));
    study.data_name = fp_output_data_name(output);
    fp_job_spare(job, r->output);
    fp_job_spare(job, fp_output_data_path(output));

    fp_refusals faults = {0};
    do {
        FP_TRY(fp_study_refuse(&study, &faults, err));
        FP_TRY(fp_study_attempt(&study, err));
        if (!study.writing.fits)
            return fp_job_phase(job, NULL, err);
        FP_TRY(fp_do_writing(&study, &study.writing, output, &faults, err));
    } while (faults.count > 0);
    job->plan->fold.output_path = fp_strdup(job->work, r->output);
    return fp_job_phase(job, NULL, err);
}

foldplan_status foldplan_fold(foldplan_job *job, const char *model, const char *output)
{
    foldplan_status status = fp_job_run(job, fold, &(request){job, model, output});
    return status == FOLDPLAN_OK ? fp_study_verdict(job) : status;
}

static fp_status plan(void *context, fp_error *err)
{
    const request *r = context;
    fp_study study;
    FP_TRY(fp_study_model(r->job, "plan", r->model, &study, err));
    return fp_job_phase(r->job, NULL, err);
}

foldplan_status foldplan_plan(foldplan_job *job, const char *model)
{
    foldplan_status status = fp_job_run(job, plan, &(request){job, model});
    return status == FOLDPLAN_OK ? fp_study_verdict(job) : status;
}
