/* Cuts a chain of steps into pieces that fit. It sees sizes and steps, never a graph.
 *
 * Cut `i` lies before step `i`. A piece runs from one cut up to the next. */
#ifndef FP_PLANNER_COMPILE_PARTITION_H
#define FP_PLANNER_COMPILE_PARTITION_H

#include "base/arena.h"
#include "base/size.h"

/* A tensor that one step makes and a later one reads. It crosses the cuts between. */
typedef struct {
    int64_t size_bytes;
    int made, last_read;
    /* The caller of a piece holds the piece's inputs until it returns. From this step on, which is
     * `last_read` or the one after, that costs memory which the steps do not count. -1 if it does
     * so from the cut on. */
    int held_from;
    bool views_weight; /* so the steps count nothing for it */
} fp_chain_tensor;

typedef struct {
    int step, weight;
} fp_chain_read;

typedef struct {
    int step_count;
    int64_t *step_bytes; /* all that is live at each step but weights, in an uncut run */
    bool *is_glued;      /* for each cut: it may not be made */
    FP_LIST(int64_t) weight_bytes;
    FP_LIST(fp_chain_read) reads;     /* by rising step */
    FP_LIST(fp_chain_tensor) tensors; /* by rising `made` */
} fp_chain;

/* What a piece holds. A weight counts in every piece that reads it. */
typedef struct {
    int64_t weight_bytes, activation_bytes;
} fp_load;

typedef struct {
    /* Must not turn true as a load grows. */
    bool (*fits)(const void *context, fp_load load);
    const void *context;
} fp_limit;

typedef struct {
    int first, end; /* steps; `end` is one past the last */
    fp_load load;
    int64_t boundary_bytes; /* what crosses the cut at `end` */
} fp_subchain;

typedef FP_LIST(fp_subchain) fp_subchains;

/* The fewest pieces, then the fewest boundary bytes. Takes O(n log n). False if no pieces fit:
 * those that do not are then as short as the glue allows. */
bool fp_partition(fp_arena *arena, const fp_chain *chain, fp_limit limit, fp_subchains *pieces);

/* Spreads the weights more evenly over pieces that fit, where that costs neither of those. */
void fp_balance(fp_arena *arena, const fp_chain *chain, fp_limit limit, fp_subchains *pieces);

/* The chain as one piece. */
fp_subchain fp_chain_whole(const fp_chain *chain);

#endif
