/* The `onnxruntime` runtime: its CPU provider, with the arena and graph optimisations off.
 *
 * It runs nodes depth first from the results. Before running, it hands each dead buffer to the next
 * tensor of the very same shape, so a buffer can stay allocated long after its tensor has died. */
#include "base/map.h"
#include "ops/op.h"
#include "planner/order/order.h"
#include "planner/run/program.h"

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
    bool *is_shaped;        /* by value index */
    const fp_value **owner; /* by store: the value that it was allocated for */
    fp_map *dead;           /* from a shape to an fp_ids of buffers, the latest last */
} recycler;

static bool *shaped(const recycler *r, const fp_value *value)
{
    return &r->is_shaped[r->program->sized->value_index[value->id]];
}

/* Its inference reads constants, but does no arithmetic on shapes: what such arithmetic sizes is
 * known to it only if the file declares it. */
static void infer_shapes(recycler *r, const fp_node *node)
{
    bool is_known = true;
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *input = node->inputs[i].value;
        if (!input || !input->producer || fp_node_is(input->producer, "Constant"))
            continue;
        bool gives_sizes = input->type.dtype == FP_I64 && input->type.rank <= 1 &&
                           !fp_node_has(node, FP_ELEMENTWISE);
        is_known &= *shaped(r, input) && !gives_sizes;
    }
    for (int i = 0; i < node->output_count; i++) {
        const fp_value *output = node->outputs[i];
        if (output)
            *shaped(r, output) = is_known || (output->declared && output->declared->rank >= 0);
    }
}

/* The dead buffers of this value's shape and element size; NULL if it can have none. */
static fp_ids *dead_like(recycler *r, const fp_value *value)
{
    const fp_type *type = value ? &value->type : NULL;
    if (!type || type->kind != FP_TENSOR || type->rank == FP_NO_RANK || !*shaped(r, value))
        return NULL;
    fp_dim key[FP_MAX_RANK + 1] = {fp_dim_of(fp_dtype_bits(type->dtype))};
    for (int axis = 0; axis < type->rank; axis++)
        key[axis + 1] = type->dims[axis];
    void **slot = fp_map_slot(r->dead, key, (size_t)(type->rank + 1) * sizeof *key);
    if (!*slot)
        *slot = FP_NEW(r->arena, fp_ids, 1);
    return *slot;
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

static void bury(recycler *r, const fp_walk *walk, fp_row stores, int overwritten)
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
    recycler r = {p, scratch, FP_NEW(scratch, bool, p->sized->graph.values.count),
                  FP_NEW(scratch, const fp_value *, p->flow.store_count), fp_map_new(scratch)};
    fp_walk walk = fp_walk_begin(scratch, &p->flow);
    for (int step = 0; step < p->flow.task_count; step++) {
        int task = p->order[step], overwritten = fp_walk_effect(&walk, task).overwritten;
        infer_shapes(&r, p->nodes[task]);
        find_buffers(&r, p->nodes[task]);
        fp_walk_run(&walk, task);
        bury(&r, &walk, fp_row_at(p->flow.uses, task), overwritten);
        bury(&r, &walk, fp_row_at(p->flow.makes, task), FP_NONE);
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
