/* From an order to buffers with lifetimes, and from those to the bytes alive at each step.
 *
 * Lifetimes are found in turns, one for each task, but a plan has a step for each node. Each step
 * shows one turn: that of its node's task, or of a task without nodes just before, if that takes
 * more. */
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
    fp_arena *scratch = fp_arena_child(p->arena);
    fp_walk walk = fp_walk_begin(scratch, flow);
    for (int step = 0; step < flow->task_count; step++) {
        int task = p->order[step], overwritten = fp_walk_effect(&walk, task).overwritten;
        if (overwritten != FP_NONE)
            p->host[fp_row_at(flow->makes, task).items[0]] = p->host[overwritten];
        fp_walk_run(&walk, task);
    }
    fp_arena_free(scratch);
    if (p->runtime->reuse)
        p->runtime->reuse(p);
}

/* Lifetimes are in turns so far. Returns the buffer of each store. */
static int *add_buffers(fp_arena *arena, fp_arena *scratch, const fp_program *p, fp_plan_run *run)
{
    const fp_flow *flow = &p->flow;
    const int *step_of = fp_steps_of(scratch, p->order, flow->task_count);
    int *buffer_of = FP_NEW(scratch, int, flow->store_count);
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

static void add_member(fp_arena *scratch, const fp_program *p, const int *buffer_of,
                       const fp_value *value, members *all)
{
    int store = fp_program_store(p, value);
    if (store != FP_NONE)
        FP_PUSH(scratch, *all, (member){p->sized->value_index[value->id], buffer_of[store]});
}

/* Lists each buffer's values in the order that they are made, all in one array. */
static void list_values(fp_arena *arena, fp_arena *scratch, const fp_program *p,
                        const int *buffer_of, fp_plan_run *run)
{
    members all = {0};
    FP_EACH (input, p->graph->inputs)
        add_member(scratch, p, buffer_of, *input, &all);
    FP_EACH (index, run->order) {
        const fp_node *node = p->sized->nodes[*index];
        for (int i = 0; i < node->output_count; i++)
            add_member(scratch, p, buffer_of, node->outputs[i], &all);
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

/* The bytes of the buffers alive at each turn. Sums are taken in 128 bits, so that an absurd tensor
 * spoils only the turns that it is alive in. */
static int64_t *sum_buffers(fp_arena *scratch, const fp_program *p, const fp_plan_run *run)
{
    int count = p->flow.task_count;
    fp_arena *own = fp_arena_child(scratch);
    __int128 *change = FP_NEW(own, __int128, count + 2), live = 0;
    FP_EACH (buffer, run->buffers) {
        change[buffer->first] += fp_max(buffer->size_bytes, 0);
        change[buffer->last + 1] -= fp_max(buffer->size_bytes, 0);
    }
    int64_t *live_bytes = FP_NEW(scratch, int64_t, count);
    for (int turn = 0; turn < count; turn++) {
        live += change[turn];
        live_bytes[turn] = live < INT64_MAX ? (int64_t)live : INT64_MAX;
    }
    fp_arena_free(own);
    return live_bytes;
}

static int64_t bytes_at(const fp_program *p, const int64_t *live_bytes, int turn)
{
    return fp_add_sat(live_bytes[turn], p->flow.workspace_bytes[p->order[turn]]);
}

/* The turn that each step shows. Tasks without nodes at the very end compete for the last step. */
static int *choose_turns(fp_arena *scratch, const fp_program *p, const int64_t *live_bytes)
{
    int *shown = FP_NEW(scratch, int, p->node_count), step = 0, worst = FP_NONE;
    for (int turn = 0; turn < p->flow.task_count; turn++) {
        if (worst == FP_NONE || bytes_at(p, live_bytes, turn) >= bytes_at(p, live_bytes, worst))
            worst = turn;
        for (int i = 0; i < p->tasks.items[p->order[turn]].node_count; i++) {
            shown[step++] = i == 0 ? worst : turn;
            worst = FP_NONE;
        }
    }
    if (step > 0 && worst != FP_NONE &&
        bytes_at(p, live_bytes, worst) > bytes_at(p, live_bytes, shown[step - 1]))
        shown[step - 1] = worst;
    return shown;
}

/* Restates lifetimes in steps, and drops the buffers that no step shows. */
static void count_in_steps(fp_arena *scratch, const fp_program *p, const int *shown,
                           fp_plan_run *run)
{
    int *first_step = FP_NEW(scratch, int, p->flow.task_count + 1); /* by turn: at or after it */
    for (int turn = 0, step = 0; turn <= p->flow.task_count; turn++) {
        while (step < p->node_count && shown[step] < turn)
            step++;
        first_step[turn] = step;
    }
    size_t kept = 0;
    FP_EACH (buffer, run->buffers) {
        buffer->first = first_step[buffer->first];
        buffer->last = first_step[buffer->last + 1] - 1;
        if (buffer->first <= buffer->last)
            run->buffers.items[kept++] = *buffer;
    }
    run->buffers.count = kept;
}

/* Where the peak lies in a task of several nodes, the plan names the one with the largest result,
 * or the last of equals. Views count for nothing. */
static int64_t prominence(const fp_program *p, const fp_plan_run *run, int step)
{
    const fp_node *node = p->sized->nodes[run->order.items[step]];
    const fp_value *result = fp_node_output(node, 0);
    return !result || fp_output_is_view(p, node, result)
               ? 0
               : fp_sized_value(p->sized, result)->size_bytes;
}

static void add_steps(fp_arena *arena, fp_program *p, fp_plan_run *run)
{
    fp_arena *scratch = fp_arena_child(p->arena);
    const int64_t *live_bytes = sum_buffers(scratch, p, run);
    const int *shown = choose_turns(scratch, p, live_bytes);
    count_in_steps(scratch, p, shown, run);
    for (int at = 0; at < p->node_count; at++) {
        const fp_workspace *workspace = p->tasks.items[p->order[shown[at]]].workspace;
        fp_plan_step *step = &run->steps.items[at];
        step->live_bytes = live_bytes[shown[at]];
        if (at == 0 || bytes_at(p, live_bytes, shown[at]) > run->activation_peak_bytes ||
            (shown[at] == shown[run->peak_step] &&
             prominence(p, run, at) >= prominence(p, run, run->peak_step))) {
            run->activation_peak_bytes = bytes_at(p, live_bytes, shown[at]);
            run->peak_step = at;
            run->peak_node = run->order.items[at];
            p->peak_workspace = workspace;
        }
        if (!workspace || !workspace->size_bytes)
            continue;
        step->workspace_bytes = workspace->size_bytes;
        step->workspace_cause = workspace->cause;
        step->workspace_basis = fp_basis_name(workspace->basis);
        FP_PUSH(arena, run->buffers,
                (fp_plan_buffer){{0}, workspace->size_bytes, at, at, FP_NO_SIZE});
    }
    fp_arena_free(scratch);
}

void fp_program_liveness(fp_arena *arena, fp_program *p, fp_plan_run *run)
{
    run->order.items = FP_NEW(arena, int, p->node_count);
    run->steps.items = FP_NEW(arena, fp_plan_step, p->node_count);
    run->order.room = run->steps.count = run->steps.room = (size_t)p->node_count;
    for (int turn = 0; turn < p->flow.task_count; turn++) {
        const fp_task *task = &p->tasks.items[p->order[turn]];
        for (int i = 0; i < task->node_count; i++)
            run->order.items[run->order.count++] = p->sized->node_index[task->nodes[i]->id];
    }
    fp_arena *scratch = fp_arena_child(p->arena);
    list_values(arena, scratch, p, add_buffers(arena, scratch, p, run), run);
    fp_arena_free(scratch);
    run->activation_peak_bytes = p->flow.start_bytes;
    run->peak_node = run->peak_step = -1;
    if (p->node_count > 0)
        add_steps(arena, p, run);
}
