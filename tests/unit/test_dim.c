/* Random expressions over symbols, against the same arithmetic on numbers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdlib.h>

#include "base/size.h"
#include "ir/dim.h"

enum { SYMBOLS = 3, POINTS = 24, EXPRESSIONS = 4000, DEPTH = 4 };

static const char *const names[SYMBOLS] = {"batch", "seq", "past"};

/* An expression, and what it must come to at each point. */
typedef struct {
    fp_dim dim;
    int64_t at[POINTS];
} sample;

typedef struct {
    fp_dims *dims;
    unsigned seed;
    int64_t points[POINTS][SYMBOLS];
} maker;

static int below(maker *m, int limit)
{
    return rand_r(&m->seed) % limit;
}

enum { ADD, SUB, MUL, MIN, MAX, LESS, EQUAL, FLOOR_DIV, CEIL_DIV, MOD, OPERATIONS };

static fp_dim (*const symbolic[])(fp_dims *, fp_dim, fp_dim) = {
    fp_dim_add,  fp_dim_sub,   fp_dim_mul,       fp_dim_min,      fp_dim_max,
    fp_dim_less, fp_dim_equal, fp_dim_floor_div, fp_dim_ceil_div, fp_dim_mod};

static int64_t numeric(int operation, int64_t a, int64_t b)
{
    int64_t remainder = operation >= FLOOR_DIV ? (a % b + b) % b : 0;
    int64_t quotient = operation >= FLOOR_DIV ? (a - remainder) / b : 0;
    const int64_t results[] = {a + b,        a - b,        a * b,
                               fp_min(a, b), fp_max(a, b), a < b,
                               a == b,       quotient,     quotient + (remainder != 0),
                               remainder};
    return results[operation];
}

static sample random_sample(maker *m, int depth)
{
    sample s;
    if (depth == 0 || below(m, 5) == 0) {
        int symbol = below(m, SYMBOLS + 2), number = below(m, 12) - 3;
        s.dim = symbol < SYMBOLS ? fp_dim_named(m->dims, names[symbol]) : fp_dim_of(number);
        for (int i = 0; i < POINTS; i++)
            s.at[i] = symbol < SYMBOLS ? m->points[i][symbol] : number;
        return s;
    }
    sample a = random_sample(m, depth - 1), b = random_sample(m, depth - 1);
    int operation = below(m, OPERATIONS);
    for (int i = 0; i < POINTS; i++)
        if (operation >= FLOOR_DIV && b.at[i] == 0)
            operation = ADD;
    s.dim = symbolic[operation](m->dims, a.dim, b.dim);
    for (int i = 0; i < POINTS; i++)
        s.at[i] = numeric(operation, a.at[i], b.at[i]);
    return s;
}

/* False if it grew too long, and so became opaque. */
static bool check(fp_arena *arena, maker *m, const sample *s)
{
    fp_range range = fp_dim_range(s->dim);
    for (int i = 0; i < POINTS; i++) {
        assert_true(range.low <= s->at[i] && s->at[i] <= range.high);
        fp_bindings bindings = {0};
        for (int k = 0; k < SYMBOLS; k++)
            FP_PUSH(arena, bindings, (fp_binding){names[k], m->points[i][k]});
        fp_dim bound = fp_dim_substitute(m->dims, s->dim, &bindings);
        if (!fp_dim_is_static(bound))
            return false;
        assert_int_equal(bound.n, s->at[i]);
    }
    return true;
}

static void simplification_keeps_every_value(void **state)
{
    (void)state;
    fp_arena *arena = fp_arena_new();
    maker m = {fp_dims_new(arena), 1};
    for (int i = 0; i < POINTS * SYMBOLS; i++) /* zeros and ones are where rules go wrong */
        m.points[i / SYMBOLS][i % SYMBOLS] = below(&m, 2) ? below(&m, 3) : below(&m, 13);
    int followed = 0;
    for (int i = 0; i < EXPRESSIONS; i++) {
        sample s = random_sample(&m, DEPTH);
        followed += check(arena, &m, &s);
    }
    assert_true(followed > EXPRESSIONS * 9 / 10);
    fp_arena_free(arena);
}

static void equal_polynomials_are_the_same(void **state)
{
    (void)state;
    fp_arena *arena = fp_arena_new();
    fp_dims *d = fp_dims_new(arena);
    fp_dim x = fp_dim_named(d, "x"), y = fp_dim_named(d, "y");
    fp_dim product = fp_dim_mul(d, fp_dim_add(d, x, y), fp_dim_sub(d, x, y));
    assert_true(fp_dim_same(product, fp_dim_sub(d, fp_dim_mul(d, x, x), fp_dim_mul(d, y, y))));
    assert_true(fp_dim_same(fp_dim_floor_div(d, fp_dim_mul(d, x, y), y), x));
    assert_false(fp_dim_same(fp_dim_mul(d, fp_dim_floor_div(d, x, y), y), x));
    fp_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simplification_keeps_every_value),
        cmocka_unit_test(equal_polynomials_are_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
