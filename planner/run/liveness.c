/* From an order to buffers with lifetimes, and from those to the bytes alive at each step. */
#include "planner/run/program.h"

void fp_program_schedule(fp_program *p, int *chosen)
{
    const fp_flow *flow = &p->flow;
    p->order = chosen              ? chosen
               : p->runtime->order ? p->runtime->order(p)
                                   : fp_identity(p->arena, flow->task_count);
    p->host = fp_identity(p->arena, flow->store_count);
    if (!fp_flow_is_summable(flow))
        return;
    fp_walk walk = fp_walk_begin(p->arena, flow);
    for (int step = 0; step < flow->task_count; step++) {
        int task = p->order[step], overwritten = fp_walk_effect(&walk, task).overwritten;
        if (overwritten != FP_NONE)
            p->host[fp_row_at(flow->makes, task).items[0]] = p->host[overwritten];
        fp_walk_run(&walk, task);
    }
    if (p->runtime->reuse)
        p->runtime->reuse(p);
}

/* Returns the buffer of each store. */
static int *add_buffers(fp_arena *arena, const fp_program *p, fp_plan_run *run)
{
    const fp_flow *flow = &p->flow;
    const int *step_of = fp_steps_of(p->arena, p->order, flow->task_count);
    int *buffer_of = FP_NEW(p->arena, int, flow->store_count);
    int end = (int)fp_max(flow->task_count - 1, 0);
    for (int store = 0; store < flow->store_count; store++) {
        int maker = flow->stores[store].maker, first = maker == FP_NONE ? 0 : step_of[maker];
        if (p->host[store] != store)
            continue;
        buffer_of[store] = (int)run->buffers.count;
        FP_PUSH(arena, run->buffers,
                (fp_plan_buffer){{0}, flow->stores[store].size_bytes, first, first, FP_NO_SIZE});
    }
    for (int store = 0; store < flow->store_count; store++) {
        buffer_of[store] = buffer_of[p->host[store]];
        fp_plan_buffer *buffer = &run->buffers.items[buffer_of[store]];
        int maker = flow->stores[store].maker;
        int64_t last = flow->stores[store].is_held ? end : maker == FP_NONE ? 0 : step_of[maker];
        FP_EACH (user, fp_row_at(flow->users, store))
            last = fp_max(last, step_of[*user]);
        buffer->last = (int)fp_max(buffer->last, last);
    }
    return buffer_of;
}

typedef struct {
    int value, buffer;
} member;
typedef FP_LIST(member) members;

static void add_member(const fp_program *p, const int *buffer_of, const fp_value *value,
                       members *all)
{
    int store = fp_program_store(p, value);
    if (store != FP_NONE)
        FP_PUSH(p->arena, *all, (member){p->sized->value_index[value->id], buffer_of[store]});
}

/* Lists each buffer's values in the order that they are made, all in one array. */
static void list_values(fp_arena *arena, const fp_program *p, const int *buffer_of,
                        fp_plan_run *run)
{
    members all = {0};
    FP_EACH (input, p->graph->inputs)
        add_member(p, buffer_of, *input, &all);
    for (int step = 0; step < p->flow.task_count; step++) {
        const fp_node *node = p->nodes[p->order[step]];
        for (int i = 0; i < node->output_count; i++)
            add_member(p, buffer_of, node->outputs[i], &all);
    }
    FP_EACH (m, all)
        run->buffers.items[m->buffer].values.room++;
    int *next = FP_NEW(arena, int, all.count);
    FP_EACH (buffer, run->buffers) {
        buffer->values.items = next;
        next += buffer->values.room;
    }
    FP_EACH (m, all) {
        fp_plan_buffer *buffer = &run->buffers.items[m->buffer];
        if (!buffer->values.count &&
            p->sized->graph.values.items[m->value].size_bytes == FP_NO_SIZE)
            buffer->size_bytes = FP_NO_SIZE;
        buffer->values.items[buffer->values.count++] = m->value;
    }
}

/* Sums are taken in 128 bits, so that an absurd tensor spoils only the steps it is alive in. */
static void add_steps(fp_arena *arena, const fp_program *p, fp_plan_run *run)
{
    int count = p->flow.task_count;
    __int128 *change = FP_NEW(p->arena, __int128, count + 2), live = 0;
    FP_EACH (buffer, run->buffers) {
        change[buffer->first] += fp_max(buffer->size_bytes, 0);
        change[buffer->last + 1] -= fp_max(buffer->size_bytes, 0);
    }
    run->steps.items = FP_NEW(arena, fp_plan_step, count);
    run->steps.count = run->steps.room = (size_t)count;
    for (int at = 0; at < count; at++) {
        const fp_workspace *workspace = p->workspaces[p->order[at]];
        fp_plan_step *step = &run->steps.items[at];
        live += change[at];
        step->live_bytes = live < INT64_MAX ? (int64_t)live : INT64_MAX;
        if (!workspace || !workspace->size_bytes)
            continue;
        step->workspace_bytes = workspace->size_bytes;
        step->workspace_cause = workspace->cause;
        step->workspace_basis = fp_basis_name(workspace->basis);
        FP_PUSH(arena, run->buffers,
                (fp_plan_buffer){{0}, workspace->size_bytes, at, at, FP_NO_SIZE});
    }
}

static void find_peak(const fp_program *p, fp_plan_run *run)
{
    run->activation_peak_bytes = p->flow.start_bytes;
    run->peak_node = run->peak_step = -1;
    for (int at = 0; at < p->flow.task_count; at++) {
        const fp_plan_step *step = &run->steps.items[at];
        int64_t bytes = fp_add_sat(step->live_bytes, step->workspace_bytes);
        if (at == 0 || bytes > run->activation_peak_bytes) {
            run->activation_peak_bytes = bytes;
            run->peak_step = at;
            run->peak_node = run->order.items[at];
        }
    }
}

void fp_program_liveness(fp_arena *arena, const fp_program *p, fp_plan_run *run)
{
    run->order.items = FP_NEW(arena, int, p->flow.task_count);
    run->order.count = run->order.room = (size_t)p->flow.task_count;
    for (int step = 0; step < p->flow.task_count; step++)
        run->order.items[step] = p->sized->node_index[p->nodes[p->order[step]]->id];
    list_values(arena, p, add_buffers(arena, p, run), run);
    add_steps(arena, p, run);
    find_peak(p, run);
}
