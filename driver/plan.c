/* foldplan plan: every step of a fold but the writing. */
#include "driver/commands.h"
#include "driver/study.h"

fp_status fp_command_plan(fp_job *job, fp_operands paths, fp_error *err)
{
    fp_study study = {job, "plan"};
    FP_TRY(fp_study_open(&study, paths.input, err));
    FP_TRY(fp_study_use_card(&study, err));
    FP_TRY(fp_study_attempt(&study, err));
    FP_TRY(fp_study_judge_model(&study, err));
    FP_TRY(fp_study_advise(&study, err));
    return fp_job_phase(job, NULL, err);
}
