/* Gives blocks offsets so that those alive at the same time share no bytes. It sees only sizes and
 * lifetimes. Every offset is a sum of sizes, so offsets are as aligned as all the sizes are. */
#ifndef FP_PLANNER_PACK_PACK_H
#define FP_PLANNER_PACK_PACK_H

#include "base/arena.h"
#include "base/size.h"

typedef struct {
    int64_t lower, upper; /* alive from `lower` up to but not including `upper` */
    int64_t size, offset;
} fp_block;

/* A step takes a few nanoseconds. */
#define FP_PACK_LIGHT_STEPS INT64_C(20000000)

typedef struct {
    int64_t height;         /* stop at this or lower; FP_NO_SIZE for the bound */
    int64_t steps;          /* how long to search where first fit is not enough */
    int64_t settling_steps; /* and, failing that, how long to spend on coming close */
} fp_pack_goal;

typedef struct {
    int64_t height;
    int64_t bound;      /* the most bytes alive at once */
    bool is_impossible; /* the goal is proved to be out of reach */
} fp_packing;

/* The sizes must add up to less than INT64_MAX / 4. */
fp_packing fp_pack(fp_arena *arena, fp_block *blocks, int count, fp_pack_goal goal);

#endif
