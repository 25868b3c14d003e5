/* The job behind the public handle, and what its commands share. */
#ifndef FP_DRIVER_JOB_H
#define FP_DRIVER_JOB_H

#include "api/foldplan.h"
#include "exec/caller.h"
#include "ir/settings.h"
#include "planner/plan/plan.h"

struct foldplan_job {
    fp_arena *arena; /* options, for the job's whole life */
    fp_settings settings;

    foldplan_progress *progress;
    void *progress_user;
    foldplan_warning *warning;
    void *warning_user;
    fp_thread_mode callers_mode; /* during a call; the callbacks run in it */

    fp_arena *work;     /* the last command's, holding its result */
    fp_plan *plan;      /* or NULL */
    const char *report; /* the result of a command that makes no plan, or NULL */
    const char *phase;  /* or NULL */
    fp_texts spared;    /* files that the last command read or made, which no report may replace */
    double began, phase_began;
    int64_t resident_bytes, peak_resident_bytes; /* of the process, when the command began */
    char message[sizeof((fp_error){0}.message)]; /* of the last call, made printable */
};

/* The settings of a job whose user has said nothing. */
fp_settings fp_default_settings(void);

/* Runs a command: drops the last result, makes `work`, and calls `body(context)` under a guard. */
foldplan_status fp_job_run(foldplan_job *job, fp_status (*body)(void *, fp_error *), void *context);
/* The same for a call that only reads the result. */
foldplan_status fp_job_call(foldplan_job *job, fp_status (*body)(void *, fp_error *),
                            void *context);

/* Ends the current phase, timing it in the plan, and begins another unless `name` is NULL. Fails if
 * the caller cancels. */
FP_MUST_USE fp_status fp_job_phase(foldplan_job *job, const char *name, fp_error *err);
/* Tells the caller how far the phase has come. True if the caller cancels. */
bool fp_job_progress(foldplan_job *job, int64_t done_bytes, int64_t total_bytes);
/* Adds to `spared`, unless `path` is NULL. */
void fp_job_spare(foldplan_job *job, const char *path);
/* Tells the caller, and notes it in the plan. */
void fp_job_warn(foldplan_job *job, const char *format, ...) FP_PRINTF(2, 3);

#endif
