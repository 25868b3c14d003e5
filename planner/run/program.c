/* Turns a graph into a flow: a task for each node, and a store for each allocation. */
#include "planner/run/program.h"

#include "base/map.h"
#include "planner/run/formula.h"

/* Who has touched a storage since it was last written in place. */
typedef struct {
    int writer; /* its task, plus 1 */
    fp_ids readers;
} history;

typedef struct {
    fp_program *program;
    fp_arena *scratch;
    fp_flow_draft draft;
    fp_values reads;
} builder;

static int add_store(builder *b, int64_t size_bytes, int maker, bool is_held)
{
    size_bytes = fp_round_up(fp_max(size_bytes, 0), b->program->runtime->alignment_bytes);
    FP_PUSH(b->program->arena, b->draft.stores, (fp_store){size_bytes, maker, is_held});
    return (int)b->draft.stores.count - 1;
}

static int64_t store_bytes(const builder *b, int store)
{
    return store == FP_NONE ? 0 : b->draft.stores.items[store].size_bytes;
}

static void set_store(builder *b, const fp_value *value, int store)
{
    b->program->store_of[b->program->sized->value_index[value->id]] = store;
    if (store != FP_NONE && value->is_output)
        b->draft.stores.items[store].is_held = true;
}

/* Gives a value a store of its own, unless it is a weight or a number on the host. */
static int64_t allocate(builder *b, const fp_value *value, int maker)
{
    const fp_plan_value *planned = fp_sized_value(b->program->sized, value);
    bool is_weight = planned->role == FP_ROLE_WEIGHT || planned->role == FP_ROLE_FOLDED;
    int store = FP_NONE;
    if (!is_weight && !value->weight && value->type.kind != FP_SCALAR)
        store = add_store(b, planned->size_bytes, maker, maker == FP_NONE);
    set_store(b, value, store);
    return store_bytes(b, store);
}

static void add_reads(builder *b, int task, const fp_node *node)
{
    b->reads.count = 0;
    fp_node_reads(b->scratch, node, &b->reads);
    FP_EACH (read, b->reads) {
        const fp_node *producer = (*read)->producer;
        int store = fp_program_store(b->program, *read);
        if (store != FP_NONE)
            FP_PUSH(b->scratch, b->draft.uses, (fp_pair){task, store});
        if (producer && producer->graph == node->graph)
            FP_PUSH(b->scratch, b->draft.follows,
                    (fp_pair){task, b->program->task_of[producer->id]});
    }
}

/* Returns the bytes of the new stores. */
static int64_t add_outputs(builder *b, int task, const fp_node *node)
{
    int64_t total = 0;
    for (int i = 0; i < node->output_count; i++) {
        const fp_value *output = node->outputs[i];
        if (output && fp_output_is_view(b->program, node, output))
            set_store(b, output, fp_program_store(b->program, node->inputs[0].value));
        else if (output)
            total = fp_add_sat(total, allocate(b, output, task));
    }
    return total;
}

static void add_overwrites(builder *b, int task, const fp_node *node, int64_t output_bytes)
{
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *input = node->inputs[i].value;
        int store = fp_program_store(b->program, input);
        if (store_bytes(b, store) == output_bytes && b->program->runtime->works_in_place(node, i) &&
            fp_input_can_be_overwritten(b->program, node, input))
            FP_PUSH(b->scratch, b->draft.overwrites, (fp_pair){task, store});
    }
}

static fp_status describe_hinted(fp_call *call, const fp_hint *hint, fp_error *err)
{
    int64_t workspace_bytes = 0;
    if (hint->workspace_bytes)
        FP_TRY(fp_formula_bytes(hint->workspace_bytes, call->sized, call->node, &workspace_bytes,
                                err));
    if (hint->retained_bytes)
        FP_TRY(fp_formula_bytes(hint->retained_bytes, call->sized, call->node,
                                &call->workspace.retained_bytes, err));
    fp_call_make_outputs(call);
    fp_call_take(call, workspace_bytes, "declared workspace", FP_BASIS_DECLARED);
    return FP_OK;
}

static fp_status add_workspace(builder *b, int task, int64_t output_bytes, fp_error *err)
{
    fp_program *p = b->program;
    const fp_node *node = p->nodes[task];
    fp_call call = {p->arena,    p->sized, p->options, p->target, node, p->runtime->alignment_bytes,
                    output_bytes};
    const fp_hint *hint = fp_hints_find(p->options->hints, node);
    if (hint && describe_hinted(&call, hint, err) != FP_OK)
        return fp_wrap(err, "%s: node '%.200s'", p->options->hints->path, fp_node_label(node));
    if (!hint && fp_node_subgraph(node, 0))
        FP_TRY(fp_describe_subgraphs(p, &call, err));
    else if (!hint && node->op)
        p->runtime->describe(&call);

    const fp_workspace *workspace = &call.workspace;
    if (!workspace->events.count && !workspace->calls_blas && workspace->retained_bytes <= 0)
        return FP_OK;
    fp_call_make_outputs(&call);
    p->workspaces[task] = FP_COPY(p->arena, workspace, 1);
    b->draft.workspace_bytes[task] = workspace->size_bytes;
    if (workspace->retained_bytes > 0) {
        int store = add_store(b, workspace->retained_bytes, task, true);
        p->growth_bytes = fp_add_sat(p->growth_bytes, store_bytes(b, store));
    }
    return FP_OK;
}

