/* Runs and takes back the tasks of a stretch, keeping track of which are ready. */
#include "planner/order/stretch.h"

/* SplitMix64's finaliser. */
uint64_t fp_task_hash(int task)
{
    uint64_t x = ((uint64_t)task + 1) * UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

static void add_ready(fp_stretch *s, int task)
{
    s->slot[task] = s->ready_count;
    s->ready[s->ready_count++] = task;
}

void fp_stretch_open(fp_stretch *s, const int *order, int from, int to)
{
    s->from = from;
    s->to = to;
    s->ready_count = 0;
    for (int step = from; step < to; step++) {
        int task = order[step];
        s->waits[task] = 0;
        FP_EACH (before, fp_row_at(s->walk.flow->earlier, task))
            s->waits[task] += s->step_of[*before] >= from;
        if (!s->waits[task])
            add_ready(s, task);
    }
}

void fp_stretch_run(fp_stretch *s, int task)
{
    fp_row later = fp_row_at(s->walk.flow->later, task);
    int last = s->ready[--s->ready_count];
    s->ready[s->slot[task]] = last;
    s->slot[last] = s->slot[task];
    FP_EACH (next, later)
        if (s->step_of[*next] < s->to && --s->waits[*next] == 0)
            add_ready(s, *next);
    fp_walk_run(&s->walk, task);
    s->hash ^= fp_task_hash(task);
    s->effort -= 1 + later.count;
}

void fp_stretch_undo(fp_stretch *s, int task)
{
    FP_EACH (next, fp_row_at(s->walk.flow->later, task))
        if (s->step_of[*next] < s->to && s->waits[*next]++ == 0)
            s->ready_count--;
    int slot = s->slot[task];
    add_ready(s, slot < s->ready_count ? s->ready[slot] : task);
    s->ready[slot] = task;
    fp_walk_undo(&s->walk, task);
    s->hash ^= fp_task_hash(task);
    s->effort--;
}

void fp_stretch_moves(fp_arena *arena, fp_stretch *s, int64_t free_bytes, fp_moves *moves)
{
    size_t first = moves->count;
    for (int i = s->ready_count - 1; i >= 0; i--) {
        fp_effect effect = fp_walk_effect(&s->walk, s->ready[i]);
        fp_move move = {s->ready[i], s->walk.live_bytes + effect.during_bytes,
                        s->walk.live_bytes + effect.after_bytes};
        bool is_free = effect.after_bytes <= 0 && move.during_bytes <= free_bytes;
        if (is_free)
            moves->count = first;
        FP_PUSH(arena, *moves, move);
        s->effort--;
        if (is_free)
            return;
    }
}
