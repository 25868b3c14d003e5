/* The questions that every drawing asks of a plan. */
#include "viz/facts/view.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "viz/facts/words.h"

static int *unset_indices(fp_arena *arena, size_t count)
{
    return memset(FP_NEW(arena, int, count), 0xFF, count * sizeof(int));
}

/* The first of the worst steps in [begin, end). */
static int worst_step(const fp_view *view, int begin, int end)
{
    int worst = begin;
    for (int step = begin + 1; step < end; step++)
        if (fp_step_bytes(view, step) > fp_step_bytes(view, worst))
            worst = step;
    return worst;
}

fp_view fp_view_of(fp_arena *arena, const fp_plan *plan)
{
    fp_view view = {
        .arena = arena,
        .plan = plan,
        .nodes = plan->graph.nodes.items,
        .values = plan->graph.values.items,
        .node_count = (int)plan->graph.nodes.count,
        .step_count = (int)plan->run.order.count,
        .window_steps = (int)plan->run.order.count,
    };
    int *step_of = unset_indices(arena, plan->graph.nodes.count);
    int *producer = unset_indices(arena, plan->graph.values.count);
    for (int step = 0; step < view.step_count; step++) {
        int node = plan->run.order.items[step];
        step_of[node] = step;
        FP_EACH (value, view.nodes[node].outputs)
            producer[*value] = node;
    }
    view.step_of = step_of;
    view.producer = producer;
    view.block_of = fp_find_blocks(&view);
    view.peak_step = view.step_count == 0       ? -1
                     : plan->run.peak_step >= 0 ? plan->run.peak_step
                                                : worst_step(&view, 0, view.step_count);
    view.focus_step = view.peak_step;
    return view;
}

int64_t fp_step_bytes(const fp_view *view, int step)
{
    const fp_plan_step *at = &view->plan->run.steps.items[step];
    return fp_add_sat(fp_max(at->live_bytes, 0), fp_max(at->workspace_bytes, 0));
}

static int column_begin(const fp_view *view, int column, int columns)
{
    return view->window_begin + (int)((int64_t)column * view->window_steps / columns);
}

int fp_column_step(const fp_view *view, int column, int columns)
{
    return worst_step(view, column_begin(view, column, columns),
                      column_begin(view, column + 1, columns));
}

int fp_step_column(const fp_view *view, int step, int columns)
{
    return (int)((((int64_t)step - view->window_begin + 1) * columns - 1) / view->window_steps);
}

fp_view fp_view_around(const fp_view *view, int step, int steps)
{
    fp_view near = *view;
    near.window_begin = (int)fp_max(0, fp_min(step - steps / 2, view->step_count - steps));
    near.window_steps = steps;
    return near;
}

fp_view fp_view_for_chart(const fp_view *view, int columns)
{
    if (view->step_count <= 4 * columns)
        return *view;
    int64_t top = fp_step_bytes(view, view->peak_step);
    int high = 0;
    for (int column = 0; column < columns; column++)
        high += fp_step_bytes(view, fp_column_step(view, column, columns)) >= top - top / 5;
    return high >= columns - columns / 5 ? fp_view_around(view, view->peak_step, 2 * columns)
                                         : *view;
}

const char *fp_window_words(const fp_view *view)
{
    fp_arena *arena = view->arena;
    if (view->window_steps == view->step_count)
        return fp_format(arena, "over %s", fp_plural(arena, view->step_count, "step"));
    return fp_format(arena, "over steps %s to %s", fp_count_words(arena, view->window_begin),
                     fp_count_words(arena, view->window_begin + view->window_steps - 1));
}

const char *const fp_layer_names[FP_LAYERS] = {"CUDA context", "other models", "allocator slack",
                                               "weights",      "activations",  "workspace"};

int64_t fp_layers_at(const fp_view *view, int step, int64_t sizes[FP_LAYERS])
{
    const fp_plan_run *run = &view->plan->run;
    sizes[FP_CONTEXT] = run->context_bytes;
    sizes[FP_OTHER_MODELS] =
        fp_max(view->plan->compile.idle_bytes, 0) - fp_max(run->context_bytes, 0);
    sizes[FP_SLACK] = run->slack_bytes;
    sizes[FP_WEIGHTS] = run->weight_bytes;
    sizes[FP_ACTIVATIONS] = run->steps.items[step].live_bytes;
    sizes[FP_WORKSPACE] = run->steps.items[step].workspace_bytes;
    int64_t total = 0;
    for (int layer = 0; layer < FP_LAYERS; layer++) {
        bool counts = layer >= FP_WEIGHTS || fp_run_budget(view->plan) != FP_NO_SIZE;
        sizes[layer] = counts ? fp_max(sizes[layer], 0) : 0;
        total = fp_add_sat(total, sizes[layer]);
    }
    return total;
}

