/* The formulas of hints: whole numbers, + - * / and brackets, min, max, ceil_div, `in0[1]` for a
 * dimension of an input, `numel(in0)`, and the names of the node's integer attributes. */
#ifndef FP_PLANNER_RUN_FORMULA_H
#define FP_PLANNER_RUN_FORMULA_H

#include "planner/plan/graph.h"

/* Checks the syntax alone. */
FP_MUST_USE fp_status fp_formula_check(const char *text, fp_error *err);

/* Its value at an inferred node, as an expression in the model's symbols. */
FP_MUST_USE fp_status fp_formula_dim(const char *text, const fp_node *node, fp_dim *dim,
                                     fp_error *err);

/* Its value at a sized node: FP_NO_SIZE if a dimension is unknown, INT64_MAX if it overflows. */
FP_MUST_USE fp_status fp_formula_bytes(const char *text, const fp_sized *sized, const fp_node *node,
                                       int64_t *size_bytes, fp_error *err);

#endif
