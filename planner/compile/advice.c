/* Tries the changes that a user could make, and words those that help. */
#include "planner/compile/advice.h"

#include <inttypes.h>

#include "ops/op.h"
#include "planner/compile/slack.h"
#include "planner/compile/verdict.h"
#include "planner/run/program.h"

/* Unasked, only models this small are searched for a size that fits: it takes a dozen plans. */
enum { MOST_NODES_TO_FIT = 5000 };

typedef struct {
    fp_arena *arena, *scratch;
    const fp_scenario *scenario;
    fp_plan *plan;
    fp_error *err;
} adviser;

static void offer(adviser *a, const char *kind, int64_t saving_bytes, const char *text)
{
    FP_PUSH(a->arena, a->plan->compile.advice, (fp_plan_advice){text, saving_bytes, kind});
}

/* A saving too small to matter would only crowd out those that do. */
static bool is_worth_telling(int64_t saving_bytes, int64_t of_bytes)
{
    return saving_bytes > 0 && saving_bytes >= of_bytes / 50;
}

/* "1.50 GiB on the device", or on the host if the run is there. */
static const char *saving_text(adviser *a, int64_t saving_bytes)
{
    return fp_format(a->scratch, "%s on the %s", fp_size_text(saving_bytes).text,
                     fp_side_name(a->plan->run.is_on_host));
}

/* How the partitions change, if they do. */
static const char *outcome_text(adviser *a, const fp_plan_compile *after)
{
    const fp_plan_compile *before = &a->plan->compile;
    if (after->misfit || (after->partitions.count == before->partitions.count &&
                          !after->moved_bytes == !before->moved_bytes))
        return "";
    return fp_format(a->scratch, "; it then fits %s", fp_partitions_text(a->scratch, after));
}

/* Offers `change`, from which `run` follows, if it saves enough. */
static void offer_saving(adviser *a, const fp_scenario *what_if, const fp_plan_run *run,
                         int64_t saving, const char *kind, const char *change)
{
    if (!is_worth_telling(saving, a->plan->run.peak_bytes))
        return;
    fp_compile_options options = what_if->compile;
    options.counts_only = true;
    fp_plan_compile compile;
    fp_plan_compiling(a->scratch, what_if->sized, run, &options, &compile);
    offer(a, kind, saving,
          fp_format(a->arena, "%s saves %s%s", change, saving_text(a, saving),
                    outcome_text(a, &compile)));
}

static void offer_run(adviser *a, const fp_scenario *what_if, const fp_plan_run *run,
                      const char *kind, const char *change)
{
    int64_t saving = a->plan->run.activation_peak_bytes - run->activation_peak_bytes;
    offer_saving(a, what_if, run, saving, kind, change);
}

static fp_status try_run(adviser *a, const fp_scenario *what_if, const char *kind,
                         const char *change)
{
    fp_plan_run run;
    FP_TRY(fp_plan_running(a->scratch, what_if->sized, &what_if->run, &run, a->err));
    offer_run(a, what_if, &run, kind, change);
    return FP_OK;
}

static int64_t least_needed_bytes(const fp_plan_run *run)
{
    return fp_add_sat(run->peak_bytes, run->slack_bytes - run->spare_bytes);
}

/* The runtime's own settings, one at a time. They mostly change the allocator's slack. */
static fp_status try_settings(adviser *a)
{
    const fp_runtime_model *runtime = a->scenario->run.runtime;
    for (int i = 0; i < runtime->key_count; i++) {
        const fp_runtime_key *key = &runtime->keys[i];
        if (!key->how || fp_key_is_changed(&a->scenario->run, i))
            continue;
        fp_scenario what_if = *a->scenario;
        what_if.run.changed_keys |= 1U << i;
        fp_plan_run run;
        FP_TRY(fp_plan_running(a->scratch, what_if.sized, &what_if.run, &run, a->err));
        const char *change = fp_format(a->scratch, "%s (--runtime %s,%s=%s)", key->how,
                                       runtime->name, key->name, key->changed);
        int64_t saving = least_needed_bytes(&a->plan->run) - least_needed_bytes(&run);
        offer_saving(a, &what_if, &run, saving, "setting", change);
    }
    return FP_OK;
}

/* Scores are stored by an attention operator's math kernel, or because the graph spells them out.
 */
