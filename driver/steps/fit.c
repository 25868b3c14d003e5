/* --fit: the largest size of a dimension that the budgets allow. */
#include <inttypes.h>
#include <string.h>

#include "driver/study.h"

/* An image's other side comes along if the user has left it open. */
static fp_status find_group(const fp_study *study, fp_dim_group *group, fp_error *err)
{
    fp_arena *arena = study->job->work;
    FP_LIST(fp_plan_dim) members = {0};
    for (const char *at = study->job->settings.fit_dim; at;) {
        size_t length = fp_study_dim(study, at) ? strlen(at) : strcspn(at, ",");
        fp_plan_dim dim = {0};
        FP_TRY(fp_study_find_dim(study, "--fit", fp_strndup(arena, at, length), &dim, err));
        FP_PUSH(arena, members, *fp_study_dim(study, dim.name));
        at = at[length] ? at + length + 1 : NULL;
    }
    const fp_plan_dim *side = fp_study_other_side(study, members.items[0].name);
    if (members.count == 1 && side && side->is_assumed && members.items[0].is_assumed)
        FP_PUSH(arena, members, *side);
    *group = fp_study_group(study, members.items, members.count, false);
    return FP_OK;
}

static fp_status plan_at(fp_study *study, fp_resize change, fp_error *err)
{
    fp_study_resize(study, change);
    return fp_step_run(study, err);
}

static fp_texts sizes_at(const fp_study *study, const fp_dim_group *group, int64_t value)
{
    return value == FP_NO_SIZE ? (fp_texts){0} : fp_study_dim_texts(study, group, value);
}

/* What stops the group short of the budget, as a clause; or NULL. */
static const char *limit_at(const fp_dim_group *group, int64_t value)
{
    if (value == FP_NO_SIZE || value != group->range.high)
        return NULL;
    return group->limit ? group->limit : "the model allows no more";
}

/* How much lower the run's peak is at the answer than at the size that the user gave. */
static fp_status find_saving(const fp_study *study, const fp_scenario *scenario, fp_resize answer,
                             int64_t *saving_bytes, fp_error *err)
{
    fp_arena *scratch = fp_arena_child(study->job->work);
    fp_scenario what_if;
    fp_plan_run run;
    FP_TRY(fp_scenario_at(scratch, scenario, answer, &what_if, err));
    FP_TRY(fp_plan_running(scratch, what_if.sized, &what_if.run, &run, err));
    if (run.peak_bytes < study->job->plan->run.peak_bytes)
        *saving_bytes = study->job->plan->run.peak_bytes - run.peak_bytes;
    fp_arena_free(scratch);
    return FP_OK;
}

static const char *answer_text(fp_arena *arena, const fp_plan_dim *dim, const fp_plan_fit *fit,
                               int64_t saving_bytes, const char *side)
{
    if (fit->largest == FP_NO_SIZE)
        return fp_format(arena, "no value of %.200s fits", fit->dim);
    const char *text =
        fp_format(arena, "%.200s=%" PRId64 " %s", fit->dim, fit->largest,
                  fit->largest == dim->high ? "fits, and is the largest that the model allows"
                                            : "is the largest that fits");
    if (saving_bytes != FP_NO_SIZE)
        text = fp_format(arena, "%s, and saves %s on the %s", text, fp_size_text(saving_bytes).text,
                         side);
    if (fit->largest_one_piece == FP_NO_SIZE)
        return fp_format(arena, "%s; none runs in one piece", text);
    if (fit->largest_one_piece == fit->largest)
        return text;
    return fp_format(arena, "%s; %" PRId64 " is the largest that runs in one piece", text,
                     fit->largest_one_piece);
}

fp_status fp_study_fit(fp_study *study, fp_plan_fit *fit, fp_plan_advice *answer, fp_error *err)
{
    fp_job *job = study->job;
    const char *side = fp_side_name(job->plan->run.is_on_host);
    if (fp_run_budget(job->plan) == FP_NO_SIZE)
        return fp_fail(err, FP_USAGE, "--fit needs --%s-budget", side);
    if (job->settings.freeze_shapes)
        return fp_fail(err, FP_USAGE, "--fit cannot vary a dimension under --freeze-shapes");
    fp_dim_group group = {0};
    const fp_plan_dim *dim = &group.range;
    fp_scenario scenario;
    FP_TRY(find_group(study, &group, err));
    FP_TRY(fp_study_scenario(study, &scenario, err));
    *fit = (fp_plan_fit){dim->name, .label = dim->label};
    FP_TRY(fp_fit(job->work, &scenario, &group, FP_IN_PARTITIONS, &fit->largest, err));
    FP_TRY(fp_fit(job->work, &scenario, &group, FP_IN_ONE_PIECE, &fit->largest_one_piece, err));
    fit->sizes = sizes_at(study, &group, fit->largest);
    fit->sizes_one_piece = sizes_at(study, &group, fit->largest_one_piece);
    fit->limit = limit_at(&group, fp_max(fit->largest, fit->largest_one_piece));

    fp_resize largest = {&group, fit->largest};
    int64_t saving_bytes = FP_NO_SIZE;
    if (fit->largest != FP_NO_SIZE)
        FP_TRY(dim->is_assumed ? plan_at(study, largest, err)
                               : find_saving(study, &scenario, largest, &saving_bytes, err));
    *answer =
        (fp_plan_advice){answer_text(job->work, dim, fit, saving_bytes, side), saving_bytes, "fit"};
    return FP_OK;
}
