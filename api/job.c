/* Jobs: their life, their guarded calls, and their callbacks. */
#include "api/job.h"

#include <stdlib.h>

#include "base/text.h"

static bool tell_progress(void *context, const char *phase, int64_t done_bytes, int64_t total_bytes)
{
    foldplan_job *job = context;
    if (!job->progress)
        return false;
    fp_thread_mode_restore(&job->callers_mode);
    bool cancels = job->progress(job->progress_user, phase, done_bytes, total_bytes);
    job->callers_mode = fp_thread_mode_reset();
    return cancels;
}

static void tell_warning(void *context, const char *text)
{
    foldplan_job *job = context;
    if (!job->warning)
        return;
    fp_thread_mode_restore(&job->callers_mode);
    job->warning(job->warning_user, text);
    job->callers_mode = fp_thread_mode_reset();
}

const char *foldplan_version(void)
{
    return FOLDPLAN_VERSION;
}

foldplan_job *foldplan_job_new(void)
{
    foldplan_job *job = calloc(1, sizeof *job);
    if (!job || !(job->driver.arena = fp_arena_new())) {
        free(job);
        return NULL;
    }
    job->driver.settings = fp_default_settings();
    job->driver.configure = fp_configure;
    job->driver.listener = (fp_listener){tell_progress, tell_warning, job};
    return job;
}

void foldplan_job_free(foldplan_job *job)
{
    if (job)
        fp_arena_free(job->driver.arena);
    free(job);
}

const char *foldplan_message(const foldplan_job *job)
{
    return job->message;
}

void foldplan_on_progress(foldplan_job *job, foldplan_progress *callback, void *user)
{
    job->progress = callback;
    job->progress_user = user;
}

void foldplan_on_warning(foldplan_job *job, foldplan_warning *callback, void *user)
{
    job->warning = callback;
    job->warning_user = user;
}

foldplan_status fp_job_call(foldplan_job *job, fp_status (*body)(void *, fp_error *), void *context)
{
    fp_error error = {0};
    job->callers_mode = fp_thread_mode_reset();
    fp_standard_streams_reserve();
    fp_status status = fp_arena_guard(job->driver.arena, body, context, &error);
    fp_standard_streams_release();
    fp_thread_mode_restore(&job->callers_mode);
    fp_text_printable(job->message, sizeof job->message, status == FP_OK ? "" : error.message);
    return status == FP_OK            ? FOLDPLAN_OK
           : status == FP_USAGE       ? FOLDPLAN_USAGE
           : status == FP_OVER_BUDGET ? FOLDPLAN_OVER_BUDGET
                                      : FOLDPLAN_FAILED;
}
