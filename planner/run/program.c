/* Turns a graph into a flow: the runtime's tasks, what orders them, and what outlasts a call. */
#include "planner/run/program.h"

#include "base/map.h"
#include "planner/run/tasks.h"

/* Who has touched a storage since it was last written in place. */
typedef struct {
    int writer; /* its task, plus 1 */
    fp_ids readers;
} history;

static void follow(fp_tasks *b, int task, int earlier)
{
    if (earlier < task)
        FP_PUSH(b->scratch, b->draft.follows, (fp_pair){task, earlier});
}

/* Keeps a node that writes in place on the same side of every other reader of that storage. */
static void follow_history(fp_tasks *b, int task, history *h, bool writes)
{
    if (h->writer)
        follow(b, task, h->writer - 1);
    if (!writes) {
        FP_PUSH(b->scratch, h->readers, task);
        return;
    }
    FP_EACH (reader, h->readers)
        follow(b, task, *reader);
    h->readers.count = 0;
    h->writer = task + 1;
}

static void follow_producers(fp_tasks *b, int task, const fp_node *node)
{
    b->reads.count = 0;
    fp_node_reads(b->scratch, node, &b->reads);
    FP_EACH (read, b->reads)
        if ((*read)->producer && (*read)->graph == node->graph)
            follow(b, task, b->program->task_of[(*read)->producer->id]);
}

/* Random draws and effects keep their order among themselves, and so does what we do not know. */
static void add_dependencies(fp_tasks *b)
{
    const fp_program *p = b->program;
    fp_map *histories = fp_map_new(b->scratch);
    fp_accesses accesses = {0};
    history world = {0};
    for (int i = 0; i < p->node_count; i++) {
        const fp_node *node = p->nodes[i];
        int task = p->task_of[node->id];
        follow_producers(b, task, node);
        if (fp_node_is_ordered(node))
            follow_history(b, task, &world, true);
        accesses.count = 0;
        fp_node_accesses(b->scratch, &p->storages, node, &accesses);
        FP_EACH (access, accesses) {
            void **slot = fp_map_slot(histories, &access->storage, sizeof access->storage);
            *slot = *slot ? *slot : FP_NEW(b->scratch, history, 1);
            follow_history(b, task, *slot, access->writes);
        }
    }
}

/* One store stands for all that earlier calls have left behind. The last call's cache is not among
 * that, being this call's input. */
static void add_earlier_calls(fp_tasks *b)
{
    fp_program *p = b->program;
    int64_t earlier_calls = fp_max(p->options->iterations - 1, 0), output_bytes = 0;
    bool *is_counted = FP_NEW(b->scratch, bool, b->draft.stores.count);
    FP_EACH (output, p->graph->outputs) {
        int store = fp_program_store(p, *output);
        bool is_fed_back = !p->options->retain_all && fp_cache_entry(&p->cache, *output);
        if (store != FP_NONE && !is_counted[store] && !is_fed_back &&
            b->draft.stores.items[store].maker != FP_NONE) {
            output_bytes = fp_add_sat(output_bytes, fp_tasks_store_bytes(b, store));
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
        p->earlier_calls_store = fp_tasks_add_held(b, left_bytes);
}

/* cuBLAS keeps its workspace from the first product on. */
static void add_library(fp_tasks *b)
{
    fp_program *p = b->program;
    int first = FP_NONE;
    int64_t bias_bytes = 0;
    for (int task = b->draft.task_count - 1; task >= 0; task--) {
        const fp_workspace *workspace = p->tasks.items[task].workspace;
        if (workspace && workspace->calls_blas) {
            first = task;
            bias_bytes = workspace->adds_bias ? FP_MIB : bias_bytes;
        }
    }
    if (first == FP_NONE)
        return;
    p->library_store = fp_tasks_add_held(b, fp_target_blas_bytes(p->target) + bias_bytes);
    if (p->options->iterations <= 1)
        b->draft.stores.items[p->library_store].maker = first;
}

static fp_status fuse_nothing(fp_tasks *b, fp_error *err)
{
    FP_EACH_NODE (node, b->program->graph)
        FP_TRY(fp_task_of_node(b, node, err));
    return FP_OK;
}

/* A shared cache has room for the present from the start. */
static void add_inputs(fp_tasks *b)
{
    const fp_sized *sized = b->program->sized;
    FP_EACH (input, b->program->graph->inputs) {
        const fp_cache_tensor *shared = fp_shared_cache(b->program, *input);
        int64_t size_bytes = shared ? fp_cache_tensor_bytes(sized, shared)
                                    : fp_sized_value(sized, *input)->size_bytes;
        if (fp_value_needs_store(sized, *input))
            fp_task_hold(b, *input, fp_tasks_add_held(b, size_bytes));
    }
}

fp_status fp_program_build(fp_program *p, fp_error *err)
{
    fp_tasks b = {p, fp_arena_child(p->arena)};
    size_t count = 0;
    FP_EACH_NODE (node, p->graph)
        count++;
    p->nodes = FP_NEW(p->arena, const fp_node *, count);
    p->node_count = 0;
    p->tasks = (fp_task_list){FP_NEW(p->arena, fp_task, count), .room = count};
    p->growth_bytes = p->last_output_bytes = 0;
    p->earlier_calls_store = p->library_store = FP_NONE;

    /* A subgraph's inputs are its owner's to count. */
    if (!p->graph->owner) {
        p->storages = fp_find_storages(p->arena, p->sized->model);
        p->cache = fp_find_cache(p->arena, p->sized->model);
        add_inputs(&b);
    }
    FP_TRY((p->runtime->fuse ? p->runtime->fuse : fuse_nothing)(&b, err));
    if (p->options->fuses_attention)
        fp_tasks_fuse_attention(&b);
    add_dependencies(&b);
    if (!p->graph->owner) {
        add_earlier_calls(&b);
        add_library(&b);
    }
    b.draft.workspace_bytes = b.workspace_bytes.items;
    p->flow = fp_flow_new(p->arena, &b.draft);
    fp_arena_free(b.scratch);
    return FP_OK;
}
