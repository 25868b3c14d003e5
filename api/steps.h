/* The steps that `fold`, `plan` and `split` are made of. */
#ifndef FP_API_STEPS_H
#define FP_API_STEPS_H

#include "api/job.h"
#include "planner/run.h"

/* A model on its way through a command. */
typedef struct {
    foldplan_job *job;
    const fp_model *original; /* as read, and inferred */
    fp_model *folded;         /* rewritten, with recipes as weights */
    fp_bindings bindings;     /* a value for every dimension of the inputs */
    fp_sized sized;           /* `folded` under `bindings` */
    fp_run_options run;       /* how the run was planned, for what-ifs */
} fp_study;

/* Reads the model, folds it on paper, and fills job->plan, its fold's peaks and verdict included.
 */
FP_MUST_USE fp_status fp_study_model(foldplan_job *job, const char *command, const char *path,
                                     fp_study *study, fp_error *err);

/* Fills study->run from the settings, hints and target, then sizes the folded model and fills
 * plan->graph and plan->run. Under --reorder it puts study->folded in the planned order. */
FP_MUST_USE fp_status fp_study_run(fp_study *study, fp_error *err);

/* Fills plan->compile, plan->fits and plan->fits_reason, once plan->fold and plan->run are known.
 */
FP_MUST_USE fp_status fp_study_compile(fp_study *study, fp_error *err);

/* Writes any model derived from the study's to `path`, inside the fold's budgets. */
FP_MUST_USE fp_status fp_study_write(fp_study *study, const fp_model *model, const char *path,
                                     fp_error *err);

/* The status that the plan's verdict stands for in `plan` and `split`. */
foldplan_status fp_study_verdict(foldplan_job *job);

#endif
