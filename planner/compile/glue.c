/* Where a model may not be cut. */
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "ops/op.h"
#include "planner/compile/chain.h"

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
        return fp_dtype_is_integer(type->dtype);
    return type->kind == FP_TENSOR && !type->is_optional && type->dtype != FP_NO_DTYPE &&
           type->rank != FP_NO_RANK;
}

/* Overloads and the underscore of an in-place operator do not count. */
static bool is_among(const fp_node *node, const char *names)
{
    size_t length = strcspn(node->type, ".");
    length -= length && node->type[length - 1] == '_';
    return node->op && fp_text_has_word(names, node->type, length);
}

static bool is_activation(const fp_node *node)
{
    return is_among(node, "Relu LeakyRelu PRelu Clip Sigmoid HardSigmoid HardSwish Tanh Gelu Elu"
                          " Selu Mish Swish relu relu6 leaky_relu prelu clamp hardtanh sigmoid"
                          " hardsigmoid hardswish tanh gelu elu selu mish silu");
}

/* Would a compiler run the two as one kernel? */
static bool fuses(const fp_node *first, const fp_node *second)
{
    if (!first->op || !second->op)
        return false;
    switch (first->op->kernel) {
    case FP_KERNEL_CONV:
    case FP_KERNEL_CONV_TRANSPOSE:
        return second->op->kernel == FP_KERNEL_BATCH_NORM || is_activation(second);
    case FP_KERNEL_BATCH_NORM:
        return is_activation(second);
    default:
        return is_among(first, "Mul mul") && is_among(second, "Mul Add mul add");
    }
}

static bool dequantizes(const fp_node *node)
{
    return strstr(node->type, "Dequantize") || strstr(node->type, "dequantize");
}

/* The step that must run in one piece with the value's producer, or -1. What feeds a quantizing
 * node is free to stay behind, or a quantized network would be one group from end to end. */
static int partner_step(const gluer *g, const fp_value *value)
{
    const fp_node *producer = value->producer, *reader = fp_value_only_reader(value);
    fp_life life = life_of(g, value);
    if (fp_node_has(producer, FP_QUANTIZES) || dequantizes(producer))
        return life.first_read;
    return reader && fuses(producer, reader) ? life.last_read : -1;
}

/* Storage that something writes into. */
typedef struct {
    int last;      /* the step up to which it is glued so far */
    bool is_state; /* it outlasts a call */
} storage;

static storage *storage_of(const gluer *g, fp_arena *arena, fp_map *storages, const fp_value *value)
{
    const void *key = value->weight && value->weight->storage ? value->weight->storage : value;
    void **slot = fp_map_slot_pointer(storages, key);
    fp_life life = life_of(g, value);
    if (!*slot) {
        int first = value->producer ? life.made : life.first_read;
        *slot = FP_COPY(arena, (&(storage){first, !value->producer}), 1);
    }
    return *slot;
}

/* A copy may cross a cut only once nothing more is written to it. State never crosses: the piece
 * that holds it has all its readers. */
static void glue_mutations(gluer *g, fp_arena *arena)
{
    const fp_timeline *t = g->timeline;
    fp_map *storages = fp_map_new(arena);
    for (int step = 0; step < (int)t->run->order.count; step++) {
        const fp_node *node = t->sized->nodes[t->run->order.items[step]];
        bool writes = !node->op || fp_node_has(node, FP_MUTATES) || fp_node_subgraph(node, 0);
        bool aliases = fp_node_has(node, FP_MUTATES) || fp_node_has(node, FP_VIEW_OF_INPUT);
        for (int i = 0; i < node->input_count; i++) {
            const fp_value *input = node->inputs[i].value;
            if (!input || !input->is_mutable)
                continue;
            storage *held = storage_of(g, arena, storages, input);
            if (writes || held->is_state) {
                keep_together(g, held->last, step);
                held->last = step;
            }
            for (int j = 0; aliases && i == 0 && j < node->output_count; j++)
                if (node->outputs[j])
                    *fp_map_slot_pointer(storages, node->outputs[j]) = held;
        }
    }
}

/* Likewise, one piece has a buffer's readers and the node that makes its new contents. */
static void glue_updates(gluer *g)
{
    const fp_sized *sized = g->timeline->sized;
    FP_EACH (update, sized->model->updates) {
        const fp_value *output = sized->model->graph->outputs.items[update->output];
        fp_life target = g->timeline->lives[sized->value_index[update->target]];
        int made =
            output->producer ? life_of(g, output).made : (int)g->timeline->run->order.count - 1;
        keep_together(g, (int)fp_min(target.first_read, made), (int)fp_max(target.last_read, made));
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
    glue_mutations(&g, scratch);
    glue_updates(&g);

    bool *is_glued = FP_NEW(arena, bool, steps);
    int depth = 0;
    for (size_t cut = 0; cut < steps; cut++)
        is_glued[cut] = (depth += g.depth[cut]) > 0;
    fp_arena_free(scratch);
    return is_glued;
}