fp_path fp_node_path(const fp_view *view, int node)
{
    enum { LONGEST = 1000 };
    const char *module = view->nodes[node].module, *name = view->nodes[node].name;
    if (view->block_of && view->block_of[node])
        module = view->block_of[node];
    if (module)
        return (fp_path){module, (int)strnlen(module, LONGEST), '.'};
    name += name[0] == '/';
    const char *slash = memrchr(name, '/', strnlen(name, LONGEST));
    return (fp_path){name, slash ? (int)(slash - name) : 0, '/'};
}

const char *fp_node_words(const fp_view *view, int node, size_t limit)
{
    const char *name = view->nodes[node].name;
    return *name ? fp_short_name(view->arena, name, limit)
                 : fp_format(view->arena, "node %d", node);
}

const char *fp_value_words(const fp_view *view, int value, size_t limit)
{
    const char *name = view->values[value].name;
    return *name ? fp_short_name(view->arena, name, limit)
                 : fp_format(view->arena, "value %d", value);
}

const char *fp_op_words(const fp_view *view, int node, size_t limit)
{
    const char *op = view->nodes[node].op, *format = view->plan->model.format;
    const char *dot = format && strcmp(format, "pt2") == 0 ? strchr(op, '.') : strrchr(op, '.');
    if (dot && strcspn(dot + 1, ".") > 0)
        op = fp_strndup(view->arena, dot + 1, strcspn(dot + 1, "."));
    return fp_short_name(view->arena, op, limit);
}

/* Is `name` a run of whole levels in the path? Dots and slashes stand for each other. */
static bool is_in_module(fp_path path, const char *name)
{
    int length = (int)strnlen(name, (size_t)path.length + 1);
    for (int start = 0; length > 0 && start + length <= path.length; start++) {
        if (start > 0 && !strchr("./", path.text[start - 1]))
            continue;
        const char *at = path.text + start;
        int same = 0;
        while (same < length &&
               (at[same] == name[same] || (strchr("./", at[same]) && strchr("./", name[same]))))
            same++;
        if (same == length && (start + length == path.length || strchr("./", at[length])))
            return true;
    }
    return false;
}

static int node_named(const fp_view *view, const char *name)
{
    for (int node = 0; node < view->node_count; node++)
        if (strcmp(view->nodes[node].name, name) == 0)
            return node;
    char *end;
    long id = strtol(name, &end, 10);
    return end != name && !*end && id >= 0 && id < view->node_count ? (int)id : -1;
}

static int step_named(const fp_view *view, const char *name)
{
    int node = node_named(view, name), worst = -1;
    while (node >= 0 && view->step_of[node] < 0)
        node = view->nodes[node].parent;
    if (node >= 0)
        return view->step_of[node];
    for (int step = 0; step < view->step_count; step++)
        if ((worst < 0 || fp_step_bytes(view, step) > fp_step_bytes(view, worst)) &&
            is_in_module(fp_node_path(view, view->plan->run.order.items[step]), name))
            worst = step;
    return worst;
}

fp_status fp_view_focus(fp_view *view, const char *name, fp_error *err)
{
    if (strcmp(name, "peak") == 0)
        return FP_OK;
    int step = step_named(view, name);
    if (step >= 0) {
        view->focus_step = step;
        return FP_OK;
    }
    fp_suggestion suggestion = {name};
    fp_suggest(&suggestion, "peak");
    for (int node = 0; node < view->node_count; node++)
        fp_suggest(&suggestion, view->nodes[node].name);
    const char *hint =
        suggestion.best ? fp_format(view->arena, "; did you mean '%s'?", suggestion.best) : "";
    return fp_fail(err, FP_USAGE, "--focus: the folded model has no node or module '%.200s'%s",
                   name, hint);
}

bool fp_is_workspace(const fp_view *view, const fp_plan_buffer *buffer)
{
    return buffer->values.count == 0 && buffer->first == buffer->last &&
           view->plan->run.steps.items[buffer->first].workspace_bytes > 0;
}
