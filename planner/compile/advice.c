/* Tries the changes that a user could make, and words those that help. */
#include "planner/compile/advice.h"

#include "ops/op.h"
#include "planner/compile/verdict.h"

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

/* How the partitions change, if they do. */
static const char *outcome_text(adviser *a, const fp_plan_compile *after)
{
    const fp_plan_compile *before = &a->plan->compile;
    if (after->misfit || (after->partitions.count == before->partitions.count &&
                          !after->moved_bytes == !before->moved_bytes))
        return "";
    return fp_format(a->scratch, "; it then fits %s", fp_partitions_text(a->scratch, after));
}

/* Offers `change` if the run's peak is lower with it. */
static fp_status try_run(adviser *a, const fp_scenario *what_if, const char *kind,
                         const char *change)
{
    fp_plan_run run;
    FP_TRY(fp_plan_running(a->scratch, what_if->sized, &what_if->run, &run, a->err));
    int64_t saving = a->plan->run.activation_peak_bytes - run.activation_peak_bytes;
    if (!is_worth_telling(saving, a->plan->run.peak_bytes))
        return FP_OK;
    fp_plan_compile compile;
    fp_plan_compiling(a->scratch, what_if->sized, &run, &what_if->compile, &compile);
    offer(a, kind, saving,
          fp_format(a->arena, "%s saves %s on the device%s", change, fp_size_text(saving).text,
                    outcome_text(a, &compile)));
    return FP_OK;
}

static fp_status try_attention(adviser *a)
{
    fp_scenario what_if = *a->scenario;
    what_if.run.math_attention = false;
    return a->scenario->run.math_attention ? try_run(a, &what_if, "attention", "fused attention")
                                           : FP_OK;
}

