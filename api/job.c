/* Jobs: their life, their guarded calls, and what they tell the caller on the way. */
#include "driver/job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "exec/machine.h"

const char *foldplan_version(void)
{
    return FOLDPLAN_VERSION;
}

foldplan_job *foldplan_job_new(void)
{
    foldplan_job *job = calloc(1, sizeof *job);
    if (!job || !(job->arena = fp_arena_new())) {
        free(job);
        return NULL;
    }
    job->settings = fp_default_settings();
    return job;
}

void foldplan_job_free(foldplan_job *job)
{
    if (job)
        fp_arena_free(job->arena);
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
    fp_status status = fp_arena_guard(job->arena, body, context, &error);
    fp_standard_streams_release();
    fp_thread_mode_restore(&job->callers_mode);
    fp_text_printable(job->message, sizeof job->message, status == FP_OK ? "" : error.message);
    return status == FP_OK            ? FOLDPLAN_OK
           : status == FP_USAGE       ? FOLDPLAN_USAGE
           : status == FP_OVER_BUDGET ? FOLDPLAN_OVER_BUDGET
                                      : FOLDPLAN_FAILED;
}

static void drop_result(foldplan_job *job)
{
    fp_arena_free(job->work);
    job->work = NULL;
    job->plan = NULL;
    job->report = job->phase = NULL;
    job->spared = (fp_texts){0};
}

typedef struct {
    foldplan_job *job;
    fp_status (*body)(void *, fp_error *);
    void *context;
} command;

static fp_status run_command(void *context, fp_error *err)
{
    const command *c = context;
    foldplan_job *job = c->job;
    drop_result(job);
    fp_arena_reset_peak(job->arena);
    job->began = fp_seconds();
    job->resident_bytes = fp_resident_bytes();
    job->peak_resident_bytes = fp_peak_resident_bytes();
    job->work = fp_arena_child(job->arena);
    return c->body(c->context, err);
}

foldplan_status fp_job_run(foldplan_job *job, fp_status (*body)(void *, fp_error *), void *context)
{
    foldplan_status status = fp_job_call(job, run_command, &(command){job, body, context});
    /* That closes the files of a failed command, and removes its drafts. */
    if (status == FOLDPLAN_FAILED || status == FOLDPLAN_USAGE)
        drop_result(job);
    return status;
}

bool fp_job_progress(foldplan_job *job, int64_t done_bytes, int64_t total_bytes)
{
    if (!job->progress)
        return false;
    fp_thread_mode_restore(&job->callers_mode);
    bool cancels = job->progress(job->progress_user, job->phase, done_bytes, total_bytes);
    job->callers_mode = fp_thread_mode_reset();
    return cancels;
}

static void time_phase(foldplan_job *job, double seconds)
{
    FP_EACH (phase, job->plan->phases)
        if (strcmp(phase->name, job->phase) == 0) {
            phase->seconds += seconds;
            return;
        }
    FP_PUSH(job->work, job->plan->phases, (fp_plan_phase){job->phase, seconds});
}

fp_status fp_job_phase(foldplan_job *job, const char *name, fp_error *err)
{
    double now = fp_seconds();
    if (job->phase && job->plan)
        time_phase(job, now - job->phase_began);
    job->phase = name;
    job->phase_began = now;
    return name && fp_job_progress(job, 0, 0) ? fp_fail(err, FP_CANCELLED, "cancelled") : FP_OK;
}

void fp_job_spare(foldplan_job *job, const char *path)
{
    if (path)
        FP_PUSH(job->work, job->spared, fp_strdup(job->work, path));
}

void fp_job_warn(foldplan_job *job, const char *format, ...)
{
    char raw[sizeof job->message], text[sizeof raw];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    fp_text_printable(text, sizeof text, raw);
    if (job->plan) {
        /* A second attempt at a fold meets the same things. */
        FP_EACH (earlier, job->plan->warnings)
            if (strcmp(*earlier, text) == 0)
                return;
        FP_PUSH(job->work, job->plan->warnings, fp_strdup(job->work, text));
    }
    if (!job->warning)
        return;
    fp_thread_mode_restore(&job->callers_mode);
    job->warning(job->warning_user, text);
    job->callers_mode = fp_thread_mode_reset();
}
