/* --sweep: plans the run at each of several sizes, or at each pair from two lists. */
#include <string.h>

#include "driver/study.h"
#include "planner/compile/slack.h"

typedef struct {
    const fp_study *study;
    fp_plan_dim dims[FP_MOST_SWEEPS]; /* under the names that they were given by */
    fp_dim_group groups[FP_MOST_SWEEPS];
    size_t places[FP_MOST_SWEEPS]; /* in each sweep's sizes */
    fp_error *err;
} sweeper;

static fp_status resize(const sweeper *s, fp_study *fork, fp_plan_point *point)
{
    const fp_job *job = s->study->job;
    for (size_t i = 0; i < job->settings.sweeps.count; i++) {
        const fp_sweep *sweep = &job->settings.sweeps.items[i];
        int64_t size = sweep->sizes.items[s->places[i]];
        fp_resize change = {&s->groups[i]};
        FP_TRY(fp_dim_value_for("--sweep", &s->dims[i], size, &change.value, s->err));
        fp_study_resize(fork, change);
        FP_PUSH(job->work, point->dims, (fp_binding){fp_strdup(job->work, sweep->dim), size});
    }
    FP_EACH (dim, fork->job->plan->dims)
        FP_TRY(fp_check_dim_value("--sweep", dim, dim->value, s->err));
    return FP_OK;
}

/* With --fit, each point has an answer of its own. */
static fp_status measure(const sweeper *s, fp_study *fork, fp_plan_point *point)
{
    fp_plan *plan = fork->job->plan;
    fp_plan_fit fit = {.largest_one_piece = FP_NO_SIZE};
    fp_scenario scenario;
    FP_TRY(fp_study_replan(fork, s->err));
    if (fork->job->settings.fit_dim && strcmp(fork->command, "fold") != 0)
        FP_TRY(fp_study_fit(fork, &fit, s->err));
    FP_TRY(fp_study_scenario(fork, &scenario, s->err));
    scenario.compile.counts_only = true;
    fp_plan_with_slack(fork->job->work, &scenario, &plan->run, &plan->compile);

    const char *outgrown = fp_study_outgrown(fork);
    const char *cannot_run = outgrown ? outgrown : fork->sized.cannot_run;
    point->peak_bytes = plan->run.peak_bytes;
    point->needed_bytes = fp_plan_needed_bytes(plan);
    point->fits = plan->run.fits;
    point->partitions = plan->compile.misfit ? FP_NO_SIZE : (int64_t)plan->compile.partitions.count;
    point->largest = fit.largest_one_piece;
    point->cannot_run = cannot_run ? fp_strdup(s->study->job->work, cannot_run) : NULL;
    return FP_OK;
}

static fp_status add_point(const sweeper *s)
{
    fp_job *job = s->study->job;
    if (fp_job_progress(job, 0, 0))
        return fp_fail(s->err, FP_CANCELLED, "cancelled");
    fp_arena *scratch = fp_arena_child(job->work);
    fp_study *fork = fp_study_fork(scratch, s->study);
    fp_plan_point point = {0};
    FP_TRY(resize(s, fork, &point));
    FP_TRY(measure(s, fork, &point));
    FP_PUSH(job->work, job->plan->sweep, point);
    fp_arena_free(scratch);
    return FP_OK;
}

static fp_status add_points(sweeper *s, size_t depth)
{
    const fp_settings *settings = &s->study->job->settings;
    if (depth == settings->sweeps.count)
        return add_point(s);
    for (size_t i = 0; i < settings->sweeps.items[depth].sizes.count; i++) {
        s->places[depth] = i;
        FP_TRY(add_points(s, depth + 1));
    }
    return FP_OK;
}

fp_status fp_step_sweep(fp_study *study, fp_error *err)
{
    const fp_settings *settings = &study->job->settings;
    sweeper s = {study, .err = err};
    study->job->plan->sweep.count = 0;
    for (size_t i = 0; i < settings->sweeps.count; i++) {
        fp_plan_dim *dim = &s.dims[i];
        FP_TRY(fp_study_find_dim(study, "--sweep", settings->sweeps.items[i].dim, dim, err));
        if (i > 0 && dim->name == s.dims[0].name)
            return fp_fail(err, FP_USAGE, "--sweep: '%.200s' is swept twice; list its sizes once",
                           dim->label);
        s.groups[i] = fp_study_group(study, dim, 1, false);
    }
    return settings->sweeps.count ? add_points(&s, 0) : FP_OK;
}
