/* Reads a model, and folds it on paper. */
#include <fnmatch.h>
#include <string.h>

#include "driver/study.h"
#include "passes/pass.h"
#include "planner/fold/account.h"

/* What constants computed at once may take together. It is counted against the budget with the rest
 * of the graph, and does not vary with it, so that neither does the folded model. */
static int64_t constant_bytes(const fp_plan *plan)
{
    return 32 * FP_MIB + plan->model.node_count * FP_SMALL_BYTES;
}

static bool matches(const char *pattern, const char *text)
{
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, FNM_NOESCAPE) == 0;
}

static bool is_named_by(const fp_node *node, const char *pattern)
{
    return matches(pattern, fp_node_label(node)) || matches(pattern, node->type) ||
           (*node->domain && matches(pattern, fp_format(node->graph->model->arena, "%s.%s",
                                                        node->domain, node->type)));
}

static void pin_kept_nodes(fp_job *job, fp_model *model)
{
    fp_graphs graphs = {0};
    fp_graph_collect(job->work, model->graph, &graphs);
    FP_EACH (function, model->functions)
        fp_graph_collect(job->work, (fp_graph *)function->body, &graphs);
    FP_EACH (pattern, job->settings.keep) {
        bool is_used = false;
        FP_EACH (graph, graphs)
            FP_EACH_NODE (node, *graph)
                if (is_named_by(node, *pattern))
                    is_used = node->is_pinned = true;
        if (!is_used)
            fp_job_warn(job, "--keep '%.200s' matches no node's name or type", *pattern);
    }
}

static fp_plan *plan_new(const fp_job *job, const char *command, const char *path)
{
    const fp_settings *s = &job->settings;
    fp_plan *plan = FP_NEW(job->work, fp_plan, 1);
    plan->command = command;
    plan->host_budget = s->host_budget;
    plan->device_budget = s->device_budget;
    plan->model.path = fp_strdup(job->work, path);
    plan->fold.host_budget =
        s->fold_host_budget != FP_NO_SIZE ? s->fold_host_budget : s->host_budget;
    plan->fold.device_budget =
        s->fold_device_budget != FP_NO_SIZE ? s->fold_device_budget : s->device_budget;
    return plan;
}

fp_status fp_study_open(fp_job *job, const char *command, const char *path, fp_study *study,
                        fp_error *err)
{
    fp_plan *plan = job->plan = plan_new(job, command, path);
    fp_model *model;
    FP_TRY(fp_job_phase(job, "read", err));
    FP_TRY(fp_model_read(job->work, plan->model.path, &model, err));
    FP_EACH (file, model->files)
        fp_job_spare(job, *file);
    fp_job_spare(job, job->settings.hints_path);
    fp_job_spare(job, job->settings.target_path);
    if (model->cannot_fold && strcmp(command, "plan") != 0)
        return fp_fail(err, FP_UNSUPPORTED, "%.400s: %s", path, model->cannot_fold);
    if (model->lacks_data)
        fp_job_warn(job, "planning from the graph alone: %s", model->lacks_data);
    if (job->settings.freeze_shapes && model->dialect != FP_ONNX)
        return fp_fail(err, FP_USAGE,
                       "--freeze-shapes is for ONNX; export again with static shapes");
    *study = (fp_study){job, model, .data_name = "model.onnx.data"};
    FP_TRY(fp_study_bind(study, err));
    pin_kept_nodes(job, model);
    plan->model.format = fp_format_of(model->dialect)->extension + 1;
    plan->model.node_count = fp_graph_count_nodes(model->graph);

    FP_TRY(fp_job_phase(job, "infer", err));
    if (fp_infer(fp_inference_new(model, job->settings.fold_quantized, constant_bytes(plan)),
                 model->graph, err) != FP_OK)
        return fp_wrap(err, "%.400s", path);
    plan->model.weight_bytes = fp_model_weight_bytes(job->work, model);
    return FP_OK;
}

/* Only what the user gave is frozen, never an assumption. */
static void freeze(fp_study *study)
{
    enum { MOST_NAMED = 16 };
    fp_bindings given = {0};
    int dynamic = 0;
    FP_EACH (dim, study->job->plan->dims) {
        if (!dim->is_assumed)
            fp_bindings_set(study->attempt, &given, dim->name, dim->value);
        else if (dynamic++ < MOST_NAMED)
            fp_job_warn(study->job,
                        "--freeze-shapes: '%.200s' was given no size, and stays dynamic",
                        dim->name);
    }
    if (dynamic > MOST_NAMED)
        fp_job_warn(study->job, "--freeze-shapes: so do %d more dimensions", dynamic - MOST_NAMED);
    fp_model_bind(study->folded, &given);
    study->folded->is_frozen = true;
}

