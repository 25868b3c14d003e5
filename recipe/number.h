/* Conversions between element types, written once for C11 and CUDA C++.
 *
 * Every NaN that is computed comes out as the type's one canonical NaN, since processors disagree
 * on payloads and results must not depend on the back end. */
#ifndef FP_RECIPE_NUMBER_H
#define FP_RECIPE_NUMBER_H

#include <math.h>
#include <string.h>

#include "recipe/kernel.h"

#ifdef __CUDACC__
#define FP_HD __host__ __device__ __forceinline__
#else
#define FP_HD inline __attribute__((always_inline))
#endif

static FP_HD uint32_t fp_float_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static FP_HD float fp_bits_float(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static FP_HD float fp_canonical_f32(float x)
{
    return x != x ? fp_bits_float(0x7FC00000) : x;
}

static FP_HD double fp_canonical_f64(double x)
{
    const uint64_t bits = UINT64_C(0x7FF8) << 48;
    double nan;
    memcpy(&nan, &bits, sizeof nan);
    return x != x ? nan : x;
}

/* A float of 16 bits or fewer, with a sign and subnormals. The last three are codes. */
typedef struct {
    int bits, mantissa_bits, bias;
    uint32_t largest;
    uint32_t infinity; /* 0 if it has none */
    uint32_t nan;      /* the sign bit alone, in types that have no negative zero */
} fp_minifloat;

static FP_HD fp_minifloat fp_minifloat_of(fp_dtype dtype)
{
    const fp_minifloat f16 = {16, 10, 15, 0x7BFF, 0x7C00, 0x7E00};
    const fp_minifloat e4m3fn = {8, 3, 7, 0x7E, 0, 0x7F}, e4m3fnuz = {8, 3, 8, 0x7F, 0, 0x80};
    const fp_minifloat e5m2 = {8, 2, 15, 0x7B, 0x7C, 0x7E}, e5m2fnuz = {8, 2, 16, 0x7F, 0, 0x80};
    const fp_minifloat e2m1 = {4, 1, 1, 0x7, 0, 0x7};
    return dtype == FP_F16          ? f16
           : dtype == FP_F8E4M3FN   ? e4m3fn
           : dtype == FP_F8E4M3FNUZ ? e4m3fnuz
           : dtype == FP_F8E5M2     ? e5m2
           : dtype == FP_F8E5M2FNUZ ? e5m2fnuz
                                    : e2m1;
}

static FP_HD float fp_power_of_two(int exponent)
{
    return fp_bits_float((uint32_t)(exponent + 127) << 23);
}

static FP_HD float fp_minifloat_decode(fp_minifloat f, uint32_t code)
{
    uint32_t sign = 1u << (f.bits - 1), size = code & (sign - 1);
    float x;
    if (size > f.largest || (f.nan == sign && code == sign))
        x = f.infinity && size == f.infinity ? INFINITY : NAN;
    else if (size >> f.mantissa_bits)
        x = fp_bits_float((size << (23 - f.mantissa_bits)) + ((uint32_t)(127 - f.bias) << 23));
    else
        x = (float)size * fp_power_of_two(1 - f.bias - f.mantissa_bits);
    return code & sign ? -x : x;
}

/* Drops the low bits, rounding to nearest even. */
static FP_HD uint32_t fp_round_off(uint32_t bits, int dropped)
{
    return (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

static FP_HD uint32_t fp_minifloat_encode(fp_minifloat f, float x, bool saturate)
{
    if (x != x)
        return f.nan;
    uint32_t sign = 1u << (f.bits - 1), size;
    float magnitude = fabsf(x);
    if (magnitude < fp_power_of_two(1 - f.bias))
        size = (uint32_t)rintf(magnitude * fp_power_of_two(f.bias - 1 + f.mantissa_bits));
    else
        size = fp_round_off(fp_float_bits(magnitude) - ((uint32_t)(127 - f.bias) << 23),
                            23 - f.mantissa_bits);
    if (size > f.largest)
        size = saturate ? f.largest : f.infinity ? f.infinity : f.nan;
    bool is_negative = fp_float_bits(x) >> 31 && (size != 0 || f.nan != sign);
    return is_negative ? size | sign : size;
}

/* float8e8m0 is an exponent alone; ties go up. */
static FP_HD uint8_t fp_exponent_encode(float x, int rounding)
{
    uint32_t exponent = fp_float_bits(x) >> 23 & 0xFF, mantissa = fp_float_bits(x) & 0x7FFFFF;
    uint32_t half = 0x400000 + (exponent == 0);
    bool up =
        rounding & FP_ROUND_UP ? mantissa != 0 : !(rounding & FP_ROUND_DOWN) && mantissa >= half;
    uint32_t last = rounding & FP_SATURATE ? 0xFE : 0xFF;
    return (uint8_t)(exponent + (up && exponent < last));
}

/* Elements in files need not be aligned. Those on a GPU always are, and must be read whole. */
#ifdef __CUDACC__
#define FP_ELEMENT(type, address) (*(type *)(address))
#else
#define FP_ELEMENT(type, address) \
    (((struct __attribute__((packed, may_alias)) { type value; } *)(address))->value)
#endif

static FP_HD int fp_integer_bits(fp_dtype dtype)
{
    switch (dtype) {
    case FP_BOOL:
        return 1;
    case FP_I2:
    case FP_U2:
        return 2;
    case FP_I4:
    case FP_U4:
        return 4;
    case FP_I8:
    case FP_U8:
        return 8;
    case FP_I16:
    case FP_U16:
        return 16;
    case FP_I32:
    case FP_U32:
        return 32;
    case FP_I64:
    case FP_U64:
        return 64;
    default:
        return 0;
    }
}

static FP_HD bool fp_integer_is_signed(fp_dtype dtype)
{
    return dtype == FP_I2 || dtype == FP_I4 || dtype == FP_I8 || dtype == FP_I16 ||
           dtype == FP_I32 || dtype == FP_I64;
}

static FP_HD int64_t fp_load_integer(fp_dtype dtype, const void *in)
{
    int bits = fp_integer_bits(dtype);
    bool is_signed = fp_integer_is_signed(dtype);
    if (bits == 64)
        return FP_ELEMENT(int64_t, in);
    if (bits == 32)
        return is_signed ? (int64_t)FP_ELEMENT(int32_t, in) : (int64_t)FP_ELEMENT(uint32_t, in);
    if (bits == 16)
        return is_signed ? FP_ELEMENT(int16_t, in) : FP_ELEMENT(uint16_t, in);
    if (bits == 8)
        return is_signed ? FP_ELEMENT(int8_t, in) : FP_ELEMENT(uint8_t, in);
    int code = FP_ELEMENT(uint8_t, in), sign = (is_signed << bits) / 2;
    return dtype == FP_BOOL ? code != 0 : (code ^ sign) - sign;
}

/* Keeps the low bits. */
static FP_HD void fp_store_integer(fp_dtype dtype, void *out, int64_t x)
{
    int bits = fp_integer_bits(dtype);
    if (bits == 64)
        FP_ELEMENT(int64_t, out) = x;
    else if (bits == 32)
        FP_ELEMENT(uint32_t, out) = (uint32_t)x;
    else if (bits == 16)
        FP_ELEMENT(uint16_t, out) = (uint16_t)x;
    else
        FP_ELEMENT(uint8_t, out) = (uint8_t)(dtype == FP_BOOL ? x != 0 : x & ((1 << bits) - 1));
}

/* For any float type but f64. */
static FP_HD float fp_load_float(fp_dtype dtype, const void *in)
{
    if (dtype == FP_F32)
        return FP_ELEMENT(float, in);
    if (dtype == FP_BF16)
        return fp_bits_float((uint32_t)FP_ELEMENT(uint16_t, in) << 16);
    uint32_t code = dtype == FP_F16 ? FP_ELEMENT(uint16_t, in) : FP_ELEMENT(uint8_t, in);
    if (dtype == FP_F8E8M0)
        return code == 0xFF ? NAN : fp_bits_float(code ? code << 23 : 0x400000);
    return fp_minifloat_decode(fp_minifloat_of(dtype), code);
}

static FP_HD void fp_store_float(fp_dtype dtype, void *out, float x, int rounding)
{
    x = fp_canonical_f32(x);
    if (dtype == FP_F32)
        FP_ELEMENT(float, out) = x;
    else if (dtype == FP_BF16)
        FP_ELEMENT(uint16_t, out) = (uint16_t)fp_round_off(fp_float_bits(x), 16);
    else if (dtype == FP_F16)
        FP_ELEMENT(uint16_t, out) = (uint16_t)fp_minifloat_encode(fp_minifloat_of(dtype), x, false);
    else if (dtype == FP_F8E8M0)
        FP_ELEMENT(uint8_t, out) = fp_exponent_encode(x, rounding);
    else
        FP_ELEMENT(uint8_t, out) =
            (uint8_t)fp_minifloat_encode(fp_minifloat_of(dtype), x, rounding & FP_SATURATE);
}

/* Truncates. False where runtimes differ: beyond the type's range, or, in the 2- and 4-bit types,
 * for a fraction. */
static FP_HD bool fp_store_truncated(fp_dtype dtype, void *out, double x)
{
    int bits = fp_integer_bits(dtype);
    bool is_signed = fp_integer_is_signed(dtype);
    double whole = trunc(x), half_range = (double)(UINT64_C(1) << (bits - 1));
    double lowest = is_signed ? -half_range : 0;
    bool fits = (whole >= lowest) & (whole < lowest + 2 * half_range);
    double safe = fits ? whole : 0;
    if (bits < 32 || dtype == FP_I32) /* the only conversion that every vector unit has */
        fp_store_integer(dtype, out, (int32_t)safe);
    else
        fp_store_integer(dtype, out, is_signed ? (int64_t)safe : (int64_t)(uint64_t)safe);
    return fits && (bits >= 8 || whole == x);
}

/* Converts one element; false if the result is not defined. As in onnxruntime and PyTorch, floats
 * narrower than f32 are reached by way of f32. */
static FP_HD bool fp_convert(fp_dtype to, void *out, fp_dtype from, const void *in, int rounding)
{
    if (fp_integer_bits(from)) {
        int64_t x = fp_load_integer(from, in);
        if (fp_integer_bits(to))
            fp_store_integer(to, out, x);
        else if (to == FP_F64)
            FP_ELEMENT(double, out) = from == FP_U64 ? (double)(uint64_t)x : (double)x;
        else
            fp_store_float(to, out, from == FP_U64 ? (float)(uint64_t)x : (float)x, rounding);
        return true;
    }
    if (to == FP_BOOL && from != FP_F64) {
        fp_store_integer(to, out, fp_load_float(from, in) != 0);
        return true;
    }
    double x = from == FP_F64 ? FP_ELEMENT(double, in) : fp_load_float(from, in);
    if (to == FP_BOOL)
        fp_store_integer(to, out, x != 0);
    else if (fp_integer_bits(to))
        return fp_store_truncated(to, out, x);
    else if (to == FP_F64)
        FP_ELEMENT(double, out) = fp_canonical_f64(x);
    else
        fp_store_float(to, out, (float)x, rounding);
    return to != FP_F4E2M1 || x == x; /* which has no NaN */
}

#endif
