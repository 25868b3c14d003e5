/* Dense rows of casts, in a form that the compiler turns into vector code. */
#include "recipe/cpu/cpu.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/size.h"
#include "recipe/formula.h"

/* From, its size, to, its size. Most other pairs are two of these; see `halfway`. */
#define BOTH_WAYS(X, NARROW, SIZE, WIDE, WIDE_SIZE) \
    X(NARROW, SIZE, WIDE, WIDE_SIZE) X(WIDE, WIDE_SIZE, NARROW, SIZE)
#define CASTS(X)                            \
    BOTH_WAYS(X, FP_BF16, 2, FP_F32, 4)     \
    BOTH_WAYS(X, FP_F16, 2, FP_F32, 4)      \
    BOTH_WAYS(X, FP_F64, 8, FP_F32, 4)      \
    BOTH_WAYS(X, FP_F8E4M3FN, 1, FP_F32, 4) \
    BOTH_WAYS(X, FP_F8E5M2, 1, FP_F32, 4)   \
    BOTH_WAYS(X, FP_BOOL, 1, FP_F32, 4)     \
    BOTH_WAYS(X, FP_I8, 1, FP_F32, 4)       \
    BOTH_WAYS(X, FP_U8, 1, FP_F32, 4)       \
    BOTH_WAYS(X, FP_I32, 4, FP_F32, 4)      \
    BOTH_WAYS(X, FP_I64, 8, FP_F32, 4)      \
    BOTH_WAYS(X, FP_I32, 4, FP_F64, 8)      \
    BOTH_WAYS(X, FP_I64, 8, FP_F64, 8)      \
    BOTH_WAYS(X, FP_BOOL, 1, FP_U8, 1)      \
    BOTH_WAYS(X, FP_BOOL, 1, FP_I8, 1)      \
    BOTH_WAYS(X, FP_BOOL, 1, FP_I64, 8)     \
    BOTH_WAYS(X, FP_U32, 4, FP_I64, 8)      \
    BOTH_WAYS(X, FP_U64, 8, FP_I64, 8)      \
    BOTH_WAYS(X, FP_BOOL, 1, FP_I32, 4)     \
    BOTH_WAYS(X, FP_I4, 1, FP_I32, 4)       \
    BOTH_WAYS(X, FP_U4, 1, FP_I32, 4)       \
    BOTH_WAYS(X, FP_I8, 1, FP_I32, 4)       \
    BOTH_WAYS(X, FP_U8, 1, FP_I32, 4)       \
    BOTH_WAYS(X, FP_I16, 2, FP_I32, 4)      \
    BOTH_WAYS(X, FP_U16, 2, FP_I32, 4)      \
    BOTH_WAYS(X, FP_U32, 4, FP_I32, 4)      \
    BOTH_WAYS(X, FP_I64, 8, FP_I32, 4)

#define PAIR(from, to) ((int)(from)*FP_DTYPE_COUNT + (int)(to))

static bool has_loop(fp_dtype from, fp_dtype to)
{
#define X(FROM, IN_SIZE, TO, OUT_SIZE) [PAIR(FROM, TO)] = true,
    static const bool pairs[FP_DTYPE_COUNT * FP_DTYPE_COUNT] = {CASTS(X)};
#undef X
    return pairs[PAIR(from, to)];
}

FP_CLONES static bool cast_row(fp_dtype to, char *restrict out, fp_dtype from,
                               const char *restrict in, int64_t count, fp_rounding rounding)
{
    int faults = 0;
    switch (PAIR(from, to)) {
#define X(FROM, IN_SIZE, TO, OUT_SIZE)                                                           \
    case PAIR(FROM, TO):                                                                         \
        for (int64_t i = 0; i < count; i++)                                                      \
            faults |= !fp_convert(TO, out + i * (OUT_SIZE), FROM, in + i * (IN_SIZE), rounding); \
        break;
        CASTS(X)
#undef X
    default:
        for (int64_t i = 0, in_size = fp_dtype_size(from), size = fp_dtype_size(to); i < count; i++)
            faults |= !fp_convert(to, out + i * size, from, in + i * in_size, rounding);
    }
    return !faults;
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
    int from_bits = fp_integer_bits(from), to_bits = fp_integer_bits(to);
    if (has_loop(from, to))
        return from;
    if (from_bits && to_bits)
        return from == FP_U64 || (to == FP_U64 && from_bits == 32) ? FP_I64 : FP_I32;
    if (from_bits && from_bits < 32 && !has_loop(from, FP_F32))
        return FP_I32;
    bool is_exact = fp_dtype_size(from) <= 2;
    bool rounds_there_anyway = !to_bits && fp_dtype_size(to) < 4;
    return is_exact || rounds_there_anyway ? FP_F32 : from;
}

bool fp_cpu_cast(fp_dtype to, char *out, fp_dtype from, const char *in, int64_t count,
                 fp_rounding rounding)
{
    enum { STEP = 512 };
    fp_dtype between = halfway(from, to);
    if (between == from || between == to)
        return cast_directly(to, out, from, in, count, rounding);
    _Alignas(64) char passing[STEP * sizeof(int64_t)];
    for (int64_t i = 0; i < count; i += STEP) {
        int64_t some = fp_min(STEP, count - i);
        if (!cast_directly(between, passing, from, in + i * fp_dtype_size(from), some,
                           FP_OVERFLOW) ||
            !fp_cpu_cast(to, out + i * fp_dtype_size(to), between, passing, some, rounding))
            return false;
    }
    return true;
}
