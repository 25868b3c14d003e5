/* Sizes that depend on data, and that the user has given: see `given` in fp_value.
 *
 * Such a size is an expression in an opaque symbol. Solving for the symbol sizes everything else
 * that follows from the same data, whether it comes before or after. */
#ifndef FP_PLANNER_RUN_GIVEN_H
#define FP_PLANNER_RUN_GIVEN_H

#include "ops/infer.h"

/* Appends the values that have a given shape, in running order. */
void fp_given_values(fp_arena *arena, const fp_model *model, fp_values *values);

/* Adds to `bindings` the symbols that the given shapes of these values decide. */
void fp_solve_given(fp_arena *arena, const fp_values *values, fp_bindings *bindings);

/* Infers a model whose inputs have numbers for dimensions, with numbers for its given sizes too.
 * Operators such as Resize by a fraction can size their results in no other way. */
FP_MUST_USE fp_status fp_infer_given(fp_inference *inference, fp_bindings *bindings, fp_error *err);

#endif
