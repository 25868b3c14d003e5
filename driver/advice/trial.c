/* Plans the model again with other options. A trial is a job of its own, with its own tree of
 * arenas, so that it counts the memory of its fold as the command would. */
#include "driver/advice/adviser.h"
#include "planner/compile/verdict.h"
#include "planner/fold/budget.h"

/* Work is counted, not timed, so that advice is the same on any machine. A trial pays for each
 * node, and at each report of progress for the memory that it has taken beyond a plain plan's,
 * which follows the size of the versions that a search makes. MOST_WORK takes about three seconds.
 */
#define WORK_A_NODE (2 * FP_KIB)
#define MOST_WORK (160 * FP_MIB)
#define MOST_WORK_OF_ONE (3 * MOST_WORK)

typedef struct {
    fp_adviser *a;
    fp_change_set set;
    fp_trial_outcome *outcome;
    fp_change_set *smaller; /* NULL unless that is wanted too */
    fp_job job;
    int64_t work, room_bytes;
    bool was_cancelled; /* by the user */
} trial;

static fp_way way_of(const fp_plan_compile *compile)
{
    return compile->partitions.count == 1 ? FP_WHOLE
           : compile->moved_bytes         ? FP_IN_TURN
                                          : FP_ALL_RESIDENT;
}

static int64_t activation_room(const fp_plan *plan)
{
    const fp_plan_strategy *whole =
        &plan->compile.strategies[plan->compile.misfit ? FP_FOLDPLAN : FP_EAGER];
    int64_t excess_bytes =
        fp_bytes_on(whole->phases[FP_PHASE_BUILD], plan->run.is_on_host) - fp_run_budget(plan);
    return excess_bytes > 0 ? plan->run.activation_peak_bytes - excess_bytes - fp_least_saving(plan)
                            : 0;
}

/* Where the question is how to run a model, a compiler that its user never named gets a remark, and
 * does not decide the answer. */
static bool is_build_beside_the_point(const fp_study *study)
{
    const fp_plan *asked = study->tried_for ? study->tried_for->job->plan : NULL;
    return asked && asked->compile.compiler_choice == FP_COMPILER_ASSUMED &&
           (asked->run.fits == FP_DOES_NOT_FIT || asked->compile.fit);
}

static void find_way(fp_arena *arena, const fp_study *study, fp_trial_outcome *o)
{
    const fp_plan *plan = study->job->plan;
    const fp_plan_compile *compile = &plan->compile;
    const char *compiler = fp_compiler_text(arena, plan);
    bool runs_whole = fp_run_budget(plan) != FP_NO_SIZE && plan->run.fits != FP_DOES_NOT_FIT &&
                      plan->fold.fits != FP_DOES_NOT_FIT && !study->shortfall;
    bool builds_whole = compile->partitions.count == 1 && !compile->offloads_pieces;
    if (runs_whole && !builds_whole && is_build_beside_the_point(study)) {
        o->fits = plan->run.fits;
        o->way = FP_WHOLE;
        o->way_text = fp_format(arena, "in one piece, though a build by %s would %s", compiler,
                                compile->misfit ? "not" : "need a split or offloading");
    } else if (o->fits != FP_DOES_NOT_FIT) {
        o->way = way_of(compile);
        o->way_text = fp_format(arena, "%s%s", fp_partitions_text(arena, compile),
                                compile->offloads_pieces ? ", if built offloaded" : "");
    } else if (runs_whole) {
        o->way_text = fp_format(arena, "to build with %s, though not to run", compiler);
    }
    if (runs_whole && !builds_whole && !is_build_beside_the_point(study))
        o->activation_room_bytes = activation_room(plan);
}

