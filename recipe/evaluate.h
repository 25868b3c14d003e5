/* Computing a small recipe at once, whole and on this thread. Large ones go through exec/. */
#ifndef FP_RECIPE_EVALUATE_H
#define FP_RECIPE_EVALUATE_H

#include "base/map.h"
#include "recipe/expr.h"

/* The values of cuts, kept from one evaluation to the next. Whoever asks about each link of a long
 * chain in turn then computes the chain once. */
typedef struct {
    fp_arena *arena;
    fp_map *leaves; /* by the expression below the cut */
    int64_t bytes;
} fp_cut_values;

/* Sets `leaf` to an equal leaf in `arena`; fp_expr_memory gives its elements. Fails with
 * FP_OVER_BUDGET if that would take more than `limit_bytes` of working memory, and with FP_FAULT if
 * an element has no defined value. `kept` may be NULL. */
FP_MUST_USE fp_status fp_expr_evaluate(fp_arena *arena, const fp_expr *expr, int64_t limit_bytes,
                                       fp_cut_values *kept, const fp_expr **leaf, fp_error *err);

/* Element `index` of a leaf in memory, converted. */
int64_t fp_leaf_integer(const fp_expr *leaf, int64_t index);
double fp_leaf_real(const fp_expr *leaf, int64_t index);

/* The elements of a short integer or bool recipe that may have symbolic leaves. Those that cannot
 * be followed become opaque symbols. */
void fp_expr_elements(fp_dims *dims, const fp_expr *expr, fp_dim *elements);

#endif
