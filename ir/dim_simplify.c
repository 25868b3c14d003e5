/* Division, minima, maxima and broadcasts: simplified where that is sound, else made atoms. */
#include "ir/poly.h"

static int64_t gcd(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t rest = b == -1 ? 0 : a % b;
        a = b;
        b = rest;
    }
    return a == INT64_MIN ? 1 : a < 0 ? -a : a;
}

/* The largest number that divides `start` and the coefficient of every term. */
static int64_t common_factor(const fp_poly *poly, int64_t start)
{
    for (int i = 0; i < poly->count; i++)
        start = gcd(start, poly->terms[i].coefficient);
    return start;
}

static fp_dim scaled(fp_dims *dims, fp_dim a, int64_t factor)
{
    return fp_dim_mul(dims, a, fp_dim_of(factor));
}

/* The q in a = k * q + r, where r keeps the terms that k > 0 does not divide and 0 <= r.n < k. */
static fp_dim whole_part(fp_dims *dims, fp_dim a, int64_t k)
{
    fp_dim whole = fp_dim_of(fp_floor_div(a.n, k));
    for (int i = 0; a.poly && i < a.poly->count; i++) {
        fp_term term = a.poly->terms[i];
        if (term.coefficient % k == 0) {
            term.coefficient /= k;
            whole = fp_dim_add(dims, whole, fp_dim_from_term(dims, &term));
        }
    }
    return whole;
}

/* floor(rest / k), where k divides no term of `rest`. */
static fp_dim divide_rest(fp_dims *dims, fp_dim rest, int64_t k)
{
    fp_range range = fp_dim_range(rest);
    if (!rest.poly || (range.low >= 0 && range.high < k))
        return fp_dim_of(0);
    int64_t factor = common_factor(rest.poly, k);
    if (factor > 1)
        return fp_dim_floor_div(dims, whole_part(dims, rest, factor), fp_dim_of(k / factor));
    /* floor((floor(x / m) + n) / k) = floor((x + n * m) / (m * k)): a chain of strides. */
    const fp_atom *inner = fp_dim_as_atom((fp_dim){0, rest.poly});
    if (inner && inner->kind == FP_ATOM_FLOOR_DIV && fp_dim_is_static(inner->b) &&
        fp_mul_sat(inner->b.n, k) < FP_DIM_LIMIT)
        return fp_dim_floor_div(dims, fp_dim_add(dims, inner->a, fp_dim_of(rest.n * inner->b.n)),
                                fp_dim_of(inner->b.n * k));
    return fp_dim_atom(dims, FP_ATOM_FLOOR_DIV, rest, fp_dim_of(k));
}

fp_dim fp_dim_floor_div(fp_dims *dims, fp_dim a, fp_dim b)
{
    if (b.poly) {
        int64_t factor = common_factor(b.poly, b.n);
        fp_dim quotient;
        if (fp_dim_divide_exactly(dims, a, whole_part(dims, b, factor), &quotient))
            return fp_dim_floor_div(dims, quotient, fp_dim_of(factor));
        return fp_dim_atom(dims, FP_ATOM_FLOOR_DIV, a, b);
    }
    if (b.n == 0 || b.n == INT64_MIN)
        return fp_dim_any_integer(dims, "it comes from a division with no result");
    if (b.n < 0)
        return fp_dim_floor_div(dims, scaled(dims, a, -1), fp_dim_of(-b.n));
    fp_dim whole = whole_part(dims, a, b.n);
    if (!a.poly)
        return whole;
    fp_dim rest = fp_dim_sub(dims, a, scaled(dims, whole, b.n));
    return fp_dim_add(dims, whole, divide_rest(dims, rest, b.n));
}

fp_dim fp_dim_ceil_div(fp_dims *dims, fp_dim a, fp_dim b)
{
    if (fp_dim_is_static(b) && b.n > 0 && b.n < FP_DIM_LIMIT && a.n < FP_DIM_LIMIT)
        return fp_dim_floor_div(dims, fp_dim_add(dims, a, fp_dim_of(b.n - 1)), b);
    return scaled(dims, fp_dim_floor_div(dims, scaled(dims, a, -1), b), -1);
}

fp_dim fp_dim_mod(fp_dims *dims, fp_dim a, fp_dim b)
{
    return fp_dim_sub(dims, a, fp_dim_mul(dims, b, fp_dim_floor_div(dims, a, b)));
}

static bool never_negative(fp_dims *dims, fp_dim d, int depth);

/* Tries to show d >= 0 by putting an atom's operands in the place of one term. */
static bool never_negative_by(fp_dims *dims, fp_dim d, const fp_term *term, int depth)
{
    const fp_atom *atom = term->atoms[0];
    if (term->degree != 1 || atom->kind == FP_ATOM_SYMBOL)
        return false;
    int64_t c = term->coefficient;
    fp_dim rest = fp_dim_sub(dims, d, fp_dim_from_term(dims, term));
    if (atom->kind == FP_ATOM_FLOOR_DIV) {
        if (!fp_dim_is_static(atom->b))
            return false;
        /* x - k + 1 <= k * floor(x / k) <= x, and k * d > -k is enough for an integer d. */
        int64_t k = atom->b.n;
        fp_dim worst = fp_dim_sub(dims, atom->a, fp_dim_of(c > 0 ? k - 1 : 0));
        fp_dim bound = fp_dim_add(dims, scaled(dims, rest, k), scaled(dims, worst, c));
        return never_negative(dims, fp_dim_add(dims, bound, fp_dim_of(k - 1)), depth);
    }
    bool with_a = never_negative(dims, fp_dim_add(dims, rest, scaled(dims, atom->a, c)), depth);
    bool either_will_do = atom->kind == (c > 0 ? FP_ATOM_MAX : FP_ATOM_MIN);
    if (with_a == either_will_do)
        return with_a;
    return never_negative(dims, fp_dim_add(dims, rest, scaled(dims, atom->b, c)), depth);
}

