/* Recipes that are host functions, for work that follows a line from end to end or goes where
 * indices lead. They keep to recipe/build.h's conventions, and need no long axis in memory unless
 * they say so. */
#ifndef FP_RECIPE_CALLS_CALLS_H
#define FP_RECIPE_CALLS_CALLS_H

#include "recipe/build.h"

/* How a scatter or a scan joins the next element to what it has. */
typedef enum {
    FP_JOIN_REPLACE,
    FP_JOIN_ADD,
    FP_JOIN_MUL,
    FP_JOIN_MIN,
    FP_JOIN_MAX,
    FP_JOIN_LOG_ADD_EXP, /* floats only */
} fp_join;

/* Running results along `axis`, each including its own element. They are taken strictly in order,
 * and those of narrow floats in f32. */
fp_ex fp_ex_scan(fp_builder *b, fp_ex x, int axis, fp_join join);

/* The int64 `indices` from 0 up, with a fault where one is out of range. */
fp_ex fp_ex_from_the_start(fp_builder *b, fp_ex indices, int64_t extent);

/* The reverse of take_along: `x` with each update joined, in order, to the element that `indices`
 * names along `axis`. `updates` has the shape of `indices`, whose other axes are those of `x`. */
fp_ex fp_ex_put_along(fp_builder *b, fp_ex x, fp_ex indices, fp_ex updates, int axis, fp_join join);

typedef struct {
    fp_ex values, places; /* the places are int64 */
} fp_sorted;

/* The first `count` elements in sorted order along `axis`. Ties keep their order, and NaN is the
 * largest number. */
fp_sorted fp_ex_sort(fp_builder *b, fp_ex x, int axis, int64_t count, bool descending);

/* The slices of `rows` along its first axis, in the order that sorts `keys`, which has one each. */
fp_ex fp_ex_sort_by(fp_builder *b, fp_ex keys, fp_ex rows);

/* An int64 scalar. This one does need all of `x` at once. */
fp_ex fp_ex_count_nonzero(fp_builder *b, fp_ex x);
/* int64 [rank, count]: the coordinates of the first `count` elements of `x` that are not zero. It
 * is a fault if there are fewer. */
fp_ex fp_ex_nonzero(fp_builder *b, fp_ex x, int64_t count);
/* The first `count` slices of `x` along an axis that a list of truths selects. */
fp_ex fp_ex_compress(fp_builder *b, fp_ex x, fp_ex mask, int axis, int64_t count);

/* A gather's elements in the same order, by a function that reads only the rows that it needs.
 * Operand 1 of that call is their table. */
fp_ex fp_ex_fetch(fp_builder *b, fp_ex gather);

/* Each part of a scatter along a long axis goes through all of its indices. This gives the same
 * result from updates that are sorted first, so that a part reads only its own. NULL if the call is
 * not such a scatter. */
fp_ex fp_ex_sorted_scatter(fp_builder *b, fp_ex call);

#endif