static fp_status try_attention(adviser *a)
{
    fp_scenario what_if = *a->scenario;
    what_if.run.math_attention = false;
    what_if.run.fuses_attention = fp_spells_out_attention(what_if.sized);
    bool has_scores = a->scenario->run.math_attention || what_if.run.fuses_attention;
    return has_scores ? try_run(a, &what_if, "attention", "fused attention") : FP_OK;
}

static fp_status try_convolution(adviser *a)
{
    bool has_workspace = false;
    for (size_t step = 0; step < a->plan->run.order.count; step++) {
        const fp_op *op = a->scenario->sized->nodes[a->plan->run.order.items[step]]->op;
        has_workspace |=
            op && op->kind == FP_KIND_CONV && a->plan->run.steps.items[step].workspace_bytes > 0;
    }
    fp_scenario what_if = *a->scenario;
    what_if.run.im2col = !what_if.run.im2col;
    const char *change = what_if.run.im2col ? "convolving by unfolded columns (--conv-algo im2col)"
                                            : "convolving with cuDNN (--conv-algo cudnn)";
    return has_workspace ? try_run(a, &what_if, "conv_algo", change) : FP_OK;
}

/* A static compiler's plan has the better order already; any other runtime follows the file's. */
static fp_status try_order(adviser *a)
{
    const fp_plan_run *run = &a->plan->run;
    if (run->lower_bound_bytes == FP_NO_SIZE) /* the sizes are too large to order */
        return FP_OK;
    const char *change = "a better order (foldplan fold --reorder)";
    fp_scenario what_if = *a->scenario;
    what_if.run.reorder = true;
    if (!what_if.run.runtime->chooses_order) {
        int64_t most = run->activation_peak_bytes - run->lower_bound_bytes;
        return is_worth_telling(most, run->peak_bytes) ? try_run(a, &what_if, "order", change)
                                                       : FP_OK;
    }
    int64_t saving = run->given_order_peak_bytes - run->activation_peak_bytes;
    if (is_worth_telling(saving, run->peak_bytes))
        offer(a, "order", saving,
              fp_format(a->arena, "%s, which this plan counts on, saves %s", change,
                        saving_text(a, saving)));
    return FP_OK;
}

enum { MOST_DIMS_TO_FIT = 8 }; /* each takes many plans of the whole model */

/* The first dimension, most often the batch, that can shrink enough: for some partitions to fit if
 * none do, and else for the model to run in one piece. */
static fp_status try_smaller(adviser *a)
{
    const fp_plan *plan = a->plan;
    fp_fit_goal goal = plan->compile.misfit ? FP_IN_PARTITIONS : FP_IN_ONE_PIECE;
    int64_t fixed_bytes = fp_add_sat(plan->run.weight_bytes, plan->compile.idle_bytes);
    if (plan->compile.fit || plan->run.fits != FP_DOES_NOT_FIT ||
        plan->run.order.count > MOST_NODES_TO_FIT ||
        (goal == FP_IN_ONE_PIECE && fixed_bytes > fp_run_budget(plan)))
        return FP_OK;
    int tries = MOST_DIMS_TO_FIT;
    FP_EACH (dim, plan->dims) {
        fp_resize smaller = {&(fp_dim_group){{&dim->name, 1}, *dim}, FP_NO_SIZE};
        if (dim->value > fp_max(dim->low, 1) && tries-- > 0)
            FP_TRY(fp_fit(a->scratch, a->scenario, smaller.group, goal, &smaller.value, a->err));
        if (smaller.value == FP_NO_SIZE || smaller.value >= dim->value)
            continue;
        fp_scenario what_if;
        FP_TRY(fp_scenario_at(a->scratch, a->scenario, smaller, &what_if, a->err));
        const char *change =
            fp_format(a->scratch, "%.200s=%" PRId64 ", the largest that %s,", dim->name,
                      smaller.value, goal == FP_IN_ONE_PIECE ? "runs in one piece" : "fits");
        return try_run(a, &what_if, "fit", change);
    }
    return FP_OK;
}

