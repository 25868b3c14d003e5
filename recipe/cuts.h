/* Cutting recipes: computing a part first, and reading it back as a leaf. */
#ifndef FP_RECIPE_CUTS_H
#define FP_RECIPE_CUTS_H

#include "base/map.h"
#include "recipe/build.h"

/* `x` with the stand-ins in place of the expressions that they are stored under. */
fp_ex fp_cuts_substitute(fp_builder *b, fp_ex x, const fp_map *stand_ins);

/* Computes or schedules a recipe that has no cuts, and gives the leaf that will hold it. */
typedef fp_status fp_settle(void *context, fp_ex x, fp_ex *leaf, fp_error *err);

/* Sets `uncut` to `x` with a leaf for each cut. Cuts that have no stand-in yet are settled first,
 * deepest first; chains of any length take no stack. */
FP_MUST_USE fp_status fp_cuts_resolve(fp_builder *b, fp_ex x, fp_map *stand_ins, fp_settle *settle,
                                      void *context, fp_ex *uncut, fp_error *err);

#endif
