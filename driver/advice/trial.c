/* Plans the model again with other options. A trial is a job of its own, with its own tree of
 * arenas, so that it counts the memory of its fold as the command would. */
#include "driver/advice/adviser.h"
#include "planner/compile/verdict.h"
#include "planner/fold/budget.h"

enum { PLANS_IN_A_SEARCH = 4 }; /* what a costly change counts as */

typedef struct {
    fp_adviser *a;
    fp_change_set set;
    fp_outcome *outcome;
    fp_change_set *smaller; /* NULL unless that is wanted too */
    fp_job job;
} trial;

static fp_way way_of(const fp_plan_compile *compile)
{
    return compile->partitions.count == 1 ? FP_WHOLE
           : compile->moved_bytes         ? FP_IN_TURN
                                          : FP_ALL_RESIDENT;
}

fp_outcome fp_outcome_of(fp_arena *arena, const fp_study *study)
{
    const fp_plan *plan = study->job->plan;
    const fp_plan_run *run = &plan->run;
    fp_outcome o = {.was_planned = true, .peak_bytes = run->peak_bytes};
    o.needed_bytes =
        fp_add_sat(fp_run_needed_bytes(run), plan->compile.idle_bytes - run->spare_bytes);
    o.fits = plan->compile.misfit || fp_study_passes_activation_budget(study)
                 ? FP_DOES_NOT_FIT
                 : plan->compile.strategies[FP_FOLDPLAN].fits;
    if (o.fits != FP_DOES_NOT_FIT) {
        o.way = way_of(&plan->compile);
        o.way_text = fp_format(arena, "%s%s", fp_partitions_text(arena, &plan->compile),
                               plan->compile.offloads_pieces ? ", if built offloaded" : "");
    }
    if (o.way != FP_NO_WAY && (o.way != FP_WHOLE || study->shortfall))
        o.command = "split";
    else if (plan->fold.fits != FP_DOES_NOT_FIT && !study->shortfall)
        o.command = "fold";
    return o;
}

static bool pass_on_progress(void *job, const char *phase, int64_t done_bytes, int64_t total_bytes)
{
    (void)phase;
    return fp_job_progress(job, done_bytes, total_bytes);
}

static void ignore_warning(void *job, const char *text)
{
    (void)job, (void)text;
}

static fp_status plan_again(void *context, fp_error *err)
{
    trial *t = context;
    const fp_study *parent = t->a->study;
    fp_given_options options = fp_changed_options(t->a, t->set, "split");
    FP_TRY(t->job.configure(&t->job, &options, err));
    fp_job_begin(&t->job);
    fp_study study = {&t->job, "plan", .cuts_pieces = true, .tried_for = parent};
    FP_TRY(fp_study_open(&study, parent->job->plan->model.path, err));
    FP_TRY(fp_study_attempt(&study, err));
    FP_TRY(fp_study_judge_model(&study, err));
    *t->outcome = fp_outcome_of(t->a->arena, &study);
    return t->smaller ? fp_find_smaller(t->a, &study, t->smaller) : FP_OK;
}

/* Takes the trial's work from what is left, unless that or the host's memory is too little. */
static bool can_afford(fp_adviser *a, fp_change_set set)
{
    const fp_job *job = a->study->job;
    bool is_costly = job->plan->fold.chunks.count > 0 || a->study->shortfall;
    for (size_t i = 0; i < a->changes.count; i++)
        is_costly |= fp_set_has(set, i) && a->changes.items[i].is_costly;
    int64_t held_bytes = (int64_t)fp_arena_bytes(job->arena);
    int64_t host_bytes = FP_PROCESS_BYTES + held_bytes * (is_costly ? 1 + PLANS_IN_A_SEARCH : 3);
    bool has_room = job->plan->fold.fits == FP_DOES_NOT_FIT ||
                    !fp_exceeds(host_bytes, job->plan->fold.host_budget);
    int64_t work = job->plan->model.node_count * (is_costly ? PLANS_IN_A_SEARCH : 1);
    if (!has_room || work > a->work_left)
        return false;
    a->work_left -= work;
    return true;
}

static void free_tree(void *root)
{
    fp_arena_free(root);
}

static fp_status run_trial(trial *t)
{
    fp_job *parent = t->a->study->job;
    *t->outcome = (fp_outcome){0};
    if (!can_afford(t->a, t->set))
        return FP_OK;
    fp_arena *owner = fp_arena_child(t->a->arena), *root = fp_arena_new();
    if (!root)
        fp_arena_exhausted(owner);
    fp_arena_defer(owner, free_tree, root);
    t->job = (fp_job){root, .listener = {pass_on_progress, ignore_warning, parent},
                      .loans = parent->loans, .configure = parent->configure};
    fp_status status = fp_arena_guard(root, plan_again, t, t->a->err);
    fp_arena_free(owner);
    return status == FP_CANCELLED || status == FP_NO_MEMORY ? status : FP_OK;
}

fp_status fp_try(fp_adviser *a, fp_change_set set, fp_outcome *outcome)
{
    FP_EACH (known, a->outcomes)
        if (known->set == set) {
            *outcome = *known;
            return FP_OK;
        }
    FP_TRY(run_trial(&(trial){a, set, outcome}));
    outcome->set = set;
    FP_PUSH(a->arena, a->outcomes, *outcome);
    return FP_OK;
}

fp_status fp_try_smaller(fp_adviser *a, fp_change_set set, fp_change_set *found)
{
    *found = 0;
    return set ? run_trial(&(trial){a, set, &(fp_outcome){0}, found})
               : fp_find_smaller(a, a->study, found);
}