fp_trial_outcome fp_outcome_of(fp_arena *arena, const fp_study *study)
{
    const fp_plan *plan = study->job->plan;
    const fp_plan_run *run = &plan->run;
    fp_trial_outcome o = {.was_planned = true, .peak_bytes = run->peak_bytes};
    o.needed_bytes = fp_plan_needed_bytes(plan) - run->spare_bytes;
    o.fits = plan->compile.misfit || fp_study_exceeds_activation_budget(study)
                 ? FP_DOES_NOT_FIT
                 : plan->compile.strategies[FP_FOLDPLAN].fits;
    find_way(arena, study, &o);
    if (o.way != FP_NO_WAY && (o.way != FP_WHOLE || study->shortfall))
        o.command = "split";
    else if (plan->fold.fits != FP_DOES_NOT_FIT && !study->shortfall)
        o.command = "fold";
    return o;
}

/* Gives the trial up if it takes too long, or too much of the host. */
static bool count_work(void *context, const char *phase, int64_t done_bytes, int64_t total_bytes)
{
    (void)phase;
    trial *t = context;
    int64_t peak_bytes = (int64_t)fp_arena_peak_bytes(t->job.arena);
    t->work += fp_max(0, peak_bytes - (int64_t)fp_arena_peak_bytes(t->a->arena));
    t->was_cancelled = fp_job_progress(t->a->study->job, done_bytes, total_bytes);
    return t->was_cancelled || t->work > MOST_WORK_OF_ONE || peak_bytes > t->room_bytes;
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

static bool is_costly(const fp_adviser *a, fp_change_set set)
{
    bool searches = a->study->job->plan->fold.chunks.count > 0 || a->study->shortfall;
    for (size_t i = 0; i < a->changes.count; i++)
        searches |= fp_set_has(set, i) && a->changes.items[i].is_costly;
    return searches;
}

/* What the host budget leaves for a trial. */
static int64_t room_of(const fp_job *job)
{
    int64_t budget = job->plan->fold.host_budget;
    return budget == FP_NO_SIZE ? INT64_MAX
                                : budget - FP_PROCESS_BYTES - (int64_t)fp_arena_bytes(job->arena);
}

static int64_t plain_work(const fp_job *job)
{
    return job->plan->model.node_count * WORK_A_NODE;
}

/* Costly trials have an allowance of their own, so that they leave time for the others. */
static bool can_afford(const fp_adviser *a, bool costly)
{
    const fp_job *job = a->study->job;
    return a->work[costly] + fp_max(a->last_work[costly], plain_work(job)) <= MOST_WORK &&
           (int64_t)fp_arena_bytes(job->arena) <= room_of(job);
}

static void free_tree(void *root)
{
    fp_arena_free(root);
}

static fp_status run_trial(trial *t)
{
    fp_job *parent = t->a->study->job;
    *t->outcome = (fp_trial_outcome){.was_given_up = true};
    bool costly = is_costly(t->a, t->set);
    if (!can_afford(t->a, costly))
        return FP_OK;
    fp_arena *owner = fp_arena_child(t->a->arena), *root = fp_arena_new();
    if (!root)
        fp_arena_exhausted(owner);
    fp_arena_defer(owner, free_tree, root);
    t->job = (fp_job){root, .listener = {count_work, NULL, t}, .loans = parent->loans,
                      .configure = parent->configure};
    t->work = plain_work(parent);
    t->room_bytes = room_of(parent);
    fp_status status = fp_arena_guard(root, plan_again, t, t->a->err);
    fp_arena_free(owner);
    t->outcome->was_given_up = status == FP_CANCELLED;
    t->a->work[costly] += t->a->last_work[costly] = t->work;
    return t->was_cancelled || status == FP_NO_MEMORY ? status : FP_OK;
}

fp_status fp_try(fp_adviser *a, fp_change_set set, fp_trial_outcome *outcome)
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
    if (a->study->job->plan->dims.count == 0)
        return FP_OK;
    return set ? run_trial(&(trial){a, set, &(fp_trial_outcome){0}, found})
               : fp_find_smaller(a, a->study, found);
}
