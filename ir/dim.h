/* Dimensions, and the integers that shape arithmetic makes of them, as expressions over symbols.
 *
 * An expression is a polynomial over atoms: symbols, floor divisions, minima, maxima and
 * broadcasts. Polynomials are canonical and interned, so fp_dim_same is a comparison of two words.
 * Every simplification holds for all values of the symbols, zero included. What would overflow or
 * grow too long becomes a fresh opaque symbol, so arithmetic never fails. */
#ifndef FP_IR_DIM_H
#define FP_IR_DIM_H

#include <stdbool.h>

#include "base/arena.h"

/* No dimension is taken to be larger. */
#define FP_DIM_LIMIT (INT64_C(1) << 48)

/* The symbols and expressions of a model, shared by its clones. */
typedef struct fp_dims fp_dims;

/* n + poly; a plain number when `poly` is NULL. */
typedef struct {
    int64_t n;
    const struct fp_poly *poly;
} fp_dim;

/* Both ends inclusive; INT64_MIN and INT64_MAX stand for no bound. */
typedef struct {
    int64_t low, high;
} fp_range;

typedef struct {
    const char *name;
    const char *why; /* NULL for a dimension of the inputs; else why its value is not known */
    fp_range range;
    int64_t example; /* the value to plan with when unbound; FP_NO_SIZE if the file has none */
    /* Opaque symbols only. Both serve planning, never simplification. */
    const fp_dim *at_most;  /* a sound upper bound, or NULL */
    const fp_dim *recorded; /* what the file claims, or NULL */
    const char *written_as; /* the file's own word for it, or NULL */
    const char *label; /* what messages call it, in place of a name that says nothing; or NULL */
} fp_symbol;

fp_dims *fp_dims_new(fp_arena *arena);

static inline fp_dim fp_dim_of(int64_t n)
{
    return (fp_dim){.n = n};
}

static inline bool fp_dim_is_static(fp_dim a)
{
    return !a.poly;
}

static inline bool fp_dim_is(fp_dim a, int64_t n)
{
    return !a.poly && a.n == n;
}

/* True only if equal for all values of the symbols; false means "not known to be". */
static inline bool fp_dim_same(fp_dim a, fp_dim b)
{
    return a.poly == b.poly && a.n == b.n;
}

/* The symbol of that name, made from `symbol` on first use. Strings are copied. */
fp_dim fp_dim_symbol(fp_dims *dims, fp_symbol symbol);
/* The same, for a dimension of the inputs that may be any size. */
fp_dim fp_dim_named(fp_dims *dims, const char *name);
/* Fresh opaque symbols: a size; a size with a bound; an integer of either sign. */
fp_dim fp_dim_unknown(fp_dims *dims, const char *why);
fp_dim fp_dim_at_most(fp_dims *dims, const char *why, fp_dim bound);
fp_dim fp_dim_any_integer(fp_dims *dims, const char *why);
/* A fresh opaque size, which the file claims to be `claim`. */
fp_dim fp_dim_recorded(fp_dims *dims, const char *why, fp_dim claim);
/* The same, for one that the file has a word for. `claim` may be NULL. */
fp_dim fp_dim_written(fp_dims *dims, const char *why, const char *word, const fp_dim *claim);
/* The symbol that `a` consists of, or NULL if it is anything else. */
const fp_symbol *fp_dim_as_symbol(fp_dim a);
/* The first symbol in `a`, at any depth; NULL if it is static. */
const fp_symbol *fp_dim_first_symbol(fp_dim a);
/* The dimension of the inputs that has this name, or NULL. */
const fp_symbol *fp_dims_find(const fp_dims *dims, const char *name);
/* Sets the label of that dimension, which must exist. */
void fp_dims_label(fp_dims *dims, const char *name, const char *label);

fp_dim fp_dim_add(fp_dims *dims, fp_dim a, fp_dim b);
fp_dim fp_dim_sub(fp_dims *dims, fp_dim a, fp_dim b);
fp_dim fp_dim_mul(fp_dims *dims, fp_dim a, fp_dim b);
/* Divisions assume that b is not 0, as a model that runs must; `mod` takes b's sign. */
fp_dim fp_dim_floor_div(fp_dims *dims, fp_dim a, fp_dim b);
fp_dim fp_dim_ceil_div(fp_dims *dims, fp_dim a, fp_dim b);
fp_dim fp_dim_mod(fp_dims *dims, fp_dim a, fp_dim b);
fp_dim fp_dim_min(fp_dims *dims, fp_dim a, fp_dim b);
fp_dim fp_dim_max(fp_dims *dims, fp_dim a, fp_dim b);
/* b if a is 1, else a; assumes that the two do broadcast. */
fp_dim fp_dim_broadcast(fp_dims *dims, fp_dim a, fp_dim b);
fp_dim fp_dim_product(fp_dims *dims, const fp_dim *factors, int count);