static fp_status try_half_weights(adviser *a)
{
    fp_compile_options options = a->scenario->compile;
    options.counting.halves_weights = options.counts_only = true;
    fp_plan_compile compile;
    fp_plan_compiling(a->scratch, a->scenario->sized, &a->plan->run, &options, &compile);
    int64_t saving = a->plan->compile.weight_bytes - compile.weight_bytes;
    if (is_worth_telling(saving, a->plan->run.peak_bytes))
        offer(a, "half_weights", saving,
              fp_format(a->arena, "--half float16 saves %s in weights alone%s",
                        saving_text(a, saving), outcome_text(a, &compile)));
    return FP_OK;
}

/* Offers a way past a budget that `eager` breaks. */
static void offer_way(adviser *a, const char *kind, const char *way, const fp_plan_strategy *after)
{
    const fp_plan_strategy *eager = &a->plan->compile.strategies[FP_EAGER];
    bool is_device = fp_exceeds(eager->device_peak_bytes, a->plan->device_budget);
    int64_t peak = 0;
    for (int phase = 0; phase < FP_PHASES; phase++)
        peak = fp_max(peak, fp_bytes_on(after->phases[phase], !is_device));
    int64_t saving = (is_device ? eager->device_peak_bytes : eager->host_peak_bytes) - peak;
    offer(a, kind, saving,
          fp_format(a->arena, "%s saves %s on the %s", way, fp_size_text(saving).text,
                    fp_side_name(!is_device)));
}

static fp_status try_partitions(adviser *a)
{
    const fp_plan_compile *compile = &a->plan->compile;
    if (compile->misfit || compile->strategies[FP_EAGER].fits != FP_DOES_NOT_FIT)
        return FP_OK;
    const char *way =
        compile->partitions.count > 1
            ? fp_format(a->scratch, "building %zu partitions one at a time (foldplan split)",
                        compile->partitions.count)
        : compile->offloads_pieces ? "folding beforehand (foldplan fold) and offloading the module"
                                   : "folding beforehand (foldplan fold)";
    fp_plan_strategy ours = compile->strategies[FP_FOLDPLAN];
    ours.phases[FP_PHASE_FOLD] = (fp_plan_peaks){0}; /* it has budgets of its own */
    offer_way(a, "partitions", way, &ours);
    return FP_OK;
}

static fp_plan_compile compiled_with(adviser *a, fp_profile profile)
{
    fp_scenario what_if = *a->scenario;
    what_if.compile.profile = profile;
    fp_plan_compile compile;
    fp_plan_with_slack(a->scratch, &what_if, &a->plan->run, &compile);
    return compile;
}

/* For those who will not compile at all, the assumed build may be all that stands in the way. */
static fp_status try_no_compiler(adviser *a)
{
    const fp_plan_misfit *misfit = a->plan->compile.misfit;
    if (!misfit)
        return FP_OK;
    fp_profile none;
    FP_TRY(fp_profile_parse("none", &none, a->err));
    fp_plan_compile compile = compiled_with(a, none);
    if (!compile.misfit)
        offer(a, "compiler", FP_NO_SIZE,
              fp_format(a->arena, "only the build is too large: with --compiler none it fits %s",
                        fp_partitions_text(a->scratch, &compile)));
    return FP_OK;
}

/* Torch-TensorRT's own partitioner works after the fold, beside the offloaded module, and keeps
 * every engine on the device. Whether it trims or not, it gives each engine a quarter of the host
 * memory that is left, and it refuses a model of more than 50 such shares. */
static fp_plan_strategy resource_partitioning(adviser *a, fp_profile profile)
{
    enum { DIVISOR = 4, MOST_ENGINES = 50 };
    const fp_plan_strategy none = {.fits = FP_DOES_NOT_FIT};
    fp_plan_strategy way = a->plan->compile.strategies[FP_OFFLOAD];
    int64_t held_bytes = fp_add_sat(profile.host_base_bytes, way.phases[FP_PHASE_RUN].host_bytes);
    int64_t share_bytes = (a->plan->host_budget - held_bytes) / DIVISOR;
    if (way.failed_phase != fp_phase_names[FP_PHASE_BUILD] ||
        fp_exceeds(way.device_peak_bytes, a->plan->device_budget) ||
        a->scenario->compile.eager.engine_bytes > fp_mul_sat(share_bytes, MOST_ENGINES))
        return none;
    int64_t host_percent = profile.host_percent;
    profile.host_percent = DIVISOR * 100;
    profile.host_base_bytes = held_bytes;
    profile.device_percent = 100;
    fp_plan_compile compile = compiled_with(a, profile);
    int64_t largest_bytes = 0;
    FP_EACH (engine, compile.partitions)
        largest_bytes = fp_max(largest_bytes, engine->weight_bytes);
    int64_t peak_bytes = fp_add_sat(held_bytes, fp_percent_of(largest_bytes, host_percent));
    way.phases[FP_PHASE_BUILD].host_bytes = peak_bytes;
    way.fits = FP_FITS;
    return compile.misfit || compile.moved_bytes || peak_bytes > a->plan->host_budget ? none : way;
}

