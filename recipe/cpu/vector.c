/* Dense rows of the casts and arithmetic that large weights go through, in a form that the compiler
 * turns into vector code. */
#include "recipe/cpu/cpu.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/size.h"
#include "recipe/formula.h"

/* From, its size, to, its size. Other pairs are two of these, by way of f32 or i64. */
#define BOTH_WAYS(X, NARROW, SIZE, WIDE, WIDE_SIZE) \
    X(NARROW, SIZE, WIDE, WIDE_SIZE) X(WIDE, WIDE_SIZE, NARROW, SIZE)
#define INTEGER(X, DTYPE, SIZE) \
    BOTH_WAYS(X, DTYPE, SIZE, FP_F32, 4) BOTH_WAYS(X, DTYPE, SIZE, FP_I64, 8)
#define CASTS(X)                            \
    BOTH_WAYS(X, FP_BF16, 2, FP_F32, 4)     \
    BOTH_WAYS(X, FP_F16, 2, FP_F32, 4)      \
    BOTH_WAYS(X, FP_F64, 8, FP_F32, 4)      \
    BOTH_WAYS(X, FP_I64, 8, FP_F32, 4)      \
    BOTH_WAYS(X, FP_F8E4M3FN, 1, FP_F32, 4) \
    BOTH_WAYS(X, FP_F8E5M2, 1, FP_F32, 4)   \
    INTEGER(X, FP_BOOL, 1)                  \
    INTEGER(X, FP_I4, 1)                    \
    INTEGER(X, FP_U4, 1)                    \
    INTEGER(X, FP_I8, 1)                    \
    INTEGER(X, FP_U8, 1)                    \
    INTEGER(X, FP_I16, 2)                   \
    INTEGER(X, FP_I32, 4)

/* False if it has no such loop, or if some element has no defined result. */
FP_CLONES static bool cast_row(fp_dtype to, char *restrict out, fp_dtype from,
                               const char *restrict in, int64_t count, fp_rounding rounding)
{
    int faults = 0;
#define X(FROM, IN_SIZE, TO, OUT_SIZE)                                                           \
    if (from == (FROM) && to == (TO)) {                                                          \
        for (int64_t i = 0; i < count; i++)                                                      \
            faults |= !fp_convert(TO, out + i * (OUT_SIZE), FROM, in + i * (IN_SIZE), rounding); \
        return !faults;                                                                          \
    }
    CASTS(X)
#undef X
    return false;
}

#ifdef __x86_64__
__attribute__((target("avx,f16c"))) static inline __m256 canonical(__m256 x)
{
    __m256 is_nan = _mm256_cmp_ps(x, x, _CMP_UNORD_Q), nan = _mm256_set1_ps(fp_canonical_f32(NAN));
    return _mm256_or_ps(_mm256_andnot_ps(is_nan, x), _mm256_and_ps(is_nan, nan));
}

/* Between f16 and f32, either way. */
__attribute__((target("avx,f16c"))) static void half_row(fp_dtype to, char *out, const char *in,
                                                         int64_t count)
{
    int64_t i = 0;
    if (to == FP_F32) {
        for (; i + 8 <= count; i += 8)
            _mm256_storeu_ps(
                (void *)(out + 4 * i),
                canonical(_mm256_cvtph_ps(_mm_loadu_si128((const void *)(in + 2 * i)))));
        for (; i < count; i++)
            fp_convert(FP_F32, out + 4 * i, FP_F16, in + 2 * i, FP_OVERFLOW);
    } else {
        for (; i + 8 <= count; i += 8)
            _mm_storeu_si128((void *)(out + 2 * i),
                             _mm256_cvtps_ph(canonical(_mm256_loadu_ps((const void *)(in + 4 * i))),
                                             _MM_FROUND_TO_NEAREST_INT));
        for (; i < count; i++)
            fp_convert(FP_F16, out + 2 * i, FP_F32, in + 4 * i, FP_OVERFLOW);
    }
}
#endif

static bool cast_directly(fp_dtype to, char *out, fp_dtype from, const char *in, int64_t count,
                          fp_rounding rounding)
{
#ifdef __x86_64__
    /* Every processor with AVX2 has F16C, which older compilers cannot ask about. */
    if (((to == FP_F32 && from == FP_F16) || (to == FP_F16 && from == FP_F32)) &&
        __builtin_cpu_supports("avx2")) {
        half_row(to, out, in, count);
        return true;
    }
#endif
    return cast_row(to, out, from, in, count, rounding);
}

