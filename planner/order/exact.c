/* Decides whether a stretch has an order within a limit: depth first, trying the present order
 * first, and never entering the same set of tasks twice. */
#include <string.h>

#include "base/map.h"
#include "planner/order/stretch.h"

typedef struct {
    fp_arena *arena;
    fp_stretch *stretch;
    fp_moves moves;     /* untried, of every depth */
    size_t *first_move; /* by depth */
    fp_map *seen;
    int64_t limit_bytes, refused_bytes; /* the second is the lowest step that was over the first */
} searcher;

static void open_choices(searcher *s, int depth)
{
    size_t first = s->first_move[depth] = s->moves.count;
    fp_stretch_moves(s->arena, s->stretch, s->limit_bytes, &s->moves);
    if (s->moves.count - first < 2)
        return;
    void **is_seen = fp_map_slot(s->seen, &s->stretch->hash, sizeof s->stretch->hash);
    s->stretch->effort -= 16;
    if (*is_seen)
        s->moves.count = first;
    *is_seen = s;
}

/* Takes the untried move that comes first in the present order. False if none is left. */
static bool next_move(searcher *s, int depth, fp_move *move)
{
    const int *step_of = s->stretch->step_of;
    fp_move *best = NULL;
    for (size_t i = s->first_move[depth]; i < s->moves.count; i++) {
        fp_move *m = &s->moves.items[i];
        s->stretch->effort--;
        if (m->during_bytes > s->limit_bytes)
            s->refused_bytes = fp_min(s->refused_bytes, m->during_bytes);
        else if (!best || step_of[m->task] < step_of[best->task])
            best = m;
    }
    if (!best) {
        s->moves.count = s->first_move[depth];
        return false;
    }
    *move = *best;
    *best = s->moves.items[--s->moves.count];
    return true;
}

fp_outcome fp_search_exactly(fp_arena *arena, fp_stretch *stretch, int64_t *limit_bytes, int *order)
{
    int length = stretch->to - stretch->from, depth = 0;
    fp_arena *scratch = fp_arena_child(arena);
    searcher s = {
        scratch,      stretch,  {0}, FP_NEW(scratch, size_t, length + 1), fp_map_new(scratch),
        *limit_bytes, INT64_MAX};
    fp_move *path = FP_NEW(scratch, fp_move, length);
    fp_outcome outcome = FP_GAVE_UP;
    open_choices(&s, 0);
    while (outcome == FP_GAVE_UP && stretch->effort > 0) {
        if (depth == length) {
            outcome = FP_FOUND;
        } else if (next_move(&s, depth, &path[depth])) {
            fp_stretch_run(stretch, path[depth++].task);
            open_choices(&s, depth);
        } else if (depth) {
            fp_stretch_undo(stretch, path[--depth].task);
        } else {
            outcome = FP_IMPOSSIBLE;
        }
    }
    if (outcome != FP_GAVE_UP)
        *limit_bytes = outcome == FP_FOUND ? 0 : s.refused_bytes;
    while (depth--) {
        fp_stretch_undo(stretch, path[depth].task);
        if (outcome == FP_FOUND) {
            order[depth] = path[depth].task;
            *limit_bytes = fp_max(*limit_bytes, path[depth].during_bytes);
        }
    }
    fp_arena_free(scratch);
    return outcome;
}