#define TRIM "TORCHTRT_ENABLE_BUILDER_MALLOC_TRIM=1 in the environment"
#define OFFLOAD "offload_module_to_cpu=True"

/* The least drastic settings under which Torch-TensorRT copes with the model as it is; failing
 * that, those for our partitions. */
static fp_status try_torch_tensorrt(adviser *a)
{
    const fp_plan_compile *now = &a->plan->compile;
    fp_profile profile = a->scenario->compile.profile, trimming;
    if (!profile.is_torch_tensorrt || a->scenario->sized->model->dialect != FP_PT2 ||
        now->strategies[FP_EAGER].fits != FP_DOES_NOT_FIT)
        return FP_OK;
    fp_plan_strategy partitioning = resource_partitioning(a, profile);
    FP_TRY(fp_profile_parse("torch-tensorrt-trim", &trimming, a->err));
    profile.host_percent = fp_min(profile.host_percent, trimming.host_percent);
    fp_plan_compile trimmed = compiled_with(a, profile);
    trimmed.strategies[FP_FOLDPLAN].phases[FP_PHASE_FOLD] = (fp_plan_peaks){0};

    /* Release 2.9 accepts the newer settings, and ignores them. */
    bool is_new = !profile.release || profile.release >= FP_CAN_TRIM_SINCE;
    bool can_trim = is_new && profile.host_percent < a->scenario->compile.profile.host_percent;
    const char *version =
        profile.release ? fp_format(a->scratch, ",version=2.%d", profile.release) : "";
    const struct {
        const fp_plan_strategy *strategy;
        bool is_offered, needs_new_release;
        const char *settings;
    } ways[] = {
        {&trimmed.strategies[FP_EAGER], can_trim, true, TRIM},
        {&now->strategies[FP_OFFLOAD], true, false, OFFLOAD},
        {&trimmed.strategies[FP_OFFLOAD], can_trim, true, OFFLOAD " and " TRIM},
        {&partitioning, is_new, true,
         fp_format(a->scratch,
                   OFFLOAD ", enable_resource_partitioning=True, cpu_memory_budget=%" PRId64,
                   a->plan->host_budget)},
        {&trimmed.strategies[FP_FOLDPLAN], can_trim, true,
         fp_format(a->scratch, "%s" TRIM ", on what foldplan split --compiler %s%s writes,",
                   trimmed.offloads_pieces ? OFFLOAD " and " : "", trimming.name, version)},
    };
    size_t i = 0;
    while (i < FP_COUNT(ways) && (!ways[i].is_offered || ways[i].strategy->fits == FP_DOES_NOT_FIT))
        i++;
    if (i < FP_COUNT(ways))
        offer_way(a, "torch_tensorrt",
                  fp_format(a->scratch, "Torch-TensorRT %swith %s",
                            ways[i].needs_new_release && !profile.release ? "2.10 or later " : "",
                            ways[i].settings),
                  ways[i].strategy);
    return FP_OK;
}

fp_status fp_advise(fp_arena *arena, const fp_scenario *scenario, fp_plan *plan, fp_error *err)
{
    static fp_status (*const trials[])(adviser *) = {
        try_partitions,  try_no_compiler, try_torch_tensorrt, try_settings,     try_attention,
        try_convolution, try_order,       try_smaller,        try_half_weights,
    };
    for (size_t i = 0; i < FP_COUNT(trials); i++) {
        adviser a = {arena, fp_arena_child(arena), scenario, plan, err};
        FP_TRY(trials[i](&a));
        fp_arena_free(a.scratch);
    }
    return FP_OK;
}