/* A type that the cast can pass through with no change to its result; else `from`. */
static fp_dtype halfway(fp_dtype from, fp_dtype to)
{
    if (fp_integer_bits(from) && fp_integer_bits(to))
        return to == FP_I64 ? from : FP_I64;
    bool is_exact = fp_dtype_size(from) <= 2;
    bool rounds_there_anyway = !fp_integer_bits(to) && fp_dtype_size(to) < 4;
    return to != FP_F32 && (is_exact || rounds_there_anyway) ? FP_F32 : from;
}

bool fp_cpu_vector_cast(const fp_loop *loop, char *const *at)
{
    enum { STEP = 512 };
    int last = loop->rank - 1, from_size = fp_dtype_size(loop->from);
    fp_dtype to = loop->dtype, from = loop->from, between = halfway(from, to);
    if (loop->strides[0][last] != loop->size || loop->strides[1][last] != from_size)
        return false;
    if (between == from)
        return cast_directly(to, at[0], from, at[1], loop->dims[last], loop->rounding);
    _Alignas(64) char passing[STEP * sizeof(int64_t)];
    for (int64_t i = 0; i < loop->dims[last]; i += STEP) {
        int64_t count = fp_min(STEP, loop->dims[last] - i);
        if (!cast_directly(between, passing, from, at[1] + i * from_size, count, FP_OVERFLOW) ||
            !cast_directly(to, at[0] + i * loop->size, between, passing, count, loop->rounding))
            return false;
    }
    return true;
}

/* Each operand runs along with the result or stands still. */
static FP_HD void map_of(fp_map_kind map, fp_dtype dtype, int size, char *out, const char *x,
                         bool x_moves, const char *y, bool y_moves, int64_t count)
{
    double still;
    memcpy(&still, x_moves ? y : x, (size_t)size);
    if (x_moves && y_moves)
        for (int64_t i = 0; i < count * size; i += size)
            fp_map_element(map, dtype, out + i, x + i, y + i);
    else if (x_moves)
        for (int64_t i = 0; i < count * size; i += size)
            fp_map_element(map, dtype, out + i, x + i, &still);
    else
        for (int64_t i = 0; i < count * size; i += size)
            fp_map_element(map, dtype, out + i, &still, y + i);
}

/* None of these can fault. */
#define MAPS(X)            \
    X(FP_ADD, FP_F32, 4)   \
    X(FP_SUB, FP_F32, 4)   \
    X(FP_MUL, FP_F32, 4)   \
    X(FP_DIV, FP_F32, 4)   \
    X(FP_MIN, FP_F32, 4)   \
    X(FP_MAX, FP_F32, 4)   \
    X(FP_NEG, FP_F32, 4)   \
    X(FP_ABS, FP_F32, 4)   \
    X(FP_ROUND, FP_F32, 4) \
    X(FP_SQRT, FP_F32, 4)  \
    X(FP_EQUAL, FP_F32, 4) \
    X(FP_LESS, FP_F32, 4)  \
    X(FP_ADD, FP_F64, 8)   \
    X(FP_MUL, FP_F64, 8)   \
    X(FP_ADD, FP_I64, 8)   \
    X(FP_SUB, FP_I64, 8)   \
    X(FP_MUL, FP_I64, 8)

FP_CLONES static bool map_row(fp_map_kind map, fp_dtype dtype, char *out, const char *x,
                              bool x_moves, const char *y, bool y_moves, int64_t count)
{
#define X(MAP, DTYPE, SIZE)                                           \
    if (map == (MAP) && dtype == (DTYPE)) {                           \
        map_of(MAP, DTYPE, SIZE, out, x, x_moves, y, y_moves, count); \
        return true;                                                  \
    }
    MAPS(X)
#undef X
    return false;
}

bool fp_cpu_vector_map(const fp_loop *loop, char *const *at)
{
    int last = loop->rank - 1;
    int64_t x = loop->strides[1][last], y = loop->strides[2][last];
    if (loop->strides[0][last] != loop->size || (x && x != loop->size) || (y && y != loop->size) ||
        (!x && !y))
        return false;
    return map_row(loop->map, loop->dtype, at[0], at[1], x != 0, at[2], y != 0, loop->dims[last]);
}
