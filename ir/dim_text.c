/* Expressions as text. */
#include "ir/poly.h"

#include <inttypes.h>

static const char *sum_text(fp_arena *arena, fp_dim a, bool uses_labels);

static const char *atom_text(fp_arena *arena, const fp_atom *atom, bool uses_labels)
{
    static const char *const functions[] = {[FP_ATOM_FLOOR_DIV] = "floordiv",
                                            [FP_ATOM_MIN] = "min",
                                            [FP_ATOM_MAX] = "max",
                                            [FP_ATOM_BROADCAST] = "broadcast"};
    if (atom->kind == FP_ATOM_SYMBOL)
        return uses_labels && atom->symbol.label ? atom->symbol.label : atom->symbol.name;
    const char *a = sum_text(arena, atom->a, uses_labels),
               *b = sum_text(arena, atom->b, uses_labels);
    return fp_format(arena, "%s(%s, %s)", functions[atom->kind], a, b);
}

static const char *append_term(fp_arena *arena, const char *text, const fp_term *term,
                               bool uses_labels)
{
    bool negative = term->coefficient < 0;
    uint64_t size = negative ? 0 - (uint64_t)term->coefficient : (uint64_t)term->coefficient;
    const char *sign = *text ? (negative ? " - " : " + ") : (negative ? "-" : "");
    bool shows_size = size != 1 || term->degree == 0;
    text = shows_size ? fp_format(arena, "%s%s%" PRIu64, text, sign, size)
                      : fp_format(arena, "%s%s", text, sign);
    for (int i = 0; i < term->degree; i++)
        text = fp_format(arena, "%s%s%s", text, i > 0 || shows_size ? "*" : "",
                         atom_text(arena, term->atoms[i], uses_labels));
    return text;
}

static const char *sum_text(fp_arena *arena, fp_dim a, bool uses_labels)
{
    const char *text = "";
    for (int i = 0; a.poly && i < a.poly->count; i++)
        text = append_term(arena, text, &a.poly->terms[i], uses_labels);
    return a.n != 0 || !a.poly ? append_term(arena, text, &(fp_term){a.n}, uses_labels) : text;
}

const char *fp_dim_text(fp_arena *arena, fp_dim a)
{
    return sum_text(arena, a, false);
}

const char *fp_dim_labelled(fp_arena *arena, fp_dim a)
{
    return sum_text(arena, a, true);
}

/* `function` of the two, or the second alone if there is no first. */
static const char *joined(fp_arena *arena, const char *function, const char *a, const char *b)
{
    return a ? fp_format(arena, "%s(%s, %s)", function, a, b) : b;
}

static const char *integer(fp_arena *arena, int64_t n)
{
    return fp_format(arena, "Integer(%" PRId64 ")", n);
}

const char *fp_dim_srepr(fp_arena *arena, fp_dim a, const char *(*spell)(const fp_symbol *, void *),
                         void *context)
{
    /* PyTorch takes no symbolic size to be 0, so a broadcast is a maximum. */
    static const char *const functions[] = {[FP_ATOM_FLOOR_DIV] = "FloorDiv",
                                            [FP_ATOM_MIN] = "Min",
                                            [FP_ATOM_MAX] = "Max",
                                            [FP_ATOM_BROADCAST] = "Max"};
    const char *sum = NULL;
    for (int i = 0; a.poly && i < a.poly->count; i++) {
        const fp_term *term = &a.poly->terms[i];
        const char *product = term->coefficient == 1 ? NULL : integer(arena, term->coefficient);
        for (int j = 0; j < term->degree; j++) {
            const fp_atom *atom = term->atoms[j];
            const char *factor = atom->kind == FP_ATOM_SYMBOL
                                     ? spell(&atom->symbol, context)
                                     : joined(arena, functions[atom->kind],
                                              fp_dim_srepr(arena, atom->a, spell, context),
                                              fp_dim_srepr(arena, atom->b, spell, context));
            product = joined(arena, "Mul", product, factor);
        }
        sum = joined(arena, "Add", sum, product);
    }
    return a.n != 0 || !sum ? joined(arena, "Add", sum, integer(arena, a.n)) : sum;
}
