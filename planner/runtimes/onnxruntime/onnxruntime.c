/* The `onnxruntime` runtime: its CPU provider, with the arena and graph optimisations off.
 *
 * It runs nodes depth first from the results. Before running, it hands each dead buffer to the next
 * tensor of the very same shape, so a buffer can stay allocated long after its tensor has died. */
#include "base/map.h"
#include "ops/op.h"
#include "planner/order/order.h"
#include "planner/run/program.h"
#include "planner/runtimes/onnxruntime/proofs.h"
#include "planner/runtimes/runtimes.h"

/* The kernels that it registers as able to work in place. */
static bool works_in_place(const fp_node *node, int input)
{
    static const char *const types[] = {
        "Cast",           "Celu",        "Clip",      "Elu",
        "Gelu",           "HardSigmoid", "LeakyRelu", "Relu",
        "Selu",           "Shrink",      "Sigmoid",   "Softplus",
        "Softsign",       "Tanh",        "Scatter",   "ScatterElements",
        "ThresholdedRelu"};
    for (size_t i = 0; i < FP_COUNT(types) && input == 0; i++)
        if (fp_node_is(node, types[i]))
            return !node->outputs[0]->is_output;
    return false;
}

static int *order(const fp_program *p)
{
    if (!fp_flow_is_summable(&p->flow))
        return fp_identity(p->arena, p->flow.task_count);
    int *tasks = FP_NEW(p->arena, int, p->flow.task_count);
    fp_order_by(p->arena, &p->flow, FP_DEPTH_FIRST_LATEST, tasks);
    return tasks;
}

typedef struct {
    const fp_program *program;
    fp_arena *arena;
    const fp_ort_proofs *proofs;
    const fp_value **owner; /* by store: the value that it was allocated for */
    fp_map *dead;           /* from a shape to an fp_ids of buffers, the latest last */
} recycler;

/* The dead buffers of this value's shape and element size; NULL if it can have none. */
static fp_ids *dead_like(recycler *r, const fp_value *value)
{
    const fp_dim *dims = value ? fp_ort_proved_dims(r->proofs, value) : NULL;
    if (!dims)
        return NULL;
    const fp_type *type = &value->type;
    fp_dim key[FP_MAX_RANK + 1] = {fp_dim_of(fp_dtype_bits(type->dtype))};
    for (int axis = 0; axis < type->rank; axis++)
        key[axis + 1] = dims[axis];
    void **slot = fp_map_slot(r->dead, key, (size_t)(type->rank + 1) * sizeof *key);
    if (!*slot)
        *slot = FP_NEW(r->arena, fp_ids, 1);
    return *slot;
}

/* A kernel works in place only if the two shapes are proved equal. */
static int confirm_overwritten(recycler *r, int task, int overwritten)
{
    const fp_program *p = r->program;
    const fp_node *node = p->tasks.items[task].nodes[0];
    if (overwritten == FP_NONE)
        return FP_NONE;
    fp_ids *like = dead_like(r, node->outputs[0]);
    bool is_proved = like && like == dead_like(r, node->inputs[0].value);
    int store = fp_program_store(p, node->outputs[0]);
    p->host[store] = is_proved ? p->host[overwritten] : store;
    return is_proved ? overwritten : FP_NONE;
}

static void find_buffers(recycler *r, const fp_node *node)
{
    const fp_program *p = r->program;
    for (int i = 0; i < node->output_count; i++) {
        const fp_value *output = node->outputs[i];
        int store = fp_program_store(p, output);
        if (store == FP_NONE || fp_output_is_view(p, node, output))
            continue;
        r->owner[store] = output;
        fp_ids *dead = p->host[store] != store || output->is_output ? NULL : dead_like(r, output);
        if (dead && dead->count &&
            p->flow.stores[dead->items[dead->count - 1]].size_bytes ==
                p->flow.stores[store].size_bytes)
            p->host[store] = dead->items[--dead->count];
        p->host[store] = p->host[p->host[store]];
    }
}

static void note_dead_buffers(recycler *r, const fp_walk *walk, fp_row stores, int overwritten)
{
    FP_EACH (store, stores) {
        int buffer = r->program->host[*store];
        fp_ids *dead =
            walk->pending[*store] || *store == overwritten ? NULL : dead_like(r, r->owner[buffer]);
        if (dead)
            FP_PUSH(r->arena, *dead, buffer);
    }
}

static void reuse(fp_program *p)
{
    fp_arena *scratch = fp_arena_child(p->arena);
    recycler r = {p, scratch, fp_ort_prove(scratch, p->sized, p->graph),
                  FP_NEW(scratch, const fp_value *, p->flow.store_count), fp_map_new(scratch)};
    fp_walk walk = fp_walk_begin(scratch, &p->flow);
    for (int step = 0; step < p->flow.task_count; step++) {
        int task = p->order[step];
        int overwritten = confirm_overwritten(&r, task, fp_walk_effect(&walk, task).overwritten);
        find_buffers(&r, p->tasks.items[task].nodes[0]);
        fp_walk_run(&walk, task);
        note_dead_buffers(&r, &walk, fp_row_at(p->flow.uses, task), overwritten);
        note_dead_buffers(&r, &walk, fp_row_at(p->flow.makes, task), FP_NONE);
    }
    fp_arena_free(scratch);
}

/* Without its arena, each buffer comes from malloc and goes straight back. */
static void reserve(const fp_program *p, fp_plan_run *run)
{
    (void)p;
    run->reserved_bytes = run->peak_bytes;
}

const fp_runtime_model fp_onnxruntime = {
    .name = "onnxruntime",
    .alignment_bytes = 64,
    .copies_outputs = true,
    .works_in_place = works_in_place,
    .describe = fp_describe_onnxruntime,
    .order = order,
    .reuse = reuse,
    .reserve = reserve,
};
