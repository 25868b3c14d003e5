/* foldplan plan: every step of a fold but the writing. */
#include "driver/commands.h"
#include "driver/study.h"

fp_status fp_command_plan(fp_job *job, fp_operands paths, fp_error *err)
{
    fp_study study;
    FP_TRY(fp_study_model(job, "plan", paths.input, &study, err));
    return fp_job_phase(job, NULL, err);
}
