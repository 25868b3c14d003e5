/* Interval arithmetic on expressions: for simplifying them, and for sizes under bindings. */
#include "ir/poly.h"

static bool is_infinite(int64_t n)
{
    return n == INT64_MIN || n == INT64_MAX;
}

static fp_range range_add(fp_range a, fp_range b)
{
    return (fp_range){
        a.low == INT64_MIN || b.low == INT64_MIN ? INT64_MIN : fp_add_sat(a.low, b.low),
        a.high == INT64_MAX || b.high == INT64_MAX ? INT64_MAX : fp_add_sat(a.high, b.high)};
}

static int64_t end_mul(int64_t a, int64_t b)
{
    if (a != 0 && b != 0 && (is_infinite(a) || is_infinite(b)))
        return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
    return fp_mul_sat(a, b);
}

/* For b > 0. */
static int64_t end_div(int64_t a, int64_t b)
{
    return is_infinite(a) ? a : fp_floor_div(a, b);
}

/* The range of a function that takes its extremes at the corners. */
static fp_range corners(int64_t (*f)(int64_t, int64_t), fp_range a, fp_range b)
{
    int64_t p = f(a.low, b.low), q = f(a.low, b.high), r = f(a.high, b.low), s = f(a.high, b.high);
    return (fp_range){fp_min(fp_min(p, q), fp_min(r, s)), fp_max(fp_max(p, q), fp_max(r, s))};
}

fp_range fp_range_of_atom(fp_atom_kind kind, fp_range a, fp_range b)
{
    if (kind == FP_ATOM_MIN || kind == FP_ATOM_MAX)
        return corners(kind == FP_ATOM_MIN ? fp_min : fp_max, a, b);
    if (kind == FP_ATOM_BROADCAST) {
        if (a.low > 1 || a.high < 1)
            return a;
        if (a.low == a.high)
            return b;
        return (fp_range){fp_max(fp_min(a.low, b.low), 0), fp_max(a.high, b.high)};
    }
    if (b.high < 0) {
        a = corners(end_mul, a, (fp_range){-1, -1});
        b = corners(end_mul, b, (fp_range){-1, -1});
    }
    if (b.low < 0 || b.high == 0)
        return (fp_range){INT64_MIN, INT64_MAX};
    return corners(end_div, a, (fp_range){fp_max(b.low, 1), b.high});
}

fp_range fp_range_of_terms(const fp_term *terms, int count,
                           fp_range (*atom_range)(const fp_atom *, void *), void *context)
{
    fp_range total = {0, 0};
    for (const fp_term *term = terms; term < terms + count; term++) {
        fp_range product = {term->coefficient, term->coefficient};
        for (int i = 0; i < term->degree; i++)
            product = corners(end_mul, product, atom_range(term->atoms[i], context));
        total = range_add(total, product);
    }
    return total;
}

fp_range fp_dim_range(fp_dim a)
{
    fp_range constant = {a.n, a.n};
    return a.poly ? range_add(constant, a.poly->range) : constant;
}

typedef struct {
    const fp_bindings *bindings;
    fp_figure figure; /* the least certain thing met */
} evaluation;

static fp_range evaluate(fp_dim a, evaluation *e);

static void doubt(evaluation *e, fp_certainty certainty, const fp_symbol *symbol)
{
    if (certainty > e->figure.certainty) {
        e->figure.certainty = certainty;
        e->figure.why = symbol->why ? symbol->why : "a dimension of the inputs has no value";
    }
}

static fp_range evaluate_symbol(const fp_symbol *symbol, evaluation *e)
{
    const fp_binding *binding = fp_bindings_find(e->bindings, symbol->name);
    if (binding)
        return (fp_range){binding->value, binding->value};
    if (symbol->recorded) {
        doubt(e, FP_RECORDED, symbol);
        return evaluate(*symbol->recorded, e);
    }
    fp_range range = symbol->range;
    if (range.high >= FP_DIM_LIMIT)
        range.high = INT64_MAX;
    doubt(e, symbol->at_most || range.high < INT64_MAX ? FP_UPPER_BOUND : FP_UNKNOWN, symbol);
    if (symbol->at_most)
        range.high = fp_max(range.low, fp_min(range.high, evaluate(*symbol->at_most, e).high));
    return range;
}

static fp_range evaluate_atom(const fp_atom *atom, void *context)
{
    if (atom->kind == FP_ATOM_SYMBOL)
        return evaluate_symbol(&atom->symbol, context);
    fp_range a = evaluate(atom->a, context);
    return fp_range_of_atom(atom->kind, a, evaluate(atom->b, context));
}

