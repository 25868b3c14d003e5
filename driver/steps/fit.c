/* --fit: the largest size of a dimension that the budgets allow. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "driver/study.h"

/* Dimensions that vary together. */
typedef struct {
    fp_texts names;
    fp_plan_dim range; /* what all allow; assumed if all are */
} subject;

static const fp_plan_dim *dim_named(const fp_study *study, const char *name)
{
    FP_EACH (dim, study->job->plan->dims)
        if (!strcmp(dim->name, name))
            return dim;
    return NULL;
}

/* A .pt2 has lost the names that its dimensions were given, so "INPUT:AXIS" finds one too. */
static const fp_plan_dim *find_dim(const fp_study *study, const char *text, fp_error *err)
{
    fp_arena *arena = study->job->work;
    const fp_plan_dim *dim = dim_named(study, text);
    const char *colon = strrchr(text, ':');
    if (!dim && colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
        const fp_value *input =
            fp_study_input(study, "--fit", fp_strndup(arena, text, (size_t)(colon - text)), err);
        long axis = strtol(colon + 1, NULL, 10);
        if (!input)
            return NULL;
        if (axis < input->type.rank)
            dim = dim_named(study, fp_dim_text(arena, input->type.dims[axis]));
    }
    if (dim)
        return dim;
    fp_texts names = {0};
    FP_EACH (other, study->job->plan->dims)
        FP_PUSH(arena, names, other->name);
    fp_no_such(arena, "--fit", "dynamic dimension", text, &names, err);
    return NULL;
}

static void include(fp_arena *arena, subject *s, const fp_plan_dim *dim)
{
    FP_PUSH(arena, s->names, dim->name);
    if (s->names.count == 1) {
        s->range = *dim;
        return;
    }
    s->range.name = fp_format(arena, "%s,%s", s->range.name, dim->name);
    s->range.low = fp_max(s->range.low, dim->low);
    if (s->range.high == FP_NO_SIZE || (dim->high != FP_NO_SIZE && dim->high < s->range.high))
        s->range.high = dim->high;
    s->range.is_assumed &= dim->is_assumed;
}

static fp_status find_subject(const fp_study *study, subject *s, fp_error *err)
{
    fp_arena *arena = study->job->work;
    for (const char *at = study->job->settings.fit_dim; at;) {
        size_t length = dim_named(study, at) ? strlen(at) : strcspn(at, ",");
        const fp_plan_dim *dim = find_dim(study, fp_strndup(arena, at, length), err);
        if (!dim)
            return FP_USAGE;
        include(arena, s, dim);
        at = at[length] ? at + length + 1 : NULL;
    }
    return FP_OK;
}

static fp_status plan_at(fp_study *study, fp_resize change, fp_error *err)
{
    fp_bindings changed = fp_resize_bindings(study->job->work, &study->bindings, change);
    FP_EACH (dim, study->job->plan->dims) {
        const fp_binding *binding = fp_bindings_find(&changed, dim->name);
        if (binding) {
            dim->value = binding->value;
            dim->is_assumed = false;
        }
    }
    return fp_step_run(study, err);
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
    subject s = {0};
    const fp_plan_dim *dim = &s.range;
    fp_scenario scenario;
    FP_TRY(find_subject(study, &s, err));
    FP_TRY(fp_study_scenario(study, &scenario, err));
    fit->dim = dim->name;
    FP_TRY(fp_fit(job->work, &scenario, s.names, dim, FP_IN_PARTITIONS, &fit->largest, err));
    FP_TRY(
        fp_fit(job->work, &scenario, s.names, dim, FP_IN_ONE_PIECE, &fit->largest_one_piece, err));

    fp_resize largest = {s.names, fit->largest};
    int64_t saving_bytes = FP_NO_SIZE;
    if (fit->largest != FP_NO_SIZE)
        FP_TRY(dim->is_assumed ? plan_at(study, largest, err)
                               : find_saving(study, &scenario, largest, &saving_bytes, err));
    *answer =
        (fp_plan_advice){answer_text(job->work, dim, fit, saving_bytes, side), saving_bytes, "fit"};
    return FP_OK;
}
