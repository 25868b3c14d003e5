/* Reads the model's graph, and marks the nodes that --keep names. Weights stay in their files. */
#include <fnmatch.h>
#include <string.h>

#include "driver/study.h"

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
                if (is_named_by(node, *pattern)) {
                    fp_node_pin(node, NULL);
                    is_used = true;
                }
        if (!is_used)
            fp_job_warn(job, "--keep '%.200s' matches no node's name or type", *pattern);
    }
}

fp_status fp_step_read(fp_study *study, fp_error *err)
{
    fp_job *job = study->job;
    const char *path = job->plan->model.path;
    fp_model *model;
    fp_supplies supplies = {.has_checkpoint = job->settings.weights.count > 0};
    int64_t readable_bytes = study->writes ? INT64_MAX : FP_SMALL_BYTES;
    supplies.lent = fp_loans_open(job->work, &job->loans, readable_bytes, &supplies.files);
    FP_TRY(fp_model_read(job->work, path, &supplies, &model, err));
    fp_job_spare(job, job->settings.hints_path);
    fp_job_spare(job, job->settings.target_path);
    if (model->cannot_fold && study->writes)
        return fp_fail(err, FP_UNSUPPORTED, "%.400s: %s", path, model->cannot_fold);
    pin_kept_nodes(job, model);
    job->plan->model.format = fp_format_of(model->dialect)->extension + 1;
    job->plan->model.node_count = fp_graph_count_nodes(model->graph);
    study->original = model;
    return FP_OK;
}
