/* Expressions from text: the reverse of fp_dim_text. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ir/poly.h"

enum { DEEPEST = 32 };

typedef struct {
    fp_dims *dims;
    const char *at;
    const fp_bindings *bindings; /* if not NULL, its names are the only ones, and read as numbers */
    const char *without;
    bool has_names;
} parser;

static bool parse_sum(parser *p, int depth, fp_dim *sum);

static bool parse_factor(parser *p, int depth, fp_dim *factor)
{
    static const struct {
        const char *opening;
        fp_dim (*apply)(fp_dims *, fp_dim, fp_dim);
    } functions[] = {{"floordiv(", fp_dim_floor_div},
                     {"min(", fp_dim_min},
                     {"max(", fp_dim_max},
                     {"broadcast(", fp_dim_broadcast}};
    for (size_t i = 0; i < FP_COUNT(functions); i++) {
        fp_dim a, b;
        if (!fp_text_take(&p->at, functions[i].opening))
            continue;
        if (depth == DEEPEST || !parse_sum(p, depth + 1, &a) || !fp_text_take(&p->at, ",") ||
            !parse_sum(p, depth + 1, &b) || (i == 0 && fp_dim_is(b, 0)))
            return false;
        *factor = functions[i].apply(p->dims, a, b);
        return fp_text_take(&p->at, ")");
    }

    char word[128], *end;
    size_t length = strcspn(p->at, " +-*,()");
    if (length == 0 || length >= sizeof word)
        return false;
    *(char *)mempcpy(word, p->at, length) = '\0';
    p->at += length;
    errno = 0;
    *factor = fp_dim_of(strtoll(word, &end, 10));
    if (!*end)
        return !errno;
    p->has_names = true;
    if (p->bindings) {
        const fp_binding *binding = fp_bindings_find(p->bindings, word);
        *factor = fp_dim_of(binding ? binding->value : 0);
        return binding && strcmp(word, p->without) != 0;
    }
    if (!fp_map_get_text(p->dims->symbols, word))
        return false;
    *factor = fp_dim_named(p->dims, word);
    return true;
}

static bool parse_sum(parser *p, int depth, fp_dim *sum)
{
    *sum = fp_dim_of(0);
    bool is_negative = fp_text_take(&p->at, "-");
    do {
        fp_dim term = fp_dim_of(is_negative ? -1 : 1), factor;
        do {
            if (!parse_factor(p, depth, &factor))
                return false;
            term = fp_dim_mul(p->dims, term, factor);
        } while (fp_text_take(&p->at, "*"));
        *sum = fp_dim_add(p->dims, *sum, term);
    } while ((is_negative = fp_text_take(&p->at, "-")) || fp_text_take(&p->at, "+"));
    return true;
}

bool fp_dim_parse(fp_dims *dims, const char *text, fp_dim *a)
{
    parser p = {dims, text};
    return parse_sum(&p, 0, a) && !*p.at;
}

int64_t fp_dim_formula(fp_arena *arena, const char *text, const fp_bindings *bindings,
                       const char *without)
{
    fp_arena *scratch = fp_arena_child(arena);
    parser p = {fp_dims_new(scratch), text, bindings, without};
    fp_dim value;
    bool is_formula = parse_sum(&p, 0, &value) && !*p.at && p.has_names && fp_dim_is_static(value);
    fp_arena_free(scratch);
    return is_formula ? value.n : FP_NO_SIZE;
}
