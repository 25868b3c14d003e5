/* The entry points that hand a job to the driver. */
#include "driver/commands.h"

#include "api/job.h"
#include "base/text.h"
#include "planner/compile/verdict.h"

typedef struct {
    fp_job *job;
    fp_command *command;
    fp_operands paths;
} command_call;

static fp_status call_command(void *context, fp_error *err)
{
    const command_call *c = context;
    fp_job_begin(c->job);
    return c->command(c->job, c->paths, err);
}

static foldplan_status run(foldplan_job *job, fp_command *command, fp_operands paths)
{
    foldplan_status status =
        fp_job_call(job, call_command, &(command_call){&job->driver, command, paths});
    if (status == FOLDPLAN_FAILED || status == FOLDPLAN_USAGE)
        fp_job_drop_result(&job->driver);
    return status;
}

static foldplan_status with_reason(foldplan_job *job, foldplan_status status)
{
    fp_text_printable(job->message, sizeof job->message, job->driver.plan->fits_reason);
    return status;
}

static foldplan_status run_to_verdict(foldplan_job *job, fp_command *command, fp_operands paths)
{
    foldplan_status status = run(job, command, paths);
    fp_job_end_loans(&job->driver);
    if (status == FOLDPLAN_OK && job->driver.plan->fits == FP_DOES_NOT_FIT)
        return with_reason(job, FOLDPLAN_OVER_BUDGET);
    return status;
}

typedef struct {
    fp_job *job;
    fp_loan loan;
} lend_call;

static fp_status call_lend(void *context, fp_error *err)
{
    const lend_call *c = context;
    const fp_loan *loan = &c->loan;
    if (!loan->name || loan->size_bytes < 0 || !(loan->memory || loan->read))
        return fp_fail(err, FP_USAGE, "a loan needs a name, a size, and memory or a reader");
    fp_job_borrow(c->job, *loan);
    return FP_OK;
}

foldplan_status foldplan_lend(foldplan_job *job, const char *name, const void *memory,
                              int64_t size_bytes)
{
    return fp_job_call(job, call_lend, &(lend_call){&job->driver, {name, size_bytes, memory}});
}

foldplan_status foldplan_lend_reader(foldplan_job *job, const char *name, int64_t size_bytes,
                                     foldplan_reader *reader, void *user)
{
    fp_loan loan = {name, size_bytes, .read = reader, .user = user};
    return fp_job_call(job, call_lend, &(lend_call){&job->driver, loan});
}

foldplan_status foldplan_fold(foldplan_job *job, const char *model, const char *output)
{
    return run_to_verdict(job, fp_command_fold, (fp_operands){model, output});
}

foldplan_status foldplan_plan(foldplan_job *job, const char *model)
{
    foldplan_status status = run_to_verdict(job, fp_command_plan, (fp_operands){model});
    const fp_plan *plan = job->driver.plan;
    if (status == FOLDPLAN_OK && plan->fits == FP_UNDECIDED && fp_plan_has_budget(plan))
        return with_reason(job, FOLDPLAN_UNDECIDED);
    return status;
}

foldplan_status foldplan_split(foldplan_job *job, const char *model, const char *folder)
{
    return run_to_verdict(job, fp_command_split, (fp_operands){model, folder});
}

foldplan_status foldplan_load(foldplan_job *job, const char *plan_json)
{
    return run(job, fp_command_load, (fp_operands){plan_json});
}

foldplan_status foldplan_diff(foldplan_job *job, const char *old_json, const char *new_json)
{
    return run(job, fp_command_diff, (fp_operands){old_json, .new_input = new_json});
}

foldplan_status foldplan_pack(foldplan_job *job, const char *buffers_csv, const char *output_csv)
{
    return run(job, fp_command_pack, (fp_operands){buffers_csv, output_csv});
}

foldplan_status foldplan_probe(foldplan_job *job, const char *output_json)
{
    return run(job, fp_command_probe, (fp_operands){.output = output_json});
}

typedef struct {
    fp_job *job;
    const char *format, *path;
    fp_arena *arena;
} write_call;

static fp_status call_write(void *context, fp_error *err)
{
    write_call *c = context;
    c->arena = fp_arena_child(c->job->arena);
    return fp_write_result(c->job, c->arena, c->format, c->path, err);
}

foldplan_status foldplan_write(foldplan_job *job, const char *format, const char *path)
{
    write_call call = {&job->driver, format, path};
    foldplan_status status = fp_job_call(job, call_write, &call);
    fp_arena_free(call.arena);
    return status;
}
