/* The step that has large tensors computed in pieces.
 *
 * The chooser only estimates. So each of its answers is tried on a clone, which the runtime's own
 * model then plans. The target falls until a clone fits the budgets or takes too long, and the last
 * gap is then halved twice. */
#include <math.h>

#include "driver/study.h"
#include "ops/dialect.h"
#include "passes/chunk/chunk.h"
#include "planner/chunk/choose.h"
#include "planner/chunk/report.h"
#include "planner/run/program.h"

enum { MOST_DESCENTS = 16, HALVINGS = 2, MOST_ROUNDS = 3 };
#define DESCENT 0.65    /* of the target, from one try to the next */
#define SPARE_TIME 1.10 /* what may be spent where no budget says how far to go */
#define NEGLIGIBLE 0.97

/* The folded model with some of its regions in pieces, and how that would run. */
typedef struct {
    fp_arena *arena; /* holds the model; NULL for the folded one itself */
    fp_model *model;
    fp_plan_chunks chunks;
    int64_t live_bytes;  /* the peak, as the chooser counts it */
    int64_t taken_bytes; /* the peak above the weights, as the budgets count it */
    fp_exertion work;
    const char *shortfall; /* why it does not fit, or NULL */
} version;

typedef struct {
    fp_study *study;
    const fp_pace *pace;
    bool aims_at_budget;
    version whole, best;
    fp_error *err;
} search;

/* What is only needed until the next round. */
typedef struct {
    fp_arena *arena;
    fp_sized sized;
    fp_plan_run run;
    fp_memory_profile profile;
} forecast;

static int64_t budget_of_run(const search *s, const fp_plan_run *run)
{
    return run->is_on_host ? s->study->run.host_budget : s->study->run.device_budget;
}

static fp_status predict(const search *s, version *v, forecast *f)
{
    fp_study *study = s->study;
    int64_t activation_budget = study->job->settings.activation_budget;
    fp_arena_free(f->arena);
    f->arena = fp_arena_child(study->attempt);
    FP_TRY(fp_study_size(study, f->arena, v->model, &f->sized, s->err));
    FP_TRY(fp_plan_running(f->arena, &f->sized, &study->run, &f->run, s->err));
    f->profile = fp_profile_run(f->arena, &f->sized, &f->run);
    v->live_bytes = f->profile.peak_bytes;
    v->taken_bytes =
        fp_add_sat(f->run.activation_peak_bytes,
                   activation_budget == FP_NO_SIZE ? f->run.slack_bytes - f->run.spare_bytes : 0);
    v->work = fp_model_exertion(s->pace, v->model, &study->bindings);
    v->shortfall = fp_chunk_shortfall(study->attempt, &f->profile, activation_budget,
                                      budget_of_run(s, &f->run));
    return FP_OK;
}

/* Only eager code can be told to fill a tensor bit by bit. A compiler would undo that. */
static bool writes_in_place(const fp_study *study)
{
    return fp_rules_of(study->folded)->has_strides && !study->folded->is_functional &&
           !study->run.runtime->fuse;
}

/* Chooses regions, and rewrites them. `is_sound` is cleared if that left the model of no use. */
static fp_status chunk_once(const search *s, version *v, forecast *f, fp_sizer *sizer,
                            int64_t target_bytes, bool *is_sound)
{
    const fp_settings *settings = &s->study->job->settings;
    fp_pass p = {v->model->graph, sizer->inference, settings, f->arena, s->err};
    fp_chunker chunker = {&p, sizer, writes_in_place(s->study)};
    fp_territory territory = fp_territory_of(f->arena, sizer, settings->exact);
    fp_chunk_goal goal = {target_bytes, chunker.writes_in_place, s->pace};
    fp_choices chunks = fp_choose_chunks(f->arena, &territory, &f->profile, &goal);
    FP_EACH (chunk, chunks) {
        chunker.number = (int64_t)v->chunks.count;
        FP_PUSH(v->arena, v->chunks, fp_describe_chunk(v->arena, chunk));
        *is_sound = *is_sound && fp_chunk_region(&chunker, &chunk->region, chunk->pieces);
    }
    return *is_sound ? fp_chunk_tidy(&chunker) : FP_OK;
}

/* Has the search gone as far as it should, or further? */
static bool is_far_enough(const search *s, const version *v)
{
    return v->chunks.count > 0 &&
           (s->aims_at_budget ? !v->shortfall
                              : v->work.seconds > s->whole.work.seconds * SPARE_TIME);
}

/* A later round finds the peaks that an earlier one has laid bare, inside its pieces too. A near
 * miss is left to a lower target, which mends it with fewer nodes. */
