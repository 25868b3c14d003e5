/* A packing problem with time reduced to slices, and the ways of solving one. */
#ifndef FP_PLANNER_PACK_PUZZLE_H
#define FP_PLANNER_PACK_PUZZLE_H

#include "planner/pack/pack.h"

typedef struct {
    int from, to; /* slices; `to` is not included */
    int64_t size;
    int64_t duration; /* in the caller's time */
    int block;
} fp_puzzle_piece;

/* Pieces are sorted by `from`. Each slice is a largest set of pieces that are alive together. */
typedef struct {
    int count, slice_count;
    const fp_puzzle_piece *pieces;
} fp_puzzle;

typedef enum {
    FP_BY_SIZE,
    FP_BY_SIZE_THEN_DURATION,
    FP_BY_DURATION,
    FP_BY_AREA,
    FP_RANKINGS
} fp_ranking;

/* The pieces' numbers, first in rank first. */
int *fp_rank_pieces(fp_arena *arena, const fp_puzzle *puzzle, fp_ranking ranking);

/* Puts each piece in turn at the lowest offset that is free. */
void fp_first_fit(fp_arena *arena, const fp_puzzle *puzzle, const int *order, int64_t *steps,
                  int64_t *offsets);

typedef enum { FP_PACKED, FP_CANNOT_PACK, FP_OUT_OF_STEPS } fp_fill_result;

/* Searches for offsets within a height, and takes what that costs from `steps`. */
fp_fill_result fp_fill(fp_arena *arena, const fp_puzzle *puzzle, int64_t height, int64_t *steps,
                       int64_t *offsets);

#endif
