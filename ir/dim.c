/* Symbols, and canonical polynomials over atoms. */
#include "ir/poly.h"

#include <string.h>

static const char too_long[] = "its expression is too long to follow";

fp_dims *fp_dims_new(fp_arena *arena)
{
    fp_dims *dims = FP_NEW(arena, fp_dims, 1);
    *dims = (fp_dims){arena, fp_map_new(arena), fp_map_new(arena), fp_map_new(arena)};
    return dims;
}

const fp_symbols *fp_dims_inputs(const fp_dims *dims)
{
    return &dims->inputs;
}

/* A polynomial being summed up. */
typedef struct {
    int64_t n;
    int count;
    bool overflowed;
    fp_term terms[2 * FP_MAX_TERMS];
} sum;

/* The graded lexicographic order, which long division needs: negative if `a` comes first. */
static int compare_terms(const fp_term *a, const fp_term *b)
{
    if (a->degree != b->degree)
        return a->degree > b->degree ? -1 : 1;
    for (int i = 0; i < a->degree; i++)
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i]->id < b->atoms[i]->id ? -1 : 1;
    return 0;
}

static void add_term(sum *s, const fp_term *term)
{
    if (term->degree == 0) {
        s->overflowed |= __builtin_add_overflow(s->n, term->coefficient, &s->n);
        return;
    }
    if (term->coefficient == 0)
        return;
    fp_term *at = s->terms, *end = at + s->count;
    while (at < end && compare_terms(at, term) < 0)
        at++;
    if (at < end && compare_terms(at, term) == 0) {
        s->overflowed |=
            __builtin_add_overflow(at->coefficient, term->coefficient, &at->coefficient);
        if (at->coefficient == 0) {
            memmove(at, at + 1, (size_t)(end - at - 1) * sizeof *at);
            s->count--;
        }
    } else if (s->count == (int)FP_COUNT(s->terms)) {
        s->overflowed = true;
    } else {
        memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
        *at = *term;
        s->count++;
    }
}

static void add_term_product(sum *s, const fp_term *a, const fp_term *b)
{
    fp_term product = {.degree = a->degree + b->degree};
    if (product.degree > FP_MAX_DEGREE ||
        __builtin_mul_overflow(a->coefficient, b->coefficient, &product.coefficient)) {
        s->overflowed = true;
        return;
    }
    for (int i = 0, j = 0; i + j < product.degree;) {
        bool from_a = j == b->degree || (i < a->degree && a->atoms[i]->id <= b->atoms[j]->id);
        product.atoms[i + j] = from_a ? a->atoms[i] : b->atoms[j];
        i += from_a;
        j += !from_a;
    }
    add_term(s, &product);
}

/* Adds a * factor. */
static void add_multiple(sum *s, fp_dim a, const fp_term *factor)
{
    add_term_product(s, &(fp_term){a.n}, factor);
    for (int i = 0; a.poly && i < a.poly->count; i++)
        add_term_product(s, &a.poly->terms[i], factor);
}

static void begin(sum *s)
{
    s->n = s->count = 0;
    s->overflowed = false;
}

static fp_range own_range(const fp_atom *atom, void *context)
{
    (void)context;
    return atom->range;
}

static fp_dim intern(fp_dims *dims, const sum *s)
{
    int weight = 0;
    for (int i = 0; i < s->count; i++)
        for (int j = 0; j < s->terms[i].degree; j++)
            weight += s->terms[i].atoms[j]->weight;
    if (s->overflowed || s->count > FP_MAX_TERMS || weight > FP_MAX_WEIGHT)
        return fp_dim_any_integer(dims, too_long);
    if (s->count == 0)
        return fp_dim_of(s->n);
    void **slot = fp_map_slot(dims->polys, s->terms, (size_t)s->count * sizeof *s->terms);
    if (!*slot) {
        fp_poly poly = {dims->ids++, s->count, weight,
                        fp_range_of_terms(s->terms, s->count, own_range, NULL),
                        FP_COPY(dims->arena, s->terms, s->count)};
        *slot = FP_COPY(dims->arena, &poly, 1);
    }
    return (fp_dim){s->n, *slot};
}

fp_dim fp_dim_from_term(fp_dims *dims, const fp_term *term)
{
    sum s;
    begin(&s);
    add_term(&s, term);
    return intern(dims, &s);
}

