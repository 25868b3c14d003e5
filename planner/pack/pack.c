/* Packs blocks: reduces time to slices, splits the problem where nothing spans a moment, and gives
 * each part first fit in several orders and then, if that is not enough, the search. */
#include <stdlib.h>

#include "planner/pack/puzzle.h"

enum { MOST_SPLITS = 32, SETTLING_ROUNDS = 8 };

typedef struct {
    int64_t time;
    int block;
    bool is_start;
} event;

static int compare_events(const void *left, const void *right)
{
    const event *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->is_start != b->is_start ? a->is_start - b->is_start : a->block - b->block;
}

/* A slice ends wherever an end follows a start. Blocks that take no room are left out. */
static int slice_time(fp_arena *arena, const fp_block *blocks, int count, fp_puzzle_piece *pieces,
                      int64_t *bound)
{
    fp_puzzle puzzle = {0};
    fp_arena *scratch = fp_arena_child(arena);
    event *events = FP_NEW(scratch, event, 2 * (size_t)count);
    int *piece_of = FP_NEW(scratch, int, count);
    size_t event_count = 0;
    for (int i = 0; i < count; i++) {
        if (blocks[i].size > 0 && blocks[i].lower < blocks[i].upper) {
            events[event_count++] = (event){blocks[i].lower, i, true};
            events[event_count++] = (event){blocks[i].upper, i, false};
        }
    }
    qsort(events, event_count, sizeof *events, compare_events);
    int64_t live = 0;
    for (const event *e = events; e < events + event_count; e++) {
        const fp_block *block = &blocks[e->block];
        live += e->is_start ? block->size : -block->size;
        *bound = fp_max(*bound, live);
        if (e->is_start) {
            int64_t duration = fp_add_sat(block->upper, fp_mul_sat(block->lower, -1));
            piece_of[e->block] = puzzle.count;
            pieces[puzzle.count++] =
                (fp_puzzle_piece){puzzle.slice_count, 0, block->size, duration, e->block};
        } else {
            puzzle.slice_count += e[-1].is_start;
            pieces[piece_of[e->block]].to = puzzle.slice_count;
        }
    }
    fp_arena_free(scratch);
    return puzzle.count;
}

/* Pieces that hang together in time, above `base`. */
typedef struct {
    fp_puzzle puzzle;
    int64_t base, top;
} part;

typedef struct {
    fp_arena *arena;
    fp_block *blocks;
    int64_t *offsets; /* of the part in hand */
    FP_LIST(part) parts;
} packer;

/* A piece that spans all the others loses nothing by lying under them, and without it they often
 * fall apart. `pieces` is compacted to those that are left. */
static int lay_spanning(packer *k, fp_puzzle_piece *pieces, int count, int end, int64_t *base)
{
    int kept = 0, first = pieces[0].from;
    for (int i = 0; i < count; i++) {
        if (pieces[i].from == first && pieces[i].to == end) {
            k->blocks[pieces[i].block].offset = *base;
            *base += pieces[i].size;
        } else {
            pieces[kept++] = pieces[i];
        }
    }
    return kept;
}

static void split(packer *k, fp_puzzle_piece *pieces, int count, int64_t base, int depth)
{
    for (int from = 0, to; from < count; from = to) {
        int first = pieces[from].from, end = pieces[from].to;
        for (to = from + 1; to < count && pieces[to].from < end; to++)
            end = (int)fp_max(end, pieces[to].to);
        int64_t above = base;
        int left = depth < MOST_SPLITS ? lay_spanning(k, pieces + from, to - from, end, &above)
                                       : to - from;
        if (left < to - from) {
            split(k, pieces + from, left, above, depth + 1);
            continue;
        }
        for (int i = from; i < to; i++) {
            pieces[i].from -= first;
            pieces[i].to -= first;
        }
        FP_PUSH(k->arena, k->parts, (part){{left, end - first, pieces + from}, base, INT64_MAX});
    }
}

/* Takes the offsets in hand if they are an improvement. */
static void keep(packer *k, part *p)
{
    int64_t top = 0;
    for (int i = 0; i < p->puzzle.count; i++)
        top = fp_max(top, p->base + k->offsets[i] + p->puzzle.pieces[i].size);
    for (int i = 0; i < p->puzzle.count && top < p->top; i++)
        k->blocks[p->puzzle.pieces[i].block].offset = p->base + k->offsets[i];
    p->top = fp_min(p->top, top);
}

static void fit(packer *k, part *p, int64_t height, int64_t *steps)
{
    for (fp_ranking ranking = 0; ranking < FP_RANKINGS && p->top > height; ranking++) {
        if (ranking && *steps <= 0)
            return;
        fp_arena *scratch = fp_arena_child(k->arena);
        fp_first_fit(scratch, &p->puzzle, fp_rank_pieces(scratch, &p->puzzle, ranking), steps,
                     k->offsets);
        fp_arena_free(scratch);
        keep(k, p);
    }
}

/* Brings every part within `height`, stopping at the first that it cannot. */
static fp_fill_result fill_all(packer *k, int64_t height, int64_t *steps)
{
    FP_EACH (p, k->parts) {
        if (p->top <= height)
            continue;
        fp_fill_result result = fp_fill(k->arena, &p->puzzle, height - p->base, steps, k->offsets);
        if (result != FP_PACKED)
            return result;
        keep(k, p);
    }
    return FP_PACKED;
}

static int64_t height_of(const packer *k, int64_t bound)
{
    FP_EACH (p, k->parts)
        bound = fp_max(bound, p->top);
    return bound;
}

/* Bisects between a height that was not reached and the best so far. */
static void settle(packer *k, int64_t missed, int64_t steps)
{
    for (int round = SETTLING_ROUNDS; round > 0; round--) {
        int64_t height = missed + (height_of(k, missed) - missed) / 2;
        int64_t share = steps / (round > 2 ? 3 : round);
        if (height == missed)
            return;
        steps -= share;
        if (fill_all(k, height, &share) != FP_PACKED)
            missed = height;
        steps += share;
    }
}

fp_packing fp_pack(fp_arena *arena, fp_block *blocks, int count, fp_pack_goal goal)
{
    packer k = {fp_arena_child(arena), blocks};
    fp_packing packing = {0};
    fp_puzzle_piece *pieces = FP_NEW(k.arena, fp_puzzle_piece, count);
    int piece_count = slice_time(k.arena, blocks, count, pieces, &packing.bound);
    k.offsets = FP_NEW(k.arena, int64_t, piece_count);
    for (int i = 0; i < count; i++)
        blocks[i].offset = 0;
    split(&k, pieces, piece_count, 0, 0);

    int64_t height = fp_max(goal.height, packing.bound);
    bool is_below_bound = goal.height != FP_NO_SIZE && goal.height < packing.bound;
    int64_t steps = is_below_bound ? goal.settling_steps : goal.steps;
    FP_EACH (p, k.parts)
        fit(&k, p, height, &steps);
    fp_fill_result result = fill_all(&k, height, &steps);
    if (result != FP_PACKED)
        settle(&k, height, goal.settling_steps);
    packing.height = height_of(&k, packing.bound);
    packing.is_impossible = is_below_bound || result == FP_CANNOT_PACK;
    fp_arena_free(k.arena);
    return packing;
}