static bool never_negative(fp_dims *dims, fp_dim d, int depth)
{
    fp_range range = fp_dim_range(d);
    if (range.low >= 0)
        return true;
    if (!d.poly || range.high < 0 || depth == 0 || d.poly->count > 4)
        return false;
    for (int i = 0; i < d.poly->count; i++)
        if (never_negative_by(dims, d, &d.poly->terms[i], depth - 1))
            return true;
    return false;
}

/* Is a + gap <= b for all values of the symbols? */
static bool always_below(fp_dims *dims, fp_dim a, fp_dim b, int64_t gap)
{
    /* Slice's "to the end" and the like would overflow a difference. */
    const int64_t huge = INT64_MAX / 2;
    fp_range of_a = fp_dim_range(a), of_b = fp_dim_range(b);
    if (of_a.high <= of_b.low && (gap == 0 || of_a.high < of_b.low))
        return true;
    if ((!a.poly && !b.poly) || a.n > huge || a.n < -huge || b.n > huge || b.n < -huge)
        return false;
    return never_negative(dims, fp_dim_sub(dims, fp_dim_sub(dims, b, a), fp_dim_of(gap)), 3);
}

static fp_dim commuting_atom(fp_dims *dims, fp_atom_kind kind, fp_dim a, fp_dim b)
{
    bool in_order = a.poly == b.poly ? a.n < b.n : !b.poly || (a.poly && a.poly->id < b.poly->id);
    return in_order ? fp_dim_atom(dims, kind, a, b) : fp_dim_atom(dims, kind, b, a);
}

fp_dim fp_dim_min(fp_dims *dims, fp_dim a, fp_dim b)
{
    return always_below(dims, a, b, 0)   ? a
           : always_below(dims, b, a, 0) ? b
                                         : commuting_atom(dims, FP_ATOM_MIN, a, b);
}

fp_dim fp_dim_max(fp_dims *dims, fp_dim a, fp_dim b)
{
    return always_below(dims, a, b, 0)   ? b
           : always_below(dims, b, a, 0) ? a
                                         : commuting_atom(dims, FP_ATOM_MAX, a, b);
}

/* Is b sure to be 1 whenever a is? Then a is the broadcast of the two. */
static bool one_follows(fp_dims *dims, fp_dim a, fp_dim b)
{
    fp_range range = fp_dim_range(a);
    if (fp_dim_same(a, b) || fp_dim_is(b, 1) || range.low > 1 || range.high < 1)
        return true;
    const fp_atom *atom = fp_dim_as_atom(a);
    if (atom && atom->kind == FP_ATOM_BROADCAST)
        return one_follows(dims, atom->a, b) || one_follows(dims, atom->b, b);
    const fp_symbol *symbol = fp_dim_as_symbol(a);
    if (!symbol || symbol->why)
        return false;
    fp_bindings one = {&(fp_binding){symbol->name, 1}, 1};
    return fp_dim_is(fp_dim_substitute(dims, b, &one), 1);
}

fp_dim fp_dim_broadcast(fp_dims *dims, fp_dim a, fp_dim b)
{
    if (!b.poly)
        return b.n == 1 ? a : b;
    if (fp_dim_is(a, 1))
        return b;
    if (fp_dim_as_symbol(b) && a.poly && one_follows(dims, b, a))
        return b;
    return one_follows(dims, a, b)   ? a
           : one_follows(dims, b, a) ? b
                                     : commuting_atom(dims, FP_ATOM_BROADCAST, a, b);
}

fp_dim fp_dim_less(fp_dims *dims, fp_dim a, fp_dim b)
{
    if (always_below(dims, a, b, 1))
        return fp_dim_of(1);
    if (always_below(dims, b, a, 0))
        return fp_dim_of(0);
    return fp_dim_min(dims, fp_dim_max(dims, fp_dim_sub(dims, b, a), fp_dim_of(0)), fp_dim_of(1));
}

fp_dim fp_dim_equal(fp_dims *dims, fp_dim a, fp_dim b)
{
    if (fp_dim_same(a, b))
        return fp_dim_of(1);
    fp_dim below = fp_dim_less(dims, a, b), above = fp_dim_less(dims, b, a);
    return fp_dim_sub(dims, fp_dim_of(1), fp_dim_max(dims, below, above));
}

fp_dim fp_dim_select(fp_dims *dims, fp_dim truth, fp_dim then, fp_dim otherwise)
{
    if (fp_dim_is_static(truth))
        return truth.n ? then : otherwise;
    return fp_dim_add(dims, otherwise, fp_dim_mul(dims, truth, fp_dim_sub(dims, then, otherwise)));
}
