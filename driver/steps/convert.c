/* --half: converts the folded model, and tells the plan what stayed as it was. */
#include "passes/convert/convert.h"

#include <string.h>

#include "driver/study.h"

static bool is_for_a_card(const fp_settings *settings)
{
    return (settings->runtime && strstr(settings->runtime, "-cuda")) ||
           (settings->compiler && strstr(settings->compiler, "tensorrt"));
}

static void report_exceptions(fp_study *study, const fp_conversion *conversion)
{
    enum { MOST_WARNINGS = 8 };
    int warnings = 0;
    FP_EACH (exception, conversion->exceptions) {
        const char *name = fp_node_label(exception->node);
        FP_PUSH(study->attempt, study->job->plan->fold.unconverted,
                (fp_plan_unconverted){name, exception->node->type, exception->reason});
        if (exception->overflows && warnings++ < MOST_WARNINGS)
            fp_job_warn(study->job, "--half: '%.200s' stays in float32: %s", name,
                        exception->reason);
    }
}

static fp_status halve(fp_study *study, fp_error *err)
{
    const fp_settings *settings = &study->job->settings;
    fp_dtype half = fp_dtype_named(settings->half);
    bool on_card = is_for_a_card(settings);
    fp_conversion conversion = {0};
    FP_TRY(fp_convert_to_half(study->inference, half, on_card, &conversion, err));
    report_exceptions(study, &conversion);
    if (conversion.converted == 0)
        fp_job_warn(study->job, "--half found nothing in float32 that it could convert");
    else if (half == FP_BF16 && !on_card && study->folded->dialect == FP_ONNX)
        fp_job_warn(study->job,
                    "--half bfloat16 converts only the weights, as onnxruntime has no such "
                    "arithmetic on a CPU; add --runtime onnxruntime-cuda to convert that too");
    return FP_OK;
}

/* Inference forgets why selection kept a node. */
static fp_status infer_again(fp_study *study, fp_error *err)
{
    fp_arena *scratch = fp_arena_child(study->attempt);
    const char **reasons = FP_NEW(scratch, const char *, study->folded->node_ids);
    fp_graphs graphs = {0};
    fp_graph_collect(scratch, study->folded->graph, &graphs);
    FP_EACH (graph, graphs)
        FP_EACH_NODE (node, *graph)
            reasons[node->id] = node->kept;
    FP_TRY(fp_infer(study->inference, study->folded->graph, err));
    FP_EACH (graph, graphs)
        FP_EACH_NODE (node, *graph)
            node->kept = reasons[node->id];
    fp_arena_free(scratch);
    return FP_OK;
}

fp_status fp_step_convert(fp_study *study, fp_error *err)
{
    if (!study->job->settings.half)
        return FP_OK;
    int value_ids = study->folded->value_ids;
    FP_TRY(halve(study, err));
    const fp_node **makers = FP_NEW(study->attempt, const fp_node *, study->folded->value_ids);
    study->makers = memcpy(makers, study->makers, (size_t)value_ids * sizeof *makers);
    return infer_again(study, err);
}
