/* Expressions as text. */
#include "ir/poly.h"

#include <inttypes.h>

static const char *atom_text(fp_arena *arena, const fp_atom *atom)
{
    static const char *const functions[] = {[FP_ATOM_FLOOR_DIV] = "floordiv",
                                            [FP_ATOM_MIN] = "min",
                                            [FP_ATOM_MAX] = "max",
                                            [FP_ATOM_BROADCAST] = "broadcast"};
    if (atom->kind == FP_ATOM_SYMBOL)
        return atom->symbol.name;
    const char *a = fp_dim_text(arena, atom->a), *b = fp_dim_text(arena, atom->b);
    return fp_format(arena, "%s(%s, %s)", functions[atom->kind], a, b);
}

static const char *append_term(fp_arena *arena, const char *text, const fp_term *term)
{
    bool negative = term->coefficient < 0;
    uint64_t size = negative ? 0 - (uint64_t)term->coefficient : (uint64_t)term->coefficient;
    const char *sign = *text ? (negative ? " - " : " + ") : (negative ? "-" : "");
    bool shows_size = size != 1 || term->degree == 0;
    text = shows_size ? fp_format(arena, "%s%s%" PRIu64, text, sign, size)
                      : fp_format(arena, "%s%s", text, sign);
    for (int i = 0; i < term->degree; i++)
        text = fp_format(arena, "%s%s%s", text, i > 0 || shows_size ? "*" : "",
                         atom_text(arena, term->atoms[i]));
    return text;
}

const char *fp_dim_text(fp_arena *arena, fp_dim a)
{
    const char *text = "";
    for (int i = 0; a.poly && i < a.poly->count; i++)
        text = append_term(arena, text, &a.poly->terms[i]);
    return a.n != 0 || !a.poly ? append_term(arena, text, &(fp_term){a.n}) : text;
}
