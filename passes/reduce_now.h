/* Reduces a constant at once, in a few MiB however large it is. */
#ifndef FP_PASSES_REDUCE_NOW_H
#define FP_PASSES_REDUCE_NOW_H

#include "recipe/build.h"

typedef struct {
    fp_map_kind map; /* joins the results of two parts */
    uint32_t axes;
    /* Optional: takes the place of `map` within a part, which it is given as a leaf in memory. */
    fp_ex (*digest)(void *context, fp_builder *b, fp_ex part);
    void *context;
} fp_reduction;

/* fp_ex_reduce as a leaf in `arena`. FP_OVER_BUDGET if `x` is NULL or too involved. No failure has
 * a message: a file that cannot be read is reported when the output is written. */
FP_MUST_USE fp_status fp_reduce_now(fp_arena *arena, const fp_reduction *how, fp_ex x, fp_ex *leaf);

#endif
