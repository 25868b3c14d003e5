/* Parses expressions such as Add(Mul(Integer(2), Symbol('s58', integer=True)), Integer(-1)).
 * Terms are fractions, because resizing passes through reals: TruncToInt(Mul(Float('0.5'), ...)).
 */
#include "io/pt2/sizes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/size.h"
#include "base/text.h"

enum { DEEPEST = 64, MOST_OPERANDS = 16, HIGHEST_POWER = 8, FINEST_FRACTION = 1024 };

struct fp_pt2_sizes {
    fp_arena *scratch;
    fp_dims *dims;
    fp_map *ranges;   /* fp_range by symbol */
    fp_map *examples; /* int64_t by symbol */
    fp_map *parsed;   /* fp_dim by expression */
    const fp_dim *bound;
    fp_arena *arena;
    fp_map *spellings;
};

typedef struct {
    fp_dim top, bottom; /* `bottom` is positive wherever the model runs */
} fraction;

typedef struct {
    fp_pt2_sizes *sizes;
    fp_dims *dims;
    const char *at;
} parser;

fp_pt2_sizes *fp_pt2_sizes_new(fp_arena *scratch, fp_dims *dims, fp_json ranges, fp_arena *arena,
                               fp_map *spellings)
{
    fp_pt2_sizes sizes = {
        scratch, dims,     fp_map_new(scratch), fp_map_new(scratch), fp_map_new(scratch), NULL,
        arena,   spellings};
    FP_EACH_JSON (member, ranges) {
        fp_range range = {INT64_MIN, INT64_MAX};
        fp_json_int(fp_json_get(member.value, "min_val"), &range.low);
        fp_json_int(fp_json_get(member.value, "max_val"), &range.high);
        /* "No bound" is also written as a number near the end of int64. */
        range.low = range.low < -FP_DIM_LIMIT ? INT64_MIN : range.low;
        range.high = range.high > FP_DIM_LIMIT ? INT64_MAX : range.high;
        const char *name = fp_json_text(scratch, member.key);
        if (name && range.low <= fp_min(range.high, FP_DIM_LIMIT))
            *fp_map_slot_text(sizes.ranges, name) = FP_COPY(scratch, &range, 1);
    }
    return FP_COPY(scratch, &sizes, 1);
}

static fraction whole(fp_dim value)
{
    return (fraction){value, fp_dim_of(1)};
}

/* Steps over a call's keywords, which have no brackets, and its end. */
static bool finish_call(parser *p)
{
    p->at += strcspn(p->at, ")");
    return fp_text_take(&p->at, ")");
}

static bool parse_integer(parser *p, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(p->at, &end, 10);
    bool is_number = end != p->at && !errno;
    p->at = end;
    return is_number;
}

/* Only halves, quarters and the like, for which the model's arithmetic in doubles is exact. */
static bool parse_float(parser *p, fraction *out)
{
    fp_json text = {p->at, p->at + strcspn(p->at, "'")};
    double value;
    if (!fp_json_real(text, &value) || !(value >= 0 && value <= FINEST_FRACTION))
        return false;
    for (int64_t bottom = 1; bottom <= FINEST_FRACTION; bottom *= 2, value *= 2)
        if (value == (double)(int64_t)value) {
            *out = (fraction){fp_dim_of((int64_t)value), fp_dim_of(bottom)};
            return finish_call(p);
        }
    return false;
}

static bool parse_symbol(parser *p, fraction *out)
{
    const char *name = fp_strndup(p->sizes->scratch, p->at, strcspn(p->at, "'"));
    void **spelling = fp_map_slot_text(p->sizes->spellings, name);
    if (!*spelling)
        *spelling = fp_format(p->sizes->arena, "Symbol('%.*s)", (int)strcspn(p->at, ")"), p->at);
    const fp_range *range = fp_map_get_text(p->sizes->ranges, name);
    const int64_t *example = fp_map_get_text(p->sizes->examples, name);
    fp_symbol symbol = {.name = name,
                        .range = range ? *range : (fp_range){INT64_MIN, INT64_MAX},
                        .example = example ? *example : FP_NO_SIZE};
    fp_dim bound = fp_dim_of(symbol.range.high);
    if (name[0] == 's') {
        /* Tracing assumes sizes of 2 or more, but the program takes 1 too. */
        symbol.range.low = symbol.range.low == 2 ? 1 : fp_max(symbol.range.low, 0);
        symbol.range.high = fp_max(symbol.range.high, symbol.range.low);
    } else {
        symbol.why = "its size depends on the data";
        symbol.at_most = bound.n < INT64_MAX ? &bound : p->sizes->bound;
    }
    *out = whole(fp_dim_symbol(p->dims, symbol));
    return finish_call(p);
}