static fp_range evaluate(fp_dim a, evaluation *e)
{
    fp_range constant = {a.n, a.n};
    if (!a.poly)
        return constant;
    return range_add(constant, fp_range_of_terms(a.poly->terms, a.poly->count, evaluate_atom, e));
}

fp_figure fp_dim_evaluate(fp_dim a, const fp_bindings *bindings)
{
    if (fp_dim_is_static(a))
        return (fp_figure){a.n};
    evaluation e = {bindings};
    fp_range range = evaluate(a, &e);
    if (range.high == INT64_MAX && range.low < INT64_MAX && e.figure.certainty != FP_UPPER_BOUND)
        return (fp_figure){FP_NO_SIZE, FP_UNKNOWN,
                           e.figure.why ? e.figure.why : "it comes from a division by zero"};
    e.figure.value = range.high;
    if (e.figure.certainty == FP_UNKNOWN) /* but bounded after all, as by a minimum */
        e.figure.certainty = FP_UPPER_BOUND;
    return e.figure;
}

static fp_range example_of_atom(const fp_atom *atom, void *context)
{
    (void)context;
    if (atom->kind == FP_ATOM_SYMBOL) {
        int64_t example =
            atom->symbol.example >= 0 ? atom->symbol.example : fp_max(atom->symbol.range.low, 2);
        return (fp_range){example, example};
    }
    int64_t a = fp_dim_example(atom->a), b = fp_dim_example(atom->b);
    return fp_range_of_atom(atom->kind, (fp_range){a, a}, (fp_range){b, b});
}

int64_t fp_dim_example(fp_dim a)
{
    return a.poly ? fp_add_sat(
                        a.n,
                        fp_range_of_terms(a.poly->terms, a.poly->count, example_of_atom, NULL).high)
                  : a.n;
}

/* What is known of the symbols. */
typedef struct {
    const fp_bindings *bindings;
    const fp_dim *positive;
    int positive_count;
} premises;

static fp_dim simplified(fp_dims *dims, fp_dim a, const premises *given);

/* Is it min(size, 1), for a size that is positive? */
static bool comes_to_one(const fp_atom *atom, const premises *given)
{
    for (int i = 0; atom->kind == FP_ATOM_MIN && i < given->positive_count; i++)
        if ((fp_dim_is(atom->a, 1) && fp_dim_same(atom->b, given->positive[i])) ||
            (fp_dim_is(atom->b, 1) && fp_dim_same(atom->a, given->positive[i])))
            return true;
    return false;
}

static fp_dim substitute_atom(fp_dims *dims, const fp_atom *atom, const premises *given)
{
    static fp_dim (*const remake[])(fp_dims *, fp_dim, fp_dim) = {
        [FP_ATOM_FLOOR_DIV] = fp_dim_floor_div,
        [FP_ATOM_MIN] = fp_dim_min,
        [FP_ATOM_MAX] = fp_dim_max,
        [FP_ATOM_BROADCAST] = fp_dim_broadcast,
    };
    if (comes_to_one(atom, given))
        return fp_dim_of(1);
    if (atom->kind != FP_ATOM_SYMBOL) {
        fp_dim a = simplified(dims, atom->a, given), b = simplified(dims, atom->b, given);
        if (!fp_dim_same(a, atom->a) || !fp_dim_same(b, atom->b))
            return remake[atom->kind](dims, a, b);
    } else {
        const fp_binding *binding = fp_bindings_find(given->bindings, atom->symbol.name);
        if (binding)
            return fp_dim_of(binding->value);
    }
    return fp_dim_from_term(dims, &(fp_term){1, 1, {atom}});
}

static fp_dim simplified(fp_dims *dims, fp_dim a, const premises *given)
{
    fp_dim total = fp_dim_of(a.n);
    for (int i = 0; a.poly && i < a.poly->count; i++) {
        const fp_term *term = &a.poly->terms[i];
        fp_dim product = fp_dim_of(term->coefficient);
        for (int j = 0; j < term->degree; j++)
            product = fp_dim_mul(dims, product, substitute_atom(dims, term->atoms[j], given));
        total = fp_dim_add(dims, total, product);
    }
    return total;
}

fp_dim fp_dim_substitute(fp_dims *dims, fp_dim a, const fp_bindings *bindings)
{
    return simplified(dims, a, &(premises){bindings});
}

fp_dim fp_dim_if_positive(fp_dims *dims, fp_dim a, const fp_dim *sizes, int count)
{
    return simplified(dims, a, &(premises){NULL, sizes, count});
}
