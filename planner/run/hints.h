/* What a user declares about operators that foldplan does not know.
 *
 * Sizes are formulas in the node's input dimensions and integer attributes, such as
 * "24 * in0[0] * ceil_div(width, 16)". */
#ifndef FP_PLANNER_RUN_HINTS_H
#define FP_PLANNER_RUN_HINTS_H

#include "ir/graph.h"
#include "ir/settings.h"

typedef struct {
    fp_dtype dtype; /* FP_NO_DTYPE for that of the file, or else of input 0 */
    fp_texts shape;
} fp_hint_output;

typedef struct {
    const char *op; /* "Rasterize", or with its domain "splat::Rasterize" */
    FP_LIST(fp_hint_output) outputs;
    const char *workspace_bytes, *retained_bytes; /* or NULL */
} fp_hint;

typedef struct {
    const char *path;
    FP_LIST(fp_hint) operators;
} fp_hints;

/* NULL if there is none, or `hints` is NULL. */
const fp_hint *fp_hints_find(const fp_hints *hints, const fp_node *node);

/* An inferred clone of the model, in which hinted nodes' outputs have the declared types, or are
 * given them where the model's own depend on data. `bindings` has the dimensions of the inputs. */
FP_MUST_USE fp_status fp_hints_apply(fp_arena *arena, const fp_hints *hints, const fp_model *model,
                                     const fp_bindings *bindings, const fp_model **hinted,
                                     fp_error *err);

#endif