static fraction add(fp_dims *d, fraction a, fraction b)
{
    return (fraction){fp_dim_add(d, fp_dim_mul(d, a.top, b.bottom), fp_dim_mul(d, b.top, a.bottom)),
                      fp_dim_mul(d, a.bottom, b.bottom)};
}

static fraction multiply(fp_dims *d, fraction a, fraction b)
{
    return (fraction){fp_dim_mul(d, a.top, b.top), fp_dim_mul(d, a.bottom, b.bottom)};
}

static bool divide(fp_dims *d, fraction *a, fraction b)
{
    *a = multiply(d, *a, (fraction){b.bottom, b.top});
    fp_range divisor = fp_dim_range(b.top);
    return divisor.low >= 0 && divisor.high > 0;
}

static bool power(fp_dims *d, fraction *a, fp_dim exponent)
{
    if (!fp_dim_is_static(exponent) || exponent.n < -HIGHEST_POWER || exponent.n > HIGHEST_POWER)
        return false;
    fraction product = whole(fp_dim_of(1));
    for (int64_t i = 0; i < llabs(exponent.n); i++)
        product = multiply(d, product, *a);
    *a = exponent.n < 0 ? whole(fp_dim_of(1)) : product;
    return exponent.n >= 0 || divide(d, a, product);
}

static bool is(const char *name, const char *candidate)
{
    return strcmp(name, candidate) == 0;
}

static bool apply_unary(fp_dims *d, const char *name, fraction *a)
{
    bool truncates = is(name, "TruncToInt") || is(name, "TruncToFloat");
    if (is(name, "ToFloat") || is(name, "Identity") || (truncates && fp_dim_is(a->bottom, 1)))
        return true;
    if (is(name, "floor") || is(name, "FloorToInt") || (truncates && fp_dim_range(a->top).low >= 0))
        *a = whole(fp_dim_floor_div(d, a->top, a->bottom));
    else if (is(name, "ceiling") || is(name, "CeilToInt"))
        *a = whole(fp_dim_ceil_div(d, a->top, a->bottom));
    else
        return false;
    return true;
}

static bool apply_binary(fp_dims *d, const char *name, fraction *a, fraction b)
{
    static const struct {
        const char *name;
        fp_dim (*apply)(fp_dims *, fp_dim, fp_dim);
        bool divides;
    } integer_functions[] = {
        {"Max", fp_dim_max},
        {"Min", fp_dim_min},
        {"FloorDiv", fp_dim_floor_div, true},
        {"CleanDiv", fp_dim_floor_div, true},
        {"CeilDiv", fp_dim_ceil_div, true},
        {"Mod", fp_dim_mod, true},
        {"PythonMod", fp_dim_mod, true},
    };
    if (is(name, "Add") || is(name, "Mul")) {
        *a = is(name, "Add") ? add(d, *a, b) : multiply(d, *a, b);
        return true;
    }
    if (is(name, "Rational") || is(name, "IntTrueDiv") || is(name, "FloatTrueDiv"))
        return divide(d, a, b);
    if (is(name, "Pow") || is(name, "PowByNatural"))
        return fp_dim_is(b.bottom, 1) && power(d, a, b.top);
    if (!fp_dim_is(a->bottom, 1) || !fp_dim_is(b.bottom, 1))
        return false;
    for (size_t i = 0; i < FP_COUNT(integer_functions); i++)
        if (is(name, integer_functions[i].name)) {
            if (integer_functions[i].divides && fp_dim_is(b.top, 0))
                return false;
            a->top = integer_functions[i].apply(d, a->top, b.top);
            return true;
        }
    return false;
}

