/* Arithmetic on counts and sizes, and their written forms. */
#ifndef FP_BASE_SIZE_H
#define FP_BASE_SIZE_H

#include <stdbool.h>
#include <stdint.h>

#define FP_KIB (INT64_C(1) << 10)
#define FP_MIB (INT64_C(1) << 20)
#define FP_GIB (INT64_C(1) << 30)

/* A size that is not known, or a budget that was not given. */
#define FP_NO_SIZE INT64_C(-1)

static inline int64_t fp_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t fp_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Sums and products that stop at the ends of int64_t. INT64_MAX reads as "too large". */
static inline int64_t fp_add_sat(int64_t a, int64_t b)
{
    int64_t sum;
    return !__builtin_add_overflow(a, b, &sum) ? sum : a < 0 ? INT64_MIN : INT64_MAX;
}

static inline int64_t fp_mul_sat(int64_t a, int64_t b)
{
    int64_t product;
    return !__builtin_mul_overflow(a, b, &product) ? product
           : (a < 0) != (b < 0)                    ? INT64_MIN
                                                   : INT64_MAX;
}

/* For a >= 0 and b > 0. */
static inline int64_t fp_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t fp_round_up(int64_t a, int64_t b)
{
    return fp_mul_sat(fp_ceil_div(a, b), b);
}

/* Returned by value, so that `fp_size_text(n).text` can stand in a printf. */
typedef struct {
    char text[24];
} fp_size_string;

/* "812 B", "1.50 MiB", "38.1 GiB" or "unknown", whatever the locale. */
fp_size_string fp_size_text(int64_t bytes);

/* Reads 512MiB, 8G and 8g (binary), 80GB (decimal), "1.5 GiB" and plain bytes. */
bool fp_size_parse(const char *text, int64_t *bytes);

#endif