static fp_status try_target(const search *s, int64_t target_bytes, version *v)
{
    *v = (version){fp_arena_child(s->study->attempt)};
    v->model = fp_model_clone(v->arena, s->whole.model);
    fp_inference *inference = fp_study_inference(s->study, v->model);
    forecast f = {0};
    FP_TRY(predict(s, v, &f));
    bool is_sound = true;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        size_t count = v->chunks.count;
        int64_t before_bytes = v->live_bytes;
        fp_sizer sizer = fp_sizer_begin(f.arena, inference);
        FP_TRY(chunk_once(s, v, &f, &sizer, target_bytes, &is_sound));
        if (!is_sound || v->chunks.count == count)
            break;
        FP_TRY(predict(s, v, &f));
        if (v->live_bytes > before_bytes * NEGLIGIBLE || v->live_bytes * DESCENT < target_bytes ||
            is_far_enough(s, v))
            break;
    }
    if (!is_sound)
        v->chunks.count = 0;
    fp_arena_free(f.arena);
    return FP_OK;
}

static bool is_better(const search *s, const version *a, const version *b)
{
    if (a->chunks.count == 0 || (!s->aims_at_budget && is_far_enough(s, a)))
        return false;
    if (s->aims_at_budget && (!a->shortfall || !b->shortfall))
        return !a->shortfall && (b->shortfall || a->work.seconds < b->work.seconds);
    return a->taken_bytes < b->taken_bytes * NEGLIGIBLE;
}

/* Keeps the version if it is the best so far. What remains of `v` is its figures. */
static fp_status weigh(search *s, double target_bytes, version *v)
{
    if (fp_job_progress(s->study->job, 0, 0))
        return fp_fail(s->err, FP_CANCELLED, "cancelled");
    FP_TRY(try_target(s, (int64_t)target_bytes, v));
    bool wins = is_better(s, v, &s->best);
    fp_arena_free(wins ? s->best.arena : v->arena);
    s->best = wins ? *v : s->best;
    return FP_OK;
}

static fp_status descend(search *s)
{
    double high = (double)s->whole.live_bytes, low = high * DESCENT;
    version v;
    for (int i = 0;; i++) {
        FP_TRY(weigh(s, low, &v));
        if (is_far_enough(s, &v))
            break;
        /* A target so far below what was reached is out of reach, and so is any lower one. */
        if (i == MOST_DESCENTS || (double)v.live_bytes * DESCENT * DESCENT > low)
            return FP_OK;
        high = low;
        low *= DESCENT;
    }
    for (int i = 0; i < HALVINGS; i++) {
        double middle = sqrt(high * low);
        FP_TRY(weigh(s, middle, &v));
        *(is_far_enough(s, &v) ? &low : &high) = middle;
    }
    return FP_OK;
}

static void adopt(fp_study *study, const search *s)
{
    fp_plan_fold *fold = &study->job->plan->fold;
    fp_study_replace_folded(study, s->best.model);
    fold->chunks = s->best.chunks;
    fold->extra_arithmetic = s->best.work.operations / fmax(s->whole.work.operations, 1) - 1;
    fold->extra_arithmetic = fmax(fold->extra_arithmetic, 0);
}

static void warn_of_assumed_size(const fp_study *study)
{
    FP_EACH (dim, study->job->plan->dims)
        if (dim->is_assumed) {
            fp_job_warn(study->job,
                        "--chunk: '%.200s' was given no size, so the pieces are chosen for %lld",
                        dim->name, (long long)dim->value);
            return;
        }
}

fp_status fp_step_chunk(fp_study *study, fp_error *err)
{
    const fp_settings *settings = &study->job->settings;
    study->shortfall = NULL;
    if (!settings->chunk && settings->activation_budget == FP_NO_SIZE)
        return FP_OK;
    warn_of_assumed_size(study);
    search s = {study, fp_pace_of(study->run.runtime->uses_card), .whole.model = study->folded,
                .err = err};
    forecast f = {0};
    FP_TRY(predict(&s, &s.whole, &f));
    int64_t budget = budget_of_run(&s, &f.run);
    bool has_budget = settings->activation_budget != FP_NO_SIZE || budget != FP_NO_SIZE;
    /* Where the weights alone are too much, pieces can only help a split. */
    s.aims_at_budget = settings->activation_budget != FP_NO_SIZE ||
                       (has_budget && f.run.weight_bytes + f.run.context_bytes < budget);
    fp_arena_free(f.arena);
    s.best = s.whole;
    if (!has_budget || s.whole.shortfall)
        FP_TRY(descend(&s));
    if (s.best.chunks.count > 0)
        adopt(study, &s);
    else if (!has_budget)
        fp_job_warn(study->job, "--chunk: no pieces lower the peak for a tenth more time; give "
                                "--activation-budget to spend more");
    study->shortfall = s.best.shortfall;
    return FP_OK;
}
