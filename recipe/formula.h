/* What each loop does to one element, written once for C11 and CUDA C++. */
#ifndef FP_RECIPE_FORMULA_H
#define FP_RECIPE_FORMULA_H

#ifndef __CUDACC__
#include <tgmath.h>
#endif

#include "recipe/number.h"

static FP_HD uint64_t fp_power(uint64_t base, uint64_t exponent)
{
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            result *= base;
    return result;
}

/* `x` less as many whole `y` as it holds, where f64 finds that exactly; else `x`. This leaves
 * little to do for fmod, which may go a bit at a time. */
static FP_HD float fp_reduced(float x, float y)
{
    double quotient = (double)x / (double)y;
    if (!(fabs(quotient) < 0x1p28) || isinf(y))
        return x;
    return (float)copysign((double)x - (double)(int32_t)quotient * (double)y, (double)x);
}

/* f32 divides integers of 16 bits exactly, and several times as fast as f64. */
static FP_HD int32_t fp_short_quotient(int32_t x, int32_t y, bool *ok)
{
    *ok = y != 0;
    return (int32_t)((float)x / (float)(y + (y == 0)));
}

/* The vocabulary of maps.def. */
#define BITS(x) ((U)(x))
#define WIDTH (8 * (U)sizeof(T))
#define FAULT (*ok = false, (T)0)
#define NEGATIVE(x) ((x) < 1 && (x) != 0)
#define DIVIDES(x, y) ((y) != 0 && !(NEGATIVE(y) && (y) + 1 == 0 && BITS(x) == (U)1 << (WIDTH - 1)))
/* f64 divides integers of 32 bits exactly, and unlike them has vector instructions for it. */
#define QUOTIENT(x, y) (WIDTH == 32 ? (T)((double)(x) / (double)(y)) : (x) / (y))
#define REMAINDER(x, y) ((x)-QUOTIENT(x, y) * (y))

static FP_HD float fp_map_f32(fp_map_kind map, float x, float y, bool *ok)
{
    typedef float T;
    if (map == FP_FMOD || map == FP_MOD)
        x = fp_reduced(x, y);
#define WITH_SIGN_OF(r, y) ((r) == 0 ? copysign((T)0, y) : ((r) < 0) != ((y) < 0) ? (r) + (y) : (r))
#define FLOAT_CASE(name, operands, value, ...) \
    case FP_##name:                            \
        return (T)(value);
#define FP_ANY_MAP FLOAT_CASE
#define FP_FLOAT_MAP(name, operands, value) FLOAT_CASE(name, operands, value, )
#define FP_INT_MAP(...)
    switch (map) {
#include "recipe/maps.def"
    default:
        return FAULT;
    }
}

static FP_HD double fp_map_f64(fp_map_kind map, double x, double y, bool *ok)
{
    typedef double T;
#define FP_ANY_MAP FLOAT_CASE
#define FP_FLOAT_MAP(name, operands, value) FLOAT_CASE(name, operands, value, )
#define FP_INT_MAP(...)
    switch (map) {
#include "recipe/maps.def"
    default:
        return FAULT;
    }
}

#undef WITH_SIGN_OF
#define WITH_SIGN_OF(r, y) ((r) + (y) * (((r) != 0) & (NEGATIVE(r) != NEGATIVE(y))))
#define INTEGER_CASE(name, operands, float_value, value) \
    case FP_##name:                                      \
        return (T)(value);

static FP_HD int32_t fp_map_i32(fp_map_kind map, int32_t x, int32_t y, bool *ok)
{
    typedef int32_t T;
    typedef uint32_t U;
#define FP_ANY_MAP INTEGER_CASE
#define FP_FLOAT_MAP(...)
#define FP_INT_MAP(name, operands, value) INTEGER_CASE(name, operands, , value)
    switch (map) {
#include "recipe/maps.def"
    default:
        return FAULT;
    }
}

static FP_HD int64_t fp_map_i64(fp_map_kind map, int64_t x, int64_t y, bool *ok)
{
    typedef int64_t T;
    typedef uint64_t U;
#define FP_ANY_MAP INTEGER_CASE
#define FP_FLOAT_MAP(...)
#define FP_INT_MAP(name, operands, value) INTEGER_CASE(name, operands, , value)
    switch (map) {
#include "recipe/maps.def"
    default:
        return FAULT;
    }
}

static FP_HD uint64_t fp_map_u64(fp_map_kind map, uint64_t x, uint64_t y, bool *ok)
{
    typedef uint64_t T;
    typedef uint64_t U;
#define FP_ANY_MAP INTEGER_CASE
#define FP_FLOAT_MAP(...)
#define FP_INT_MAP(name, operands, value) INTEGER_CASE(name, operands, , value)
    switch (map) {
#include "recipe/maps.def"
    default:
        return FAULT;
    }
}

#undef BITS
#undef WIDTH
#undef FAULT
#undef NEGATIVE
#undef DIVIDES
#undef QUOTIENT
#undef REMAINDER
#undef WITH_SIGN_OF
#undef FLOAT_CASE
#undef INTEGER_CASE

static FP_HD bool fp_map_is_elementary(fp_map_kind map)
{
    return map >= FP_EXP || map == FP_POW || map == FP_ATAN2;
}

/* A unary map is given its operand twice. False on a fault. */
static FP_HD bool fp_map_element(fp_map_kind map, fp_dtype dtype, void *out, const void *x,
                                 const void *y)
{
    bool ok = true;
    if (dtype == FP_F32) {
        FP_ELEMENT(float, out) =
            fp_canonical_f32(fp_map_f32(map, FP_ELEMENT(float, x), FP_ELEMENT(float, y), &ok));
    } else if (dtype == FP_F64) {
        FP_ELEMENT(double, out) =
            fp_canonical_f64(fp_map_f64(map, FP_ELEMENT(double, x), FP_ELEMENT(double, y), &ok));
    } else if (dtype == FP_U64) {
        FP_ELEMENT(uint64_t, out) =
            fp_map_u64(map, FP_ELEMENT(uint64_t, x), FP_ELEMENT(uint64_t, y), &ok);
    } else {
        int64_t p = fp_load_integer(dtype, x), q = fp_load_integer(dtype, y);
        if (map == FP_DIV && fp_integer_bits(dtype) <= 16)
            fp_store_integer(dtype, out, fp_short_quotient((int32_t)p, (int32_t)q, &ok));
        else if (dtype == FP_I64 || dtype == FP_U32)
            fp_store_integer(dtype, out, fp_map_i64(map, p, q, &ok));
        else
            fp_store_integer(dtype, out, fp_map_i32(map, (int32_t)p, (int32_t)q, &ok));
    }
    return ok;
}

static FP_HD void fp_copy_element(int size, char *out, const char *in)
{
#ifndef __CUDACC__
    memcpy(out, in, (size_t)size);
#else
    if (size == 1)
        *out = *in;
    else if (size == 2)
        FP_ELEMENT(uint16_t, out) = FP_ELEMENT(uint16_t, in);
    else if (size == 4)
        FP_ELEMENT(uint32_t, out) = FP_ELEMENT(uint32_t, in);
    else
        for (int at = 0; at < size; at += 8)
            FP_ELEMENT(uint64_t, out + at) = FP_ELEMENT(uint64_t, in + at);
#endif
}

#endif