static fp_status try_convolution(adviser *a)
{
    bool has_workspace = false;
    for (size_t step = 0; step < a->plan->run.order.count; step++) {
        const fp_op *op = a->scenario->sized->nodes[a->plan->run.order.items[step]]->op;
        has_workspace |= op && op->kernel == FP_KERNEL_CONV &&
                         a->plan->run.steps.items[step].workspace_bytes > 0;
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
    const char *change = "a better order (foldplan fold --reorder)";
    fp_scenario what_if = *a->scenario;
    what_if.run.reorder = true;
    if (what_if.run.runtime != FP_RUNTIME_ARENA) {
        int64_t most = run->activation_peak_bytes - run->lower_bound_bytes;
        return is_worth_telling(most, run->peak_bytes) ? try_run(a, &what_if, "order", change)
                                                       : FP_OK;
    }
    int64_t saving = run->given_order_peak_bytes - run->activation_peak_bytes;
    if (is_worth_telling(saving, run->peak_bytes))
        offer(a, "order", saving,
              fp_format(a->arena, "%s, which this plan counts on, saves %s on the device", change,
                        fp_size_text(saving).text));
    return FP_OK;
}

static fp_status try_half_weights(adviser *a)
{
    fp_compile_options options = a->scenario->compile;
    options.counting.halves_weights = true;
    fp_plan_compile compile;
    fp_plan_compiling(a->scratch, a->scenario->sized, &a->plan->run, &options, &compile);
    int64_t saving = a->plan->compile.weight_bytes - compile.weight_bytes;
    if (is_worth_telling(saving, a->plan->run.peak_bytes))
        offer(a, "half_weights", saving,
              fp_format(a->arena, "half-precision weights save %s on the device%s",
                        fp_size_text(saving).text, outcome_text(a, &compile)));
    return FP_OK;
}

static fp_status try_partitions(adviser *a)
{
    const fp_plan_compile *compile = &a->plan->compile;
    const fp_plan_strategy *eager = &compile->strategies[FP_EAGER];
    const fp_plan_strategy *ours = &compile->strategies[FP_FOLDPLAN];
    if (compile->misfit || eager->fits != FP_DOES_NOT_FIT)
        return FP_OK;
    int64_t device = fp_max(0, eager->device_peak_bytes - ours->device_peak_bytes);
    int64_t host = fp_max(0, eager->host_peak_bytes - ours->host_peak_bytes);
    const char *change =
        compile->partitions.count == 1
            ? "folding beforehand (foldplan fold)"
            : fp_format(a->scratch, "building %zu partitions one at a time (foldplan split)",
                        compile->partitions.count);
    bool is_device = fp_exceeds(eager->device_peak_bytes, a->plan->device_budget);
    offer(a, "partitions", is_device ? device : host,
          fp_format(a->arena, "%s saves %s on the device and %s on the host", change,
                    fp_size_text(device).text, fp_size_text(host).text));
    return FP_OK;
}

/* For those who will not compile at all, the assumed build may be all that stands in the way. */
static fp_status try_no_compiler(adviser *a)
{
    const fp_plan_misfit *misfit = a->plan->compile.misfit;
    if (!misfit)
        return FP_OK;
    fp_compile_options options = a->scenario->compile;
    FP_TRY(fp_profile_parse("none", &options.profile, a->err));
    fp_plan_compile compile;
    fp_plan_compiling(a->scratch, a->scenario->sized, &a->plan->run, &options, &compile);
    if (!compile.misfit)
        offer(a, "compiler", FP_NO_SIZE,
              fp_format(a->arena, "only the build is too large: with --compiler none it fits %s",
                        fp_partitions_text(a->scratch, &compile)));
    return FP_OK;
}

/* The least drastic settings under which Torch-TensorRT compiles the model whole; failing that,
 * those for the partitions. */
static fp_status try_torch_tensorrt(adviser *a)
{
    const fp_plan_compile *now = &a->plan->compile;
    fp_compile_options options = a->scenario->compile;
    if (!options.profile.is_torch_tensorrt || a->scenario->sized->model->dialect != FP_PT2 ||
        now->strategies[FP_EAGER].fits != FP_DOES_NOT_FIT)
        return FP_OK;
    fp_profile trimming;
    FP_TRY(fp_profile_parse("torch-tensorrt-trim", &trimming, a->err));
    options.profile.host_percent = fp_min(options.profile.host_percent, trimming.host_percent);
    fp_plan_compile trimmed;
    fp_plan_compiling(a->scratch, a->scenario->sized, &a->plan->run, &options, &trimmed);

    const struct {
        const fp_plan_strategy *strategy;
        const char *settings, *effect;
    } ways[] = {
        {&trimmed.strategies[FP_EAGER], "TORCHTRT_ENABLE_BUILDER_MALLOC_TRIM=1", "the whole model"},
        {&now->strategies[FP_OFFLOAD], "offload_module_to_cpu=True", "the whole model"},
        {&trimmed.strategies[FP_OFFLOAD],
         "TORCHTRT_ENABLE_BUILDER_MALLOC_TRIM=1 and offload_module_to_cpu=True", "the whole model"},
        {&trimmed.strategies[FP_FOLDPLAN],
         trimmed.offloads_pieces
             ? "TORCHTRT_ENABLE_BUILDER_MALLOC_TRIM=1 and offload_module_to_cpu=True"
             : "TORCHTRT_ENABLE_BUILDER_MALLOC_TRIM=1 and offload_module_to_cpu=False",
         fp_format(a->scratch, "%zu partition%s (--compiler %s)", trimmed.partitions.count,
                   trimmed.partitions.count == 1 ? "" : "s", trimming.name)},
    };
    for (size_t i = 0; i < FP_COUNT(ways); i++) {
        const fp_plan_strategy *way = ways[i].strategy, *eager = &now->strategies[FP_EAGER];
        if (way->fits == FP_DOES_NOT_FIT)
            continue;
        bool is_device = fp_exceeds(eager->device_peak_bytes, a->plan->device_budget);
        int64_t saving = is_device ? eager->device_peak_bytes - way->device_peak_bytes
                                   : eager->host_peak_bytes - way->host_peak_bytes;
        offer(a, "torch_tensorrt", fp_max(0, saving),
              fp_format(a->arena, "with %s, Torch-TensorRT builds %s, saving %s on the %s",
                        ways[i].settings, ways[i].effect, fp_size_text(fp_max(0, saving)).text,
                        is_device ? "device" : "host"));
        break;
    }
    return FP_OK;
}

fp_status fp_advise(fp_arena *arena, const fp_scenario *scenario, fp_plan *plan, fp_error *err)
{
    static fp_status (*const trials[])(adviser *) = {
        try_partitions,  try_no_compiler, try_torch_tensorrt, try_attention,
        try_convolution, try_order,       try_half_weights,
    };
    for (size_t i = 0; i < FP_COUNT(trials); i++) {
        adviser a = {arena, fp_arena_child(arena), scenario, plan, err};
        FP_TRY(trials[i](&a));
        fp_arena_free(a.scratch);
    }
    return FP_OK;
}
