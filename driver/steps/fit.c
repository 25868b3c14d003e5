/* --fit: the largest size of a dimension that the budgets allow. */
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
    if (!fp_study_chunks(study))
        return fp_step_run(study, err);
    return study->is_fork ? fp_study_replan(study, err) : fp_study_attempt(study, err);
}

static fp_status fits_in_pieces(const fp_study *study, fp_resize change, bool *fits, fp_error *err)
{
    fp_arena *scratch = fp_arena_child(study->job->work);
    fp_study *fork = fp_study_fork(scratch, study);
    fp_study_resize(fork, change);
    fp_status status = fp_study_replan(fork, err);
    *fits = status == FP_OK && !fork->shortfall && !fork->sized.cannot_run;
    fp_arena_free(scratch);
    return status == FP_INVALID ? FP_OK : status; /* the model cannot run at that size */
}

/* Raises `largest`, with pieces chosen anew for each size. Every try is a search of its own, so the
 * answer is only bracketed to within an eighth. */
static fp_status fit_with_pieces(const fp_study *study, const fp_dim_group *group, int64_t *largest,
                                 fp_error *err)
{
    const fp_plan_dim *range = &group->range;
    int64_t least = fp_max(range->low, 1), most = fp_plan_dim_most(range);
    int64_t good = fp_max(*largest, least - 1), bad = FP_NO_SIZE;
    while (bad == FP_NO_SIZE ? good < most : bad - good > fp_max(good / 8, 1)) {
        int64_t size =
            bad == FP_NO_SIZE ? fp_min(fp_max(2 * good, least), most) : good + (bad - good) / 2;
        bool fits;
        FP_TRY(fits_in_pieces(study, (fp_resize){group, size}, &fits, err));
        *(fits ? &good : &bad) = size;
    }
    *largest = good < least ? FP_NO_SIZE : good;
    return FP_OK;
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

fp_status fp_study_fit(fp_study *study, fp_plan_fit *fit, fp_error *err)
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
    if (fp_study_chunks(study)) {
        FP_TRY(fit_with_pieces(study, &group, &fit->largest_one_piece, err));
        fit->largest = fp_max(fit->largest, fit->largest_one_piece);
    }
    fit->sizes = sizes_at(study, &group, fit->largest);
    fit->sizes_one_piece = sizes_at(study, &group, fit->largest_one_piece);
    fit->limit = limit_at(&group, fp_max(fit->largest, fit->largest_one_piece));

    bool takes_answer = dim->is_assumed && fit->largest != FP_NO_SIZE;
    return takes_answer ? plan_at(study, (fp_resize){&group, fit->largest}, err) : FP_OK;
}