static fp_status add_task(builder *b, int task, fp_error *err)
{
    const fp_node *node = b->program->nodes[task];
    add_reads(b, task, node);
    int64_t output_bytes = add_outputs(b, task, node);
    if (output_bytes && b->program->runtime->works_in_place)
        add_overwrites(b, task, node, output_bytes);
    return add_workspace(b, task, output_bytes, err);
}

/* Keeps a node that writes in place on the same side of every other reader of that storage. */
static void follow_history(builder *b, int task, history *h, bool writes)
{
    if (h->writer && h->writer != task + 1)
        FP_PUSH(b->scratch, b->draft.follows, (fp_pair){task, h->writer - 1});
    if (!writes) {
        FP_PUSH(b->scratch, h->readers, task);
        return;
    }
    FP_EACH (reader, h->readers)
        if (*reader != task)
            FP_PUSH(b->scratch, b->draft.follows, (fp_pair){task, *reader});
    h->readers.count = 0;
    h->writer = task + 1;
}

/* Random draws and effects keep their order among themselves, and so does what we do not know. */
static void add_effects(builder *b)
{
    const fp_program *p = b->program;
    fp_map *histories = fp_map_new(b->scratch);
    fp_accesses accesses = {0};
    history world = {0};
    for (int task = 0; task < b->draft.task_count; task++) {
        if (fp_node_is_ordered(p->nodes[task]))
            follow_history(b, task, &world, true);
        accesses.count = 0;
        fp_node_accesses(b->scratch, &p->storages, p->nodes[task], &accesses);
        FP_EACH (access, accesses) {
            void **slot = fp_map_slot(histories, &access->storage, sizeof access->storage);
            *slot = *slot ? *slot : FP_NEW(b->scratch, history, 1);
            follow_history(b, task, *slot, access->writes);
        }
    }
}

/* One store stands for all that earlier calls have left behind. */
static void add_earlier_calls(builder *b)
{
    fp_program *p = b->program;
    int64_t earlier_calls = fp_max(p->options->iterations - 1, 0), output_bytes = 0;
    bool *is_counted = FP_NEW(b->scratch, bool, b->draft.stores.count);
    FP_EACH (output, p->graph->outputs) {
        int store = fp_program_store(p, *output);
        if (store != FP_NONE && !is_counted[store] &&
            b->draft.stores.items[store].maker != FP_NONE) {
            output_bytes = fp_add_sat(output_bytes, store_bytes(b, store));
            is_counted[store] = true;
        }
    }
    if (p->options->retain_all)
        p->growth_bytes = fp_add_sat(p->growth_bytes, output_bytes);
    else
        p->last_output_bytes = output_bytes;
    int64_t left_bytes = fp_add_sat(fp_mul_sat(earlier_calls, p->growth_bytes),
                                    earlier_calls ? p->last_output_bytes : 0);
    if (left_bytes)
        p->earlier_calls_store = add_store(b, left_bytes, FP_NONE, true);
}

/* cuBLAS keeps its workspace from the first product on. */
static void add_library(builder *b)
{
    fp_program *p = b->program;
    int first = FP_NONE;
    int64_t bias_bytes = 0;
    for (int task = b->draft.task_count - 1; task >= 0; task--) {
        if (p->workspaces[task] && p->workspaces[task]->calls_blas) {
            first = task;
            bias_bytes = p->workspaces[task]->adds_bias ? FP_MIB : bias_bytes;
        }
    }
    if (first != FP_NONE)
        p->library_store = add_store(b, fp_target_blas_bytes(p->target) + bias_bytes,
                                     p->options->iterations > 1 ? FP_NONE : first, true);
}

fp_status fp_program_build(fp_program *p, fp_error *err)
{
    builder b = {p, fp_arena_child(p->arena)};
    FP_EACH_NODE (node, p->graph)
        p->task_of[node->id] = b.draft.task_count++;
    p->nodes = FP_NEW(p->arena, const fp_node *, b.draft.task_count);
    p->workspaces = FP_NEW(p->arena, const fp_workspace *, b.draft.task_count);
    b.draft.workspace_bytes = FP_NEW(p->arena, int64_t, b.draft.task_count);
    if (!p->graph->owner)
        p->storages = fp_find_storages(p->arena, p->sized->model);
    p->growth_bytes = p->last_output_bytes = 0;
    p->earlier_calls_store = p->library_store = FP_NONE;

    /* A subgraph's inputs are its owner's to count. */
    if (!p->graph->owner)
        FP_EACH (input, p->graph->inputs)
            allocate(&b, *input, FP_NONE);
    FP_EACH_NODE (node, p->graph) {
        p->nodes[p->task_of[node->id]] = node;
        FP_TRY(add_task(&b, p->task_of[node->id], err));
    }
    add_effects(&b);
    if (!p->graph->owner) {
        add_earlier_calls(&b);
        add_library(&b);
    }
    p->flow = fp_flow_new(p->arena, &b.draft);
    fp_arena_free(b.scratch);
    return FP_OK;
}
