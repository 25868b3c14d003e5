/* Before running, onnxruntime hands each dead buffer to the next tensor that is proved to have the
 * very same shape. So a buffer can stay allocated long after its tensor has died. */
#include "planner/runtimes/onnxruntime/onnxruntime.h"

typedef struct {
    const fp_program *program;
    const fp_ort_state *state;
    fp_arena *arena;
    fp_map *dead; /* from a shape to an fp_ids of buffers, the latest last */
} recycler;

/* The dead buffers of this store's shape and element size; NULL if it can have none. */
static fp_ids *dead_like(recycler *r, int store)
{
    const fp_value *tensor =
        (size_t)store < r->state->tensors.count ? r->state->tensors.items[store] : NULL;
    if (!tensor || tensor->is_output || !fp_ort_is_proved(tensor))
        return NULL;
    int64_t key[FP_MAX_RANK + 2] = {fp_dtype_bits(tensor->type.dtype),
                                    r->program->flow.stores[store].size_bytes};
    for (int axis = 0; axis < tensor->type.rank; axis++)
        key[axis + 2] = fp_ort_of(tensor)->axes[axis].proved;
    void **slot = fp_map_slot(r->dead, key, (size_t)(tensor->type.rank + 2) * sizeof *key);
    if (!*slot)
        *slot = FP_NEW(r->arena, fp_ids, 1);
    return *slot;
}

static void find_buffers(recycler *r, fp_row stores)
{
    int *host = r->program->host;
    FP_EACH (store, stores) {
        fp_ids *dead = host[*store] == *store ? dead_like(r, *store) : NULL;
        if (dead && dead->count)
            host[*store] = dead->items[--dead->count];
        host[*store] = host[host[*store]];
    }
}

static void note_dead_buffers(recycler *r, const fp_walk *walk, fp_row stores, int overwritten)
{
    FP_EACH (store, stores) {
        int buffer = r->program->host[*store];
        bool is_dead = !walk->pending[*store] && *store != overwritten &&
                       !r->program->flow.stores[*store].is_held;
        fp_ids *dead = is_dead ? dead_like(r, buffer) : NULL;
        if (dead)
            FP_PUSH(r->arena, *dead, buffer);
    }
}

void fp_ort_reuse(fp_program *p)
{
    fp_arena *scratch = fp_arena_child(p->arena);
    recycler r = {p, p->state, scratch, fp_map_new(scratch)};
    fp_walk walk = fp_walk_begin(scratch, &p->flow);
    for (int turn = 0; turn < p->flow.task_count; turn++) {
        int task = p->order[turn], overwritten = fp_walk_effect(&walk, task).overwritten;
        find_buffers(&r, fp_row_at(p->flow.makes, task));
        fp_walk_run(&walk, task);
        note_dead_buffers(&r, &walk, fp_row_at(p->flow.uses, task), overwritten);
        note_dead_buffers(&r, &walk, fp_row_at(p->flow.makes, task), FP_NONE);
    }
    fp_arena_free(scratch);
}
