/* Beam search over a stretch. Partial orders form a tree, and one walk moves between them. */
#include <stdlib.h>

#include "planner/order/stretch.h"

typedef struct {
    int parent, task;
    int64_t peak_bytes, live_bytes;
    uint64_t hash;
} state;

typedef struct {
    fp_arena *arena;
    fp_stretch *stretch;
    FP_LIST(state) tree; /* layer after layer; the root is state 0 */
    FP_LIST(state) children;
    fp_moves moves;
    int *path; /* by depth: the states that the walk has gone through */
    int depth;
} beam;

static int compare_states(const void *left, const void *right)
{
    const state *a = left, *b = right;
    if (a->peak_bytes != b->peak_bytes)
        return a->peak_bytes < b->peak_bytes ? -1 : 1;
    if (a->live_bytes != b->live_bytes)
        return a->live_bytes < b->live_bytes ? -1 : 1;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return a->parent - b->parent;
}

/* Takes back tasks as far as the two paths differ, and runs those that lead to the state. */
static void walk_to(beam *b, int target, int depth)
{
    int shared = depth;
    for (int at = target; shared && (shared > b->depth || b->path[shared] != at); shared--)
        at = b->tree.items[at].parent;
    for (; b->depth > shared; b->depth--)
        fp_stretch_undo(b->stretch, b->tree.items[b->path[b->depth]].task);
    for (int d = depth, at = target; d > shared; d--, at = b->tree.items[at].parent)
        b->path[d] = at;
    while (b->depth < depth)
        fp_stretch_run(b->stretch, b->tree.items[b->path[++b->depth]].task);
}

static void expand(beam *b, int parent, int depth, int64_t beat_bytes)
{
    int64_t peak_bytes = b->tree.items[parent].peak_bytes;
    walk_to(b, parent, depth);
    b->moves.count = 0;
    fp_stretch_moves(b->arena, b->stretch, peak_bytes, &b->moves);
    FP_EACH (move, b->moves)
        if (move->during_bytes < beat_bytes)
            FP_PUSH(b->arena, b->children,
                    (state){parent, move->task, fp_max(peak_bytes, move->during_bytes),
                            move->after_bytes, b->stretch->hash ^ fp_task_hash(move->task)});
}

/* Adds the best children to the tree, one for each set of tasks. */
static void keep_best(beam *b, int width)
{
    size_t first = b->tree.count;
    if (b->children.count)
        qsort(b->children.items, b->children.count, sizeof(state), compare_states);
    b->stretch->effort -= 4 * (int64_t)b->children.count;
    for (size_t i = 0; i < b->children.count && b->tree.count - first < (size_t)width; i++) {
        bool is_new = true;
        for (size_t kept = first; kept < b->tree.count; kept++)
            is_new &= b->tree.items[kept].hash != b->children.items[i].hash;
        if (is_new)
            FP_PUSH(b->arena, b->tree, b->children.items[i]);
    }
    b->children.count = 0;
}

int64_t fp_search_beam(fp_arena *arena, fp_stretch *stretch, int width, int64_t bound_bytes,
                       int64_t peak_bytes, int *order)
{
    int length = stretch->to - stretch->from, depth = 0, layer = 0;
    beam b = {fp_arena_child(arena), stretch};
    b.path = FP_NEW(b.arena, int, length + 1);
    FP_PUSH(b.arena, b.tree, (state){FP_NONE, FP_NONE, bound_bytes});
    for (; depth < length && layer < (int)b.tree.count && stretch->effort > 0; depth++) {
        for (int end = (int)b.tree.count; layer < end; layer++)
            expand(&b, layer, depth, peak_bytes);
        keep_best(&b, width);
    }
    if (depth == length && layer < (int)b.tree.count) {
        peak_bytes = b.tree.items[layer].peak_bytes;
        for (int at = layer; at; at = b.tree.items[at].parent)
            order[--depth] = b.tree.items[at].task;
    }
    walk_to(&b, 0, 0);
    fp_arena_free(b.arena);
    return peak_bytes;
}
