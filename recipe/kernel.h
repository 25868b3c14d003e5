/* What a back end implements: loops over strided blocks of its own memory. Also read by nvcc. */
#ifndef FP_RECIPE_KERNEL_H
#define FP_RECIPE_KERNEL_H

#include "ir/dtype.h"

typedef enum {
#define FP_ANY_MAP(name, ...) FP_##name,
#define FP_FLOAT_MAP(name, ...) FP_##name,
#define FP_INT_MAP(name, ...) FP_##name,
#include "recipe/maps.def"
    FP_MAP_COUNT
} fp_map_kind;

/* How a cast to an 8-bit float treats what it cannot hold. Other casts round to nearest even. */
typedef enum {
    FP_OVERFLOW = 0,   /* to infinity, or to NaN where the type has none */
    FP_SATURATE = 1,   /* to the largest finite value */
    FP_ROUND_UP = 2,   /* float8e8m0 only; may be joined with FP_SATURATE */
    FP_ROUND_DOWN = 4, /* likewise */
} fp_rounding;

#endif
