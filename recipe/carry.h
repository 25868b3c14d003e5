/* Recipes that carry state from tile to tile: a host function of lines, with nothing but casts
 * above it. One lane takes all the tiles along such a line, in order. */
#ifndef FP_RECIPE_CARRY_H
#define FP_RECIPE_CARRY_H

#include "recipe/box.h"
#include "recipe/build.h"

/* `x` in the form that keeps its state, if it is such a recipe; else `x`. The result is only for
 * the root of a task. */
fp_ex fp_carrying(fp_builder *b, fp_ex x);

/* The function whose state the recipe keeps, or NULL. */
const fp_host_function *fp_carrier_of(fp_ex x);

/* The state of the lines through a box of the result. */
fp_box fp_carry_box(const fp_host_function *carrier, const fp_box *box);

#endif
