/* Chooses the tile and block shapes for one recipe, by trying them in dry runs. */
#ifndef FP_PLANNER_FOLD_TILING_H
#define FP_PLANNER_FOLD_TILING_H

#include "recipe/tile.h"

/* A tiling, and what one lane would spend on the whole recipe with it. */
typedef struct {
    fp_tiling tiling;
    int64_t bytes; /* of a lane's memory; above the limit if nothing fits, and then the least */
    int64_t blas_bytes;
    double seconds;
} fp_tiling_choice;

/* `e` says which back end it is for. The recipe has no cuts, and at least one element. The lane
 * serves about `sharers` recipes. */
fp_tiling_choice fp_choose_tiling(fp_evaluator *e, const fp_expr *recipe, int64_t limit_bytes,
                                  size_t sharers);

/* What the recipe would cost if memory were no object, and so nothing were read or computed twice.
 */
double fp_untiled_seconds(fp_evaluator *e, const fp_expr *recipe);

#endif