static fp_status rewrite(fp_study *study, const fp_node ***makers, fp_error *err)
{
    const fp_settings *settings = &study->job->settings;
    fp_plan *plan = study->job->plan;
    fp_model *model = study->folded = fp_model_clone(study->attempt, study->original);
    fp_inference *inference =
        fp_inference_new(model, settings->fold_quantized, constant_bytes(plan));
    if (settings->freeze_shapes)
        freeze(study);
    fp_rewrite_counts counts = {0};
    FP_TRY(fp_infer_doubt_ranks(inference, !settings->no_fold, err));
    FP_TRY(settings->no_fold ? fp_infer(inference, model->graph, err)
                             : fp_run_passes(inference, settings, &counts, err));
    *makers = fp_makers_of(study->attempt, study->original, model->value_ids);
    if (!settings->no_fold)
        fp_select_folds(model, settings, &study->refusals, *makers);
    FP_TRY(fp_infer_doubt_ranks(inference, false, err));
    FP_EACH (count, counts)
        FP_PUSH(study->attempt, plan->fold.rewrites, (fp_plan_rewrite){count->pass, count->count});
    return FP_OK;
}

static void note_writing(fp_plan_fold *fold, const fp_writing *writing)
{
    const fp_schedule *schedule = &writing->schedule;
    fold->fits = writing->fits ? FP_FITS : FP_DOES_NOT_FIT;
    fold->nodes_after = fp_graph_count_nodes(writing->model->graph);
    fold->output_bytes = fp_add_sat(writing->image.size_bytes[FP_MODEL_FILE],
                                    writing->image.size_bytes[FP_DATA_FILE]);
    fold->spill_bytes = schedule->spill_bytes;
    fold->host_peak_bytes = writing->peaks.host_bytes;
    fold->device_peak_bytes = writing->peaks.device_bytes;
    fold->threads = schedule->lanes[FP_ON_CPU].count + schedule->lanes[FP_ON_DEVICE].count;
    fold->cpu_tiles = schedule->tile_count[FP_ON_CPU];
    fold->device_tiles = schedule->tile_count[FP_ON_DEVICE];
}

fp_status fp_study_refuse(fp_study *study, const fp_refusals *more, fp_error *err)
{
    fp_arena *arena = study->job->work;
    size_t earlier = study->refusals.count;
    FP_EACH (refusal, *more) {
        for (size_t i = 0; i < earlier; i++)
            if (study->refusals.items[i].node == refusal->node)
                return fp_fail(err, FP_INVALID, "%.400s: a weight cannot be written: %s",
                               study->original->path, refusal->reason);
        FP_PUSH(arena, study->refusals,
                (fp_refusal){refusal->node, fp_strdup(arena, refusal->reason)});
    }
    return FP_OK;
}

static fp_status attempt(fp_study *study, fp_error *err)
{
    fp_job *job = study->job;
    fp_plan_fold *fold = &job->plan->fold;
    fp_arena_free(study->attempt);
    study->attempt = fp_arena_child(job->work);
    *fold = (fp_plan_fold){.host_budget = fold->host_budget, .device_budget = fold->device_budget};

    const fp_node **makers;
    FP_TRY(fp_job_phase(job, "rewrite", err));
    if (rewrite(study, &makers, err) != FP_OK)
        return fp_wrap(err, "%.400s", study->original->path);
    FP_TRY(fp_job_phase(job, "plan", err));
    FP_TRY(fp_study_run(study, err));
    fp_account_for_fold(study->attempt, study->folded, &study->sized, makers, fold);
    FP_TRY(fp_plan_writing(study, study->attempt, study->folded, study->data_name, &study->writing,
                           err));
    note_writing(fold, &study->writing);
    return FP_OK;
}

/* Folds add weights, inlining adds nodes, and each has its own switch. */
static void warn_of_growth(const fp_study *study)
{
    const fp_plan *plan = study->job->plan;
    const fp_settings *settings = &study->job->settings;
    int64_t before = 0, after = plan->fold.output_bytes;
    FP_EACH (file, study->original->opened)
        before = fp_add_sat(before, (*file)->size_bytes);
    if (after - before <= before / 10 || study->original->cannot_fold || settings->no_fold)
        return;
    int64_t folded_bytes =
        fp_model_weight_bytes(study->attempt, study->folded) - plan->model.weight_bytes;
    const char *remedy = folded_bytes > 0 && settings->max_growth > 0      ? "--max-growth 0"
                         : plan->fold.nodes_after > plan->model.node_count ? "--no-rewrite"
                                                                           : NULL;
    if (remedy)
        fp_job_warn(study->job, "folding grows the model from %s to %s; %s prevents that",
                    fp_size_text(before).text, fp_size_text(after).text, remedy);
}

fp_status fp_study_attempt(fp_study *study, fp_error *err)
{
    FP_TRY(attempt(study, err));
    while (study->writing.fits && study->writing.misfits.count > 0) {
        fp_refusals misfits = fp_misfit_refusals(&study->writing);
        FP_TRY(fp_study_refuse(study, &misfits, err));
        FP_TRY(attempt(study, err));
    }
    warn_of_growth(study);
    return fp_study_compile(study, err);
}

fp_status fp_study_model(fp_job *job, const char *command, const char *path, fp_study *study,
                         fp_error *err)
{
    FP_TRY(fp_study_open(job, command, path, study, err));
    FP_TRY(fp_study_use_card(study, err));
    return fp_study_attempt(study, err);
}
