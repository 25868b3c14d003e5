/* Gives the model its weights from --weights, and merges each --adapter into them in turn. A model
 * that is to be written must then have all its weights. */
#include "io/checkpoint/bind.h"

#include "driver/study.h"
#include "io/checkpoint/adapter.h"
#include "ops/dialect.h"

fp_status fp_step_bind(fp_study *study, fp_error *err)
{
    fp_job *job = study->job;
    fp_model *model = study->original;
    fp_texts warnings = {0};
    /* Writers tell what has changed by comparing with the graph as it was read. */
    if (job->settings.weights.count + job->settings.adapters.count > 0)
        study->original = model = fp_model_clone(job->work, model);
    if (job->settings.weights.count > 0)
        FP_TRY(fp_bind_checkpoints(model, &job->settings.weights, &warnings, err));
    if (model->lacks_data && study->writes)
        return fp_fail(err, FP_UNSUPPORTED, "%.400s: %s", model->path, model->lacks_data);
    /* A .pt2 records every size, so its plan is none the worse. */
    if (model->lacks_data && !fp_rules_of(model)->records_types)
        fp_job_warn(job, "planning from the graph alone: %s", model->lacks_data);
    FP_EACH (adapter, job->settings.adapters)
        FP_TRY(fp_merge_adapter(model, adapter, err));
    FP_EACH (warning, warnings)
        fp_job_warn(job, "%s", *warning);
    FP_EACH (file, model->files)
        fp_job_spare(job, *file);
    return FP_OK;
}
