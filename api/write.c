/* Writes a job's result, and loads a saved plan. */
#include <string.h>

#include "api/job.h"
#include "io/output.h"
#include "io/plan/json.h"

typedef struct {
    foldplan_job *job;
    const char *format, *path;
} request;

static fp_status write_json(FILE *out, const void *context, fp_error *err)
{
    const foldplan_job *job = context;
    return fp_plan_write_json(out, job->plan, err);
}

static fp_status write_text(FILE *out, const void *context, fp_error *err)
{
    const foldplan_job *job = context;
    (void)err;
    fputs(job->report ? job->report : "", out);
    return FP_OK;
}

static fp_status write_result(void *context, fp_error *err)
{
    const request *r = context;
    bool is_text = r->format && strcmp(r->format, "text") == 0;
    if (!is_text && !r->job->plan)
        return fp_fail(err, FP_USAGE, "there is no plan to write");
    return fp_write_report(r->job->work, r->path, is_text ? write_text : write_json, r->job, err);
}

foldplan_status foldplan_write(foldplan_job *job, const char *format, const char *path)
{
    return fp_job_call(job, write_result, &(request){job, format, path});
}

static fp_status load_plan(void *context, fp_error *err)
{
    const request *r = context;
    return fp_plan_read_json(r->job->work, r->path, &r->job->plan, err);
}

foldplan_status foldplan_load(foldplan_job *job, const char *plan_json)
{
    return fp_job_run(job, load_plan, &(request){job, .path = plan_json});
}
