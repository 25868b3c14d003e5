/* Where a model may not be cut. */
#include "ops/kinds/effects.h"
#include "planner/compile/chain.h"
#include "planner/compile/piece.h"

typedef struct {
    const fp_timeline *timeline;
    int *depth; /* by cut: how many more glued stretches cover it than the cut before */
} gluer;

/* Keeps steps `first` to `last` in one piece. */
static void keep_together(gluer *g, int first, int last)
{
    if (first >= 0 && first < last) {
        g->depth[first + 1]++;
        g->depth[last + 1]--;
    }
}

static fp_life life_of(const gluer *g, const fp_value *value)
{
    return g->timeline->lives[g->timeline->sized->value_index[value->id]];
}

/* A piece must state the types of its inputs and outputs. */
static bool can_cross(const fp_value *value)
{
    const fp_type *type = &value->type;
    if (type->kind == FP_SCALAR)
        return fp_dtype_is_integer(type->dtype) || fp_each_piece_makes(value);
    return type->kind == FP_TENSOR && !type->is_optional && type->dtype != FP_NO_DTYPE &&
           type->rank != FP_NO_RANK;
}

/* Would a compiler run the two as one kernel? */
static bool fuses(const fp_node *first, const fp_node *second)
{
    fp_op_kind next = fp_node_kind(second);
    bool is_activation = next == FP_KIND_RELU || next == FP_KIND_ACTIVATION;
    switch (fp_node_kind(first)) {
    case FP_KIND_CONV:
        return next == FP_KIND_BATCH_NORM || is_activation;
    case FP_KIND_BATCH_NORM:
        return is_activation;
    case FP_KIND_MUL:
        return next == FP_KIND_MUL || next == FP_KIND_ADD;
    default:
        return false;
    }
}

/* The step that must run in one piece with the value's producer, or -1. What feeds a quantizing
 * node is free to stay behind, or a quantized network would be one group from end to end. */
static int partner_step(const gluer *g, const fp_value *value)
{
    const fp_node *producer = value->producer, *reader = fp_value_only_reader(value);
    fp_life life = life_of(g, value);
    if (fp_node_has(producer, FP_QUANTIZES))
        return life.first_read;
    return reader && fuses(producer, reader) ? life.last_read : -1;
}

/* The steps that touch a written storage, each plus 1. */
typedef struct {
    int first, last;
} span;

static void extend(span *s, int step)
{
    s->first = s->first ? (int)fp_min(s->first, step + 1) : step + 1;
    s->last = (int)fp_max(s->last, step + 1);
}

/* A tensor may cross a cut only once nothing more is written to its storage. State never crosses:
 * the piece that holds it has all its readers. An update is a write at the end of that piece, so
 * the piece also has the readers of every view, and the node that makes the new contents. */
static void glue_writes(gluer *g, fp_arena *arena)
{
    const fp_timeline *t = g->timeline;
    const fp_model *model = t->sized->model;
    fp_storages storages = fp_find_storages(arena, model);
    if (!storages.of)
        return;
    int steps = (int)t->run->order.count;
    span *spans = FP_NEW(arena, span, model->value_ids);
    fp_accesses accesses = {0};
    for (int step = 0; step < steps; step++) {
        accesses.count = 0;
        fp_node_accesses(arena, &storages, t->sized->nodes[t->run->order.items[step]], &accesses);
        FP_EACH (access, accesses) {
            extend(&spans[access->storage], step);
            if (access->writes || access->is_state)
                keep_together(g, spans[access->storage].first - 1, step);
        }
    }
    FP_EACH (update, model->updates) {
        const fp_value *contents = model->graph->outputs.items[update->output];
        int made = contents->producer ? life_of(g, contents).made : steps - 1;
        span *target = &spans[storages.of[update->target]];
        extend(target, made);
        keep_together(g, target->first - 1, target->last - 1);
        if (!contents->producer)
            keep_together(g, spans[storages.of[contents->id]].first - 1, made);
    }
}

bool *fp_glue(fp_arena *arena, const fp_timeline *timeline, int farthest)
{
    size_t steps = timeline->run->order.count;
    fp_arena *scratch = fp_arena_child(arena);
    gluer g = {timeline, FP_NEW(scratch, int, steps + 1)};
    FP_EACH_NODE (node, timeline->sized->model->graph) {
        for (int i = 0; i < node->output_count; i++) {
            const fp_value *value = node->outputs[i];
            if (!value)
                continue;
            fp_life life = life_of(&g, value);
            if (!can_cross(value))
                keep_together(&g, life.made, life.last_read);
            int partner = partner_step(&g, value);
            if (partner - life.made <= farthest)
                keep_together(&g, life.made, partner);
        }
    }
    glue_writes(&g, scratch);

    bool *is_glued = FP_NEW(arena, bool, steps);
    int depth = 0;
    for (size_t cut = 0; cut < steps; cut++)
        is_glued[cut] = (depth += g.depth[cut]) > 0;
    fp_arena_free(scratch);
    return is_glued;
}