static bool parse_term(parser *p, int depth, fraction *out)
{
    int64_t number;
    if (fp_text_take(&p->at, "Symbol('"))
        return parse_symbol(p, out);
    if (fp_text_take(&p->at, "Float('"))
        return parse_float(p, out);
    bool is_wrapped = fp_text_take(&p->at, "Integer(");
    if (parse_integer(p, &number)) {
        *out = whole(fp_dim_of(number));
        return !is_wrapped || fp_text_take(&p->at, ")");
    }

    const char *name = fp_strndup(p->sizes->scratch, p->at, strcspn(p->at, "("));
    p->at += strlen(name);
    if (is_wrapped || depth > DEEPEST || !fp_text_take(&p->at, "(") ||
        !parse_term(p, depth + 1, out))
        return false;
    if (fp_text_take(&p->at, ")"))
        return apply_unary(p->dims, name, out);
    for (int count = 1; fp_text_take(&p->at, ","); count++) {
        fraction next;
        if (count > MOST_OPERANDS || !parse_term(p, depth + 1, &next) ||
            !apply_binary(p->dims, name, out, next))
            return false;
    }
    return fp_text_take(&p->at, ")");
}

static fp_dim parse(fp_pt2_sizes *sizes, fp_dims *dims, const char *text)
{
    parser p = {sizes, dims, text};
    fraction value;
    if (!parse_term(&p, 0, &value) || *p.at)
        return fp_dim_unknown(dims, "its size is an expression that foldplan cannot follow");
    /* A size is whole, so this divides exactly. */
    return fp_dim_floor_div(dims, value.top, value.bottom);
}

void fp_pt2_note_example(fp_pt2_sizes *sizes, fp_json size)
{
    fp_json expression = fp_json_get(size, "as_expr");
    const char *text = fp_json_text(sizes->scratch, fp_json_get(expression, "expr_str"));
    int64_t hint;
    if (!text || !fp_json_int(fp_json_first(fp_json_get(expression, "hint")).value, &hint))
        return;

    /* A symbol is fixed when it is made, so the model's own must wait for their examples. */
    fp_arena *trial = fp_arena_child(sizes->scratch);
    fp_dims *dims = fp_dims_new(trial);
    fp_dim dim = parse(sizes, dims, text);
    const fp_symbols *symbols = fp_dims_inputs(dims);
    if (symbols->count == 1) {
        const char *name = symbols->items[0]->name;
        fp_dim symbol = fp_dim_named(dims, name);
        fp_dim offset = fp_dim_of(dim.n);
        fp_dim factor = fp_dim_substitute(dims, fp_dim_sub(dims, dim, offset),
                                          &(fp_bindings){&(fp_binding){name, 1}, 1, 1});
        bool is_linear =
            fp_dim_is_static(factor) && factor.n > 0 &&
            fp_dim_same(dim, fp_dim_add(dims, fp_dim_mul(dims, factor, symbol), offset));
        int64_t example = is_linear ? fp_add_sat(hint, fp_mul_sat(offset.n, -1)) / factor.n : -1;
        if (example >= 0 && example <= FP_DIM_LIMIT)
            *fp_map_slot_text(sizes->examples, name) = FP_COPY(sizes->scratch, &example, 1);
    }
    fp_arena_free(trial);
}

void fp_pt2_bound_new_sizes(fp_pt2_sizes *sizes, const fp_dim *bound)
{
    sizes->bound = bound;
}

bool fp_pt2_read_size(fp_pt2_sizes *sizes, fp_json size, fp_dim *dim)
{
    fp_json_item choice = fp_json_first(size);
    *dim = fp_dim_of(0);
    if (fp_json_is(choice.key, "as_int"))
        return fp_json_int(choice.value, &dim->n);
    fp_json text = fp_json_get(choice.value, "expr_str");
    if (!fp_json_is_string(text))
        return false;
    size_t length = (size_t)(text.end - text.at);
    void **parsed = fp_map_slot(sizes->parsed, text.at, length);
    if (!*parsed) {
        *dim = parse(sizes, sizes->dims, fp_strndup(sizes->scratch, text.at + 1, length - 2));
        *parsed = FP_COPY(sizes->scratch, dim, 1);
    }
    *dim = *(const fp_dim *)*parsed;
    return true;
}
