/* Packs blocks: reduces time to slices, then tries first fit in several orders. */
#include <stdlib.h>
#include <string.h>

#include "planner/pack/puzzle.h"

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
static fp_puzzle slice_time(fp_arena *arena, const fp_block *blocks, int count, int64_t *bound)
{
    fp_piece *pieces = FP_NEW(arena, fp_piece, count);
    fp_puzzle puzzle = {.pieces = pieces};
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
                (fp_piece){puzzle.slice_count, 0, block->size, duration, e->block};
        } else {
            puzzle.slice_count += e[-1].is_start;
            pieces[piece_of[e->block]].to = puzzle.slice_count;
        }
    }
    fp_arena_free(scratch);
    return puzzle;
}

fp_packing fp_pack(fp_arena *arena, fp_block *blocks, int count, fp_pack_goal goal)
{
    fp_arena *scratch = fp_arena_child(arena);
    fp_packing packing = {INT64_MAX};
    fp_puzzle puzzle = slice_time(scratch, blocks, count, &packing.bound);
    int64_t *offsets = FP_NEW(scratch, int64_t, puzzle.count);
    for (int i = 0; i < count; i++)
        blocks[i].offset = 0;
    for (fp_ranking r = 0; r < FP_RANKINGS && packing.height > fp_max(goal.height, packing.bound);
         r++) {
        int64_t height =
            fp_first_fit(scratch, &puzzle, fp_rank_pieces(scratch, &puzzle, r), offsets);
        for (int i = 0; height < packing.height && i < puzzle.count; i++)
            blocks[puzzle.pieces[i].block].offset = offsets[i];
        packing.height = fp_min(packing.height, height);
    }
    fp_arena_free(scratch);
    return packing;
}