/* Truth as 0 or 1, and a choice by it. */
fp_dim fp_dim_less(fp_dims *dims, fp_dim a, fp_dim b);
fp_dim fp_dim_equal(fp_dims *dims, fp_dim a, fp_dim b);
fp_dim fp_dim_select(fp_dims *dims, fp_dim truth, fp_dim then, fp_dim otherwise);

/* The values that `a` can take. */
fp_range fp_dim_range(fp_dim a);
/* "2*batch*seq + 1". */
const char *fp_dim_text(fp_arena *arena, fp_dim a);
/* The same for messages, with labels in place of names. */
const char *fp_dim_labelled(fp_arena *arena, fp_dim a);
/* The reverse of fp_dim_text. False for any other text, or if it names a symbol that does not exist
 * yet. */
bool fp_dim_parse(fp_dims *dims, const char *text, fp_dim *a);

/* Values for symbols. They live outside the graph, so that one graph serves many what-ifs. */
typedef struct {
    const char *name;
    int64_t value;
} fp_binding;

/* An FP_LIST, empty when zeroed, in which the last of a name counts. fp_bindings_set keeps an index
 * of it, since a model may have thousands of dimensions. */
typedef struct {
    fp_binding *items;
    size_t count, room;
    struct fp_map *index;
    size_t indexed; /* items from the first */
} fp_bindings;

/* NULL if the name has no value, or `bindings` is NULL. */
fp_binding *fp_bindings_find(const fp_bindings *bindings, const char *name);
/* Adds a value or changes it. The name is borrowed. */
void fp_bindings_set(fp_arena *arena, fp_bindings *bindings, const char *name, int64_t value);
/* A copy of `bindings`, with `changes` made. */
fp_bindings *fp_bindings_with(fp_arena *arena, const fp_bindings *bindings,
                              const fp_bindings *changes);
fp_bindings *fp_bindings_copy(fp_arena *arena, const fp_bindings *bindings);

/* A model may name a dimension by a formula, such as "batch*seq". This is the value of such a text;
 * negative unless it is a formula in bound names other than `without`. */
int64_t fp_dim_formula(fp_arena *arena, const char *text, const fp_bindings *bindings,
                       const char *without);

/* `a` with the bound symbols replaced. */
fp_dim fp_dim_substitute(fp_dims *dims, fp_dim a, const fp_bindings *bindings);
/* What `a` comes to if none of these sizes is 0. */
fp_dim fp_dim_if_positive(fp_dims *dims, fp_dim a, const fp_dim *sizes, int count);

/* Returns the only symbol of `a`, or NULL. If `a` rises with it, as 2*s + 1 does, `value` is the
 * least at which `a` reaches `size`. The caller checks that it does. */
const fp_symbol *fp_dim_solve(fp_dims *dims, fp_dim a, int64_t size, int64_t *value);

/* How far a figure can be trusted, best first. */
typedef enum { FP_EXACT, FP_RECORDED, FP_UPPER_BOUND, FP_UNKNOWN } fp_certainty;

typedef struct {
    int64_t value; /* FP_NO_SIZE when unknown; INT64_MAX when it overflows */
    fp_certainty certainty;
    const char *why; /* unless exact */
} fp_figure;

/* The largest value that `a` can take under the bindings. */
fp_figure fp_dim_evaluate(fp_dim a, const fp_bindings *bindings);

/* Its value where each symbol has its example, or else the least size that PyTorch lets vary. */
int64_t fp_dim_example(fp_dim a);

/* The symbols that stand for dimensions of the inputs, in order of first use. */
typedef FP_LIST(const fp_symbol *) fp_symbols;
const fp_symbols *fp_dims_inputs(const fp_dims *dims);
/* Those that `a` mentions, with repeats. */
fp_symbols fp_dim_symbols(fp_arena *arena, fp_dim a);

/* As SymPy's srepr has it, with PyTorch's functions: "Add(Mul(Integer(2), ...), Integer(1))". */
const char *fp_dim_srepr(fp_arena *arena, fp_dim a, const char *(*spell)(const fp_symbol *, void *),
                         void *context);

#endif