static fp_dim add_scaled(fp_dims *dims, fp_dim a, fp_dim b, int64_t scale)
{
    sum s;
    begin(&s);
    add_multiple(&s, a, &(fp_term){1});
    add_multiple(&s, b, &(fp_term){scale});
    return intern(dims, &s);
}

fp_dim fp_dim_add(fp_dims *dims, fp_dim a, fp_dim b)
{
    return add_scaled(dims, a, b, 1);
}

fp_dim fp_dim_sub(fp_dims *dims, fp_dim a, fp_dim b)
{
    return add_scaled(dims, a, b, -1);
}

fp_dim fp_dim_mul(fp_dims *dims, fp_dim a, fp_dim b)
{
    sum s;
    begin(&s);
    add_multiple(&s, a, &(fp_term){b.n});
    for (int i = 0; b.poly && i < b.poly->count; i++)
        add_multiple(&s, a, &b.poly->terms[i]);
    return intern(dims, &s);
}

fp_dim fp_dim_product(fp_dims *dims, const fp_dim *factors, int count)
{
    fp_dim product = fp_dim_of(1);
    for (int i = 0; i < count; i++)
        product = fp_dim_mul(dims, product, factors[i]);
    return product;
}

static bool divide_term(const fp_term *a, const fp_term *b, fp_term *quotient)
{
    if (a->coefficient == INT64_MIN || a->coefficient % b->coefficient != 0)
        return false;
    *quotient = (fp_term){a->coefficient / b->coefficient};
    int matched = 0;
    for (int i = 0; i < a->degree; i++) {
        if (matched < b->degree && a->atoms[i] == b->atoms[matched])
            matched++;
        else
            quotient->atoms[quotient->degree++] = a->atoms[i];
    }
    return matched == b->degree;
}

bool fp_dim_divide_exactly(fp_dims *dims, fp_dim a, fp_dim b, fp_dim *quotient)
{
    sum rest, found;
    begin(&rest);
    begin(&found);
    add_multiple(&rest, a, &(fp_term){1});
    while (rest.count > 0) {
        fp_term next;
        if (rest.overflowed || found.overflowed ||
            !divide_term(&rest.terms[0], &b.poly->terms[0], &next))
            return false;
        add_term(&found, &next);
        next.coefficient = -next.coefficient;
        add_multiple(&rest, b, &next);
    }
    if (rest.n != 0 || rest.overflowed)
        return false;
    *quotient = intern(dims, &found);
    return true;
}

static fp_dim dim_of_atom(fp_dims *dims, const fp_atom *atom)
{
    return fp_dim_from_term(dims, &(fp_term){1, 1, {atom}});
}

static int weight_of(const fp_dim *a)
{
    return a && a->poly ? a->poly->weight : 0;
}

fp_dim fp_dim_atom(fp_dims *dims, fp_atom_kind kind, fp_dim a, fp_dim b)
{
    const int64_t key[] = {kind, a.n, a.poly ? a.poly->id : -1, b.n, b.poly ? b.poly->id : -1};
    void **slot = fp_map_slot(dims->atoms, key, sizeof key);
    if (!*slot) {
        fp_atom atom = {kind,
                        dims->ids++,
                        1 + weight_of(&a) + weight_of(&b),
                        fp_range_of_atom(kind, fp_dim_range(a), fp_dim_range(b)),
                        a,
                        b};
        *slot = FP_COPY(dims->arena, &atom, 1);
    }
    return dim_of_atom(dims, *slot);
}

const fp_atom *fp_dim_as_atom(fp_dim a)
{
    if (!a.poly || a.n != 0 || a.poly->count != 1)
        return NULL;
    const fp_term *term = a.poly->terms;
    return term->coefficient == 1 && term->degree == 1 ? term->atoms[0] : NULL;
}

const fp_symbol *fp_dim_as_symbol(fp_dim a)
{
    const fp_atom *atom = fp_dim_as_atom(a);
    return atom && atom->kind == FP_ATOM_SYMBOL ? &atom->symbol : NULL;
}

