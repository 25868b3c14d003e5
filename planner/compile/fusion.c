/* Attention spelled out is a product of two activations, whose result keeps its size through
 * scaling, masks and a softmax, until a second product reads it. A fused kernel never stores those
 * scores, but holds the first product's operands to the end. */
#include "planner/compile/fusion.h"

#include "ops/op.h"

enum { MOST_SCORES = 32 };

typedef struct {
    const fp_timeline *timeline;
    const fp_value *scores[MOST_SCORES];
    int count;
    int softmax_step, last_step; /* -1 until found */
} attention;

static bool runs(const fp_node *node, fp_op_kind kind)
{
    return node->op && node->op->kind == kind;
}

static int index_of(const fp_timeline *t, const fp_value *value)
{
    return t->sized->value_index[value->id];
}

static int step_of(const fp_timeline *t, const fp_node *node)
{
    return t->step_of[t->sized->node_index[node->id]];
}

static const fp_plan_value *planned(const fp_timeline *t, const fp_value *value)
{
    return &t->sized->graph.values.items[index_of(t, value)];
}

/* 0 if it is not known. */
static int64_t element_count(const fp_timeline *t, const fp_value *value)
{
    const fp_plan_value *sized = planned(t, value);
    int64_t count = sized->size_bytes > 0;
    for (int axis = 0; axis < sized->rank; axis++)
        count = fp_mul_sat(count, fp_max(0, sized->dims[axis]));
    return count;
}

/* False if the value cannot be left out, or this goes on too long to be attention. */
static bool add_score(attention *a, const fp_value *value)
{
    for (int i = 0; i < a->count; i++)
        if (a->scores[i] == value)
            return true;
    if (a->count == MOST_SCORES || value->is_output)
        return false;
    a->scores[a->count++] = value;
    return true;
}

static bool follow(attention *a, const fp_node *reader)
{
    const fp_timeline *t = a->timeline;
    if (runs(reader, FP_KIND_PRODUCT)) {
        bool is_first = a->last_step < 0;
        a->last_step = step_of(t, reader);
        return is_first;
    }
    if (runs(reader, FP_KIND_SOFTMAX))
        a->softmax_step = step_of(t, reader);
    const fp_value *result = fp_node_output(reader, 0);
    return !result || element_count(t, result) != element_count(t, a->scores[0]) ||
           add_score(a, result);
}

static bool begins_attention(attention *a, const fp_node *node)
{
    const fp_value *result = fp_node_output(node, 0);
    if (!runs(node, FP_KIND_PRODUCT) || !result || !add_score(a, result))
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value && node->inputs[i].value->weight)
            return false;
    for (int i = 0; i < a->count; i++)
        FP_EACH_USE (use, a->scores[i])
            if (!follow(a, use->node))
                return false;
    return a->softmax_step >= 0 && a->softmax_step < a->last_step;
}

typedef struct {
    fp_plan_run run;
    bool *is_score;  /* by value index */
    int *read_until; /* likewise: the step at which a fused kernel is done with it */
} fuser;

static void hold(fuser *f, int first, int last, int64_t bytes)
{
    for (int step = first; step <= last; step++) {
        int64_t *live = &f->run.steps.items[step].live_bytes;
        *live = bytes < 0 ? fp_max(0, *live + bytes) : fp_add_sat(*live, bytes);
    }
}

static void fuse(fuser *f, const attention *a, const fp_node *first)
{
    const fp_timeline *t = a->timeline;
    for (int i = 0; i < a->count; i++) {
        f->is_score[index_of(t, a->scores[i])] = true;
        f->run.steps.items[step_of(t, a->scores[i]->producer)].workspace_bytes = 0;
    }
    for (int i = 0; i < first->input_count; i++)
        if (first->inputs[i].value)
            f->read_until[index_of(t, first->inputs[i].value)] = a->last_step;
}

static void recount(fuser *f, const fp_plan_buffer *buffer)
{
    int until = 0;
    FP_EACH (value, buffer->values)
        until = (int)fp_max(until, f->read_until[*value]);
    hold(f, buffer->last + 1, until, fp_max(0, buffer->size_bytes));
    if (buffer->values.count && f->is_score[buffer->values.items[0]])
        hold(f, buffer->first, buffer->last, -fp_max(0, buffer->size_bytes));
}

fp_plan_run fp_fuse_attention(fp_arena *arena, const fp_timeline *timeline)
{
    fuser f = {*timeline->run, FP_NEW(arena, bool, timeline->sized->graph.values.count),
               FP_NEW(arena, int, timeline->sized->graph.values.count)};
    f.run.steps.items = FP_COPY(arena, f.run.steps.items, f.run.steps.count);
    FP_EACH_NODE (node, timeline->sized->model->graph) {
        attention a = {timeline, .softmax_step = -1, .last_step = -1};
        if (begins_attention(&a, node))
            fuse(&f, &a, node);
    }
    FP_EACH (buffer, f.run.buffers)
        recount(&f, buffer);

    f.run.activation_peak_bytes = 0;
    FP_EACH (step, f.run.steps)
        f.run.activation_peak_bytes =
            fp_max(f.run.activation_peak_bytes,
                   fp_add_sat(step->live_bytes, fp_max(0, step->workspace_bytes)));
    return f.run;
}
