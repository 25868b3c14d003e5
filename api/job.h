/* What lies behind the public handle. */
#ifndef FP_API_JOB_H
#define FP_API_JOB_H

#include "api/foldplan.h"
#include "driver/job.h"
#include "exec/caller.h"

struct foldplan_job {
    fp_job driver;

    foldplan_progress *progress;
    void *progress_user;
    foldplan_warning *warning;
    void *warning_user;
    fp_thread_mode callers_mode; /* during a call; the callbacks run in it */

    char message[sizeof((fp_error){0}.message)]; /* of the last call, made printable */
};

/* The settings of a job whose user has said nothing. */
fp_settings fp_default_settings(void);
/* A job's `configure`. */
FP_MUST_USE fp_status fp_configure(fp_job *job, const fp_given_options *given, fp_error *err);

/* Every entry point that can fail goes through here. Calls `body(context)` under a guard and
 * shielded from the caller (exec/caller.h), and leaves the message in the job. */
foldplan_status fp_job_call(foldplan_job *job, fp_status (*body)(void *, fp_error *),
                            void *context);

#endif
