/* How far a constant's elements reach, found in a few MiB however large it is. */
#ifndef FP_PASSES_EXTREMES_H
#define FP_PASSES_EXTREMES_H

#include <math.h>

#include "base/map.h"
#include "recipe/expr.h"

/* Of the finite elements and zero. Both are infinite if the recipe is too involved to tell. */
typedef struct {
    double lowest, highest;
} fp_extremes;

/* Remembers what has been read. */
typedef struct {
    fp_arena *arena;
    fp_map *measured;      /* by recipe */
    bool skips_large;      /* and takes them for absent */
    bool has_skipped_some; /* elements that are not finite, or cannot be read */
} fp_known_extremes;

/* No finite element is larger. It reads the stored tensors behind `x`, and computes little. */
double fp_size_bound(fp_known_extremes *known, const fp_expr *x);

/* Exact if it reaches `limit`, and otherwise perhaps too wide. Data that is absent counts as zeros,
 * so that a graph can be planned without its weights. */
fp_extremes fp_extremes_within(fp_known_extremes *known, const fp_expr *x, double limit);

static inline double fp_largest_size(fp_extremes extremes)
{
    return fmax(-extremes.lowest, extremes.highest);
}

#endif
