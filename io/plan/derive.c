#include "io/plan/derive.h"

/* A buffer of one step that holds no value is that step's workspace. */
static void derive_steps(fp_arena *arena, fp_plan_run *run)
{
    size_t count = run->order.count;
    fp_plan_step *steps = FP_NEW(arena, fp_plan_step, count + 2);
    FP_EACH (buffer, run->buffers) {
        int64_t bytes = fp_max(buffer->size_bytes, 0);
        fp_plan_step *first = &steps[buffer->first], *after = &steps[buffer->last + 1];
        if (buffer->values.count == 0 && buffer->first == buffer->last) {
            first->workspace_bytes = fp_add_sat(first->workspace_bytes, bytes);
        } else {
            first->live_bytes = fp_add_sat(first->live_bytes, bytes);
            after->live_bytes = fp_add_sat(after->live_bytes, -bytes);
        }
    }
    for (size_t step = 1; step < count; step++)
        steps[step].live_bytes = fp_add_sat(steps[step].live_bytes, steps[step - 1].live_bytes);
    run->steps.items = steps;
    run->steps.count = run->steps.room = count;
}

static int64_t size_of(const fp_plan_value *value)
{
    if (value->rank == FP_NO_RANK || fp_dtype_bits(value->dtype) == 0)
        return FP_NO_SIZE;
    int64_t count = 1;
    for (int axis = 0; axis < value->rank; axis++) {
        if (value->dims[axis] < 0)
            return FP_NO_SIZE;
        count = fp_mul_sat(count, value->dims[axis]);
    }
    return fp_dtype_bytes(value->dtype, count);
}

/* A value that no node makes is an input if it has a buffer, and else a weight. */
static fp_role *roles_of(fp_arena *arena, const fp_plan *plan)
{
    fp_role *roles = FP_NEW(arena, fp_role, plan->graph.values.count);
    for (size_t id = 0; id < plan->graph.values.count; id++)
        roles[id] = FP_ROLE_WEIGHT;
    FP_EACH (buffer, plan->run.buffers)
        FP_EACH (id, buffer->values)
            roles[*id] = FP_ROLE_INPUT;
    FP_EACH (node, plan->graph.nodes)
        FP_EACH (id, node->outputs)
            roles[*id] = FP_ROLE_ACTIVATION;
    return roles;
}

static void derive_values(fp_arena *arena, const json_t *values, fp_plan *plan)
{
    const fp_role *roles = roles_of(arena, plan);
    for (size_t id = 0; id < plan->graph.values.count; id++) {
        const json_t *json = json_array_get(values, id);
        fp_plan_value *value = &plan->graph.values.items[id];
        if (!json_object_get(json, "role"))
            value->role = roles[id];
        if (!json_object_get(json, "size_bytes"))
            value->size_bytes = size_of(value);
        if (!json_object_get(json, "certainty") && value->size_bytes == FP_NO_SIZE)
            value->certainty = FP_UNKNOWN;
    }
}

static void derive_dims(fp_arena *arena, json_t *assumed, fp_plan *plan)
{
    const char *name;
    json_t *value;
    json_object_foreach(assumed, name, value)
    {
        FP_PUSH(arena, plan->dims,
                (fp_plan_dim){fp_strdup(arena, name), 0, FP_NO_SIZE,
                              (int64_t)json_number_value(value), true});
    }
}

void fp_plan_derive(fp_arena *arena, json_t *root, fp_plan *plan)
{
    const json_t *run = json_object_get(root, "run");
    if (!json_object_get(run, "steps"))
        derive_steps(arena, &plan->run);
    if (!json_object_get(run, "peak_step"))
        FP_EACH (node, plan->run.order)
            if (*node == plan->run.peak_node)
                plan->run.peak_step = (int)(node - plan->run.order.items);
    if (!json_object_get(root, "dims"))
        derive_dims(arena, json_object_get(root, "assumed_dims"), plan);
    if (!json_object_get(root, "command"))
        plan->command = plan->fold.measured ? "fold" : "plan";
    derive_values(arena, json_object_get(json_object_get(root, "graph"), "values"), plan);
}
