/* How far a constant's elements reach, found in a few MiB however large it is. */
#ifndef FP_PASSES_CONVERT_EXTENT_H
#define FP_PASSES_CONVERT_EXTENT_H

#include <math.h>

#include "base/map.h"
#include "recipe/expr.h"

/* Of the finite elements and zero. Both are infinite if the recipe is too involved to tell. */
typedef struct {
    double lowest, highest;
} fp_extent;

/* Remembers what has been read. */
typedef struct {
    fp_arena *arena;
    fp_map *measured; /* by recipe */
} fp_extents;

/* Exact if it reaches `limit`, and otherwise perhaps too wide. Data that is absent counts as zeros,
 * so that a graph can be planned without its weights. */
fp_extent fp_extent_within(fp_extents *known, const fp_expr *x, double limit);

static inline double fp_extent_size(fp_extent extent)
{
    return fmax(-extent.lowest, extent.highest);
}

#endif
