/* The orders in which pieces are tried. Ties break on the caller's order. */
#include <stdlib.h>

#include "planner/pack/puzzle.h"

typedef struct {
    double first, second;
    int block, piece;
} key;

static int compare_keys(const void *left, const void *right)
{
    const key *a = left, *b = right;
    if (a->first != b->first)
        return a->first > b->first ? -1 : 1;
    if (a->second != b->second)
        return a->second > b->second ? -1 : 1;
    return a->block - b->block;
}

int *fp_rank_pieces(fp_arena *arena, const fp_puzzle *puzzle, fp_ranking ranking)
{
    int *order = FP_NEW(arena, int, puzzle->count);
    fp_arena *scratch = fp_arena_child(arena);
    key *keys = FP_NEW(scratch, key, puzzle->count);
    for (int i = 0; i < puzzle->count; i++) {
        double size = (double)puzzle->pieces[i].size, time = (double)puzzle->pieces[i].duration;
        const double by[FP_RANKINGS][2] = {
            {size, 0}, {size, time}, {time, size}, {size * time, size}};
        keys[i] = (key){by[ranking][0], by[ranking][1], puzzle->pieces[i].block, i};
    }
    qsort(keys, (size_t)puzzle->count, sizeof *keys, compare_keys);
    for (int i = 0; i < puzzle->count; i++)
        order[i] = keys[i].piece;
    fp_arena_free(scratch);
    return order;
}
