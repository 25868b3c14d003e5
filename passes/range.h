/* Whether a weight that a rewrite would make fits its dtype. */
#ifndef FP_PASSES_RANGE_H
#define FP_PASSES_RANGE_H

#include "base/arena.h"
#include "recipe/expr.h"

/* True if every element is finite and, where the recipe ends by multiplying or dividing a matrix or
 * more by its second operand, nothing that matters underflows. False too if that cannot be told.
 * Where a bound does not settle it, the weight is read a MiB at a time. */
bool fp_weight_is_in_range(fp_arena *scratch, const fp_expr *weight);

#endif