static fp_atom *symbol_new(fp_dims *dims, fp_symbol symbol)
{
    fp_arena *arena = dims->arena;
    int weight = 1 + weight_of(symbol.at_most) + weight_of(symbol.recorded);
    if (weight > FP_MAX_WEIGHT) {
        symbol.at_most = symbol.recorded = NULL;
        weight = 1;
    }
    symbol.name =
        symbol.name ? fp_strdup(arena, symbol.name) : fp_format(arena, "unk%d", dims->ids);
    symbol.why = symbol.why ? fp_strdup(arena, symbol.why) : NULL;
    symbol.at_most = symbol.at_most ? FP_COPY(arena, symbol.at_most, 1) : NULL;
    symbol.recorded = symbol.recorded ? FP_COPY(arena, symbol.recorded, 1) : NULL;
    fp_atom atom = {FP_ATOM_SYMBOL, dims->ids++, weight, symbol.range, .symbol = symbol};
    return FP_COPY(arena, &atom, 1);
}

fp_dim fp_dim_symbol(fp_dims *dims, fp_symbol symbol)
{
    void **slot = fp_map_slot_text(dims->symbols, symbol.name);
    if (!*slot) {
        fp_atom *atom = symbol_new(dims, symbol);
        *slot = atom;
        if (!symbol.why)
            FP_PUSH(dims->arena, dims->inputs, &atom->symbol);
    }
    return dim_of_atom(dims, *slot);
}

const fp_symbol *fp_dims_find(const fp_dims *dims, const char *name)
{
    const fp_atom *atom = fp_map_get_text(dims->symbols, name);
    return atom && !atom->symbol.why ? &atom->symbol : NULL;
}

void fp_dims_label(fp_dims *dims, const char *name, const char *label)
{
    fp_atom *atom = fp_map_get_text(dims->symbols, name);
    atom->symbol.label = fp_strdup(dims->arena, label);
}

const fp_symbol *fp_dim_first_symbol(fp_dim a)
{
    while (a.poly) {
        const fp_atom *atom = a.poly->terms[0].atoms[0];
        if (atom->kind == FP_ATOM_SYMBOL)
            return &atom->symbol;
        a = atom->a.poly ? atom->a : atom->b;
    }
    return NULL;
}

static void add_symbols(fp_arena *arena, fp_dim a, fp_symbols *symbols)
{
    for (int i = 0; a.poly && i < a.poly->count; i++)
        for (int j = 0; j < a.poly->terms[i].degree; j++) {
            const fp_atom *atom = a.poly->terms[i].atoms[j];
            if (atom->kind == FP_ATOM_SYMBOL) {
                FP_PUSH(arena, *symbols, &atom->symbol);
            } else {
                add_symbols(arena, atom->a, symbols);
                add_symbols(arena, atom->b, symbols);
            }
        }
}

fp_symbols fp_dim_symbols(fp_arena *arena, fp_dim a)
{
    fp_symbols symbols = {0};
    add_symbols(arena, a, &symbols);
    return symbols;
}

fp_dim fp_dim_named(fp_dims *dims, const char *name)
{
    return fp_dim_symbol(dims, (fp_symbol){name, NULL, {0, FP_DIM_LIMIT}, FP_NO_SIZE});
}

static fp_dim opaque(fp_dims *dims, const char *why, fp_range range, const fp_dim *at_most,
                     const fp_dim *recorded)
{
    fp_symbol symbol = {NULL, why ? why : "it is not known", range, FP_NO_SIZE, at_most, recorded};
    return dim_of_atom(dims, symbol_new(dims, symbol));
}

fp_dim fp_dim_unknown(fp_dims *dims, const char *why)
{
    return opaque(dims, why, (fp_range){0, FP_DIM_LIMIT}, NULL, NULL);
}

fp_dim fp_dim_at_most(fp_dims *dims, const char *why, fp_dim bound)
{
    if (fp_dim_is(bound, 0))
        return bound;
    return opaque(dims, why, (fp_range){0, FP_DIM_LIMIT}, &bound, NULL);
}

fp_dim fp_dim_any_integer(fp_dims *dims, const char *why)
{
    return opaque(dims, why, (fp_range){INT64_MIN, INT64_MAX}, NULL, NULL);
}

fp_dim fp_dim_written(fp_dims *dims, const char *why, const char *word, const fp_dim *claim)
{
    fp_symbol symbol = {NULL,
                        why,
                        {0, FP_DIM_LIMIT},
                        FP_NO_SIZE,
                        .recorded = claim,
                        .written_as = fp_strdup(dims->arena, word)};
    return dim_of_atom(dims, symbol_new(dims, symbol));
}

fp_dim fp_dim_recorded(fp_dims *dims, const char *why, fp_dim claim)
{
    return opaque(dims, why, (fp_range){0, FP_DIM_LIMIT}, NULL, &claim);
}
