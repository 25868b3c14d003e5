/* The steps that `fold`, `plan` and `split` are made of. */
#ifndef FP_DRIVER_STUDY_H
#define FP_DRIVER_STUDY_H

#include "base/map.h"
#include "driver/job.h"
#include "exec/device.h"
#include "io/file/output.h"
#include "io/split/folder.h"
#include "passes/select.h"
#include "planner/compile/fit.h"
#include "planner/fold/budget.h"

/* How one model will be written. */
typedef struct {
    const fp_model *model;
    fp_arena *arena; /* holds the rest */
    fp_image image;
    fp_fold_budget budget;
    fp_schedule schedule;
    fp_misfits misfits;
    fp_peaks peaks;
    bool fits;
} fp_writing;

/* A model on its way through a command. */
typedef struct {
    fp_job *job;
    const fp_model *original; /* as read, and inferred */
    fp_model *folded;         /* rewritten, with recipes as weights */
    fp_map *inputs;           /* the original's, by name */
    fp_bindings bindings;     /* a value for every dimension of the inputs */
    fp_sized sized;           /* `folded` under `bindings` */
    fp_run_options run;       /* how the run was planned, for what-ifs */

    const fp_device *device; /* the card, once it has been opened */
    const char *data_name;   /* for the output's data file */
    fp_refusals refusals;    /* nodes that earlier attempts have found must stay */
    fp_arena *attempt;       /* holds `folded` and `writing` */
    fp_writing writing;
    fp_split_folder *folder; /* while a split is being written */
} fp_study;

/* The two halves of fp_study_model. The second starts afresh each time, heeding the refusals. */
FP_MUST_USE fp_status fp_study_open(fp_job *job, const char *command, const char *path,
                                    fp_study *study, fp_error *err);
FP_MUST_USE fp_status fp_study_attempt(fp_study *study, fp_error *err);
/* Adds to the refusals; fails if the node is there already, so that attempts come to an end. */
FP_MUST_USE fp_status fp_study_refuse(fp_study *study, const fp_refusals *more, fp_error *err);

/* Fills study->bindings and plan->dims from --dim and --shape, assuming what they leave open. */
FP_MUST_USE fp_status fp_study_bind(fp_study *study, fp_error *err);

/* The input of that name or position; else NULL, with FP_USAGE in `err`. */
const fp_value *fp_study_input(const fp_study *study, const char *option, const char *name,
                               fp_error *err);
/* Fails with "the model has no input 'x'; did you mean...", from the names that there are. */
fp_status fp_no_such(fp_arena *arena, const char *option, const char *noun, const char *name,
                     const fp_texts *names, fp_error *err);

/* Opens the card under --device cuda. */
FP_MUST_USE fp_status fp_study_use_card(fp_study *study, fp_error *err);
/* Lays a model out, chooses the back end, and schedules the tiles. */
FP_MUST_USE fp_status fp_plan_writing(fp_study *study, fp_arena *arena, const fp_model *model,
                                      const char *data_name, fp_writing *writing, fp_error *err);
/* The nodes that must stay because their tiles fit no lane. */
fp_refusals fp_misfit_refusals(const fp_writing *writing);
/* Carries that out and commits the output, unless tiles fault: then it fills `refusals`. */
FP_MUST_USE fp_status fp_do_writing(fp_study *study, const fp_writing *writing, fp_output *output,
                                    fp_refusals *refusals, fp_error *err);

/* Reads the model, folds it on paper, and fills job->plan, its fold's peaks and verdict included.
 */
FP_MUST_USE fp_status fp_study_model(fp_job *job, const char *command, const char *path,
                                     fp_study *study, fp_error *err);

/* Fills study->run from the settings, hints and target, then sizes the folded model and fills
 * plan->graph and plan->run. Under --reorder it puts study->folded in the planned order. */
FP_MUST_USE fp_status fp_study_run(fp_study *study, fp_error *err);

/* What the run and the compile are planned from, once plan->fold and plan->run are known. */
FP_MUST_USE fp_status fp_study_scenario(const fp_study *study, fp_scenario *scenario,
                                        fp_error *err);

/* Answers --fit. If the user left the dimension open, it plans the run again at the answer. */
FP_MUST_USE fp_status fp_study_fit(fp_study *study, fp_plan_fit *fit, fp_plan_advice *answer,
                                   fp_error *err);

/* Fills plan->compile, plan->fits and plan->fits_reason, once plan->fold and plan->run are known.
 */
FP_MUST_USE fp_status fp_study_compile(fp_study *study, fp_error *err);

/* Writes any model derived from the study's to `path`, inside the fold's budgets. FP_FAULT says
 * that the refusals have grown, and that another attempt will get further. */
FP_MUST_USE fp_status fp_study_write(fp_study *study, fp_arena *arena, const fp_model *model,
                                     const char *path, fp_error *err);

#endif
