/* The inside of fp_dim, for the dim*.c files alone. */
#ifndef FP_IR_POLY_H
#define FP_IR_POLY_H

#include "base/map.h"
#include "base/size.h"
#include "ir/dim.h"

/* Beyond these an expression becomes opaque. The weight counts atoms, nested ones included, and so
 * bounds every recursion over an expression. */
enum { FP_MAX_DEGREE = 8, FP_MAX_TERMS = 24, FP_MAX_WEIGHT = 256 };

typedef enum {
    FP_ATOM_SYMBOL,
    FP_ATOM_FLOOR_DIV,
    FP_ATOM_MIN,
    FP_ATOM_MAX,
    FP_ATOM_BROADCAST
} fp_atom_kind;

typedef struct {
    fp_atom_kind kind;
    int id, weight;
    fp_range range;
    fp_dim a, b;
    fp_symbol symbol;
} fp_atom;

typedef struct {
    int64_t coefficient;
    int64_t degree;
    const fp_atom *atoms[FP_MAX_DEGREE]; /* by id, repeated for powers; then NULL */
} fp_term;

/* Terms with a degree of at least 1, the highest first. */
typedef struct fp_poly {
    int id, count, weight;
    fp_range range;
    const fp_term *terms;
} fp_poly;

struct fp_dims {
    fp_arena *arena;
    fp_map *polys, *atoms, *symbols;
    fp_symbols inputs;
    int ids;
};

/* The atom of that kind, with no attempt to simplify it. */
fp_dim fp_dim_atom(fp_dims *dims, fp_atom_kind kind, fp_dim a, fp_dim b);
/* The atom that `a` consists of, or NULL. */
const fp_atom *fp_dim_as_atom(fp_dim a);
fp_dim fp_dim_from_term(fp_dims *dims, const fp_term *term);
/* Sets `quotient` if `b`, which is not static, divides `a` as a polynomial. */
bool fp_dim_divide_exactly(fp_dims *dims, fp_dim a, fp_dim b, fp_dim *quotient);

/* Interval arithmetic (dim_range.c). `atom_range` gives each atom's. */
fp_range fp_range_of_terms(const fp_term *terms, int count,
                           fp_range (*atom_range)(const fp_atom *, void *), void *context);
fp_range fp_range_of_atom(fp_atom_kind kind, fp_range a, fp_range b);

/* For b other than 0 and -1. */
static inline int64_t fp_floor_div(int64_t a, int64_t b)
{
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

#endif
