/* Elementary functions, computed in f64 by vector versions, which may be off by a few units in the
 * last place. Rounding to f32 hides that: powers and logarithms that should be whole numbers are,
 * and results hardly ever differ from one processor or library to the next. Nothing hides it in
 * f64, whose powers and logarithms are therefore left to the scalar versions. */
#include "recipe/cpu/cpu.h"

#include <math.h>

/* glibc's libmvec has a vector version of each, which the compiler calls once it is told so. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#if __GLIBC_PREREQ(2, 35)
#define VECTORS __attribute__((simd("notinbranch")))
VECTORS double exp(double), expm1(double), log(double), log1p(double), log2(double), log10(double);
VECTORS double sin(double), cos(double), tan(double), asin(double), acos(double), atan(double);
VECTORS double sinh(double), cosh(double), tanh(double), asinh(double), acosh(double),
    atanh(double);
VECTORS double erf(double), pow(double, double), atan2(double, double);
#endif
#endif

#include "recipe/formula.h"

/* A multiple of every vector's length, so that no element is left over for the scalar version. */
enum { GROUP = 64 };

/* Vector versions hand a negative base to the scalar one, so the sign is found apart. */
static FP_HD double power(double x, double y)
{
    double size = pow(fabs(x), y);
    bool is_whole = trunc(y) == y, is_odd = is_whole & (trunc(y / 2) * 2 != y);
    bool is_undefined = (x < 0) & (x > -INFINITY) & !is_whole;
    return is_undefined ? NAN : is_odd ? copysign(size, x) : size;
}

static FP_HD void group_of(fp_map_kind map, double *restrict x, const double *restrict y)
{
    bool unused;
    for (int i = 0; fp_map_is_elementary(map) && i < GROUP; i++)
        x[i] = map == FP_POW ? power(x[i], y[i])
                             : fp_map_f64(map, x[i], map == FP_ATAN2 ? y[i] : 0, &unused);
}

FP_CLONES static void group(fp_map_kind map, double *restrict x, const double *restrict y)
{
#define FP_FLOAT_MAP(name, ...)    \
    case FP_##name:                \
        group_of(FP_##name, x, y); \
        break;
#define FP_ANY_MAP FP_FLOAT_MAP
#define FP_INT_MAP(...)
    switch (map) {
#include "recipe/maps.def"
    default:
        break;
    }
}

static FP_HD void widen(double *restrict wide, const char *in, int64_t count, int size)
{
    for (int64_t i = 0; i < count; i++)
        wide[i] = size == 4 ? FP_ELEMENT(float, in + i * size) : FP_ELEMENT(double, in + i * size);
    for (int64_t i = count; i < GROUP; i++)
        wide[i] = 1;
}

static FP_HD void up_to_a_group(fp_map_kind map, char *out, const char *x, const char *y,
                                int64_t count, int size)
{
    _Alignas(64) double xs[GROUP], ys[GROUP];
    widen(xs, x, count, size);
    bool is_binary = map == FP_POW || map == FP_ATAN2;
    if (is_binary)
        widen(ys, y, count, size);
    group(map, xs, is_binary ? ys : NULL);
    for (int64_t i = 0; i < count; i++)
        if (size == 4)
            FP_ELEMENT(float, out + i * size) = fp_canonical_f32((float)xs[i]);
        else
            FP_ELEMENT(double, out + i * size) = fp_canonical_f64(xs[i]);
}

static FP_HD void in_groups_of(fp_map_kind map, char *out, const char *x, const char *y,
                               int64_t count, int size)
{
    const int64_t step = (int64_t)GROUP * size;
    for (; count >= GROUP; count -= GROUP, out += step, x += step, y += step)
        up_to_a_group(map, out, x, y, GROUP, size);
    if (count > 0)
        up_to_a_group(map, out, x, y, count, size);
}

FP_CLONES static void in_groups(fp_map_kind map, fp_dtype dtype, char *out, const char *x,
                                const char *y, int64_t count)
{
    if (dtype == FP_F32)
        in_groups_of(map, out, x, y, count, sizeof(float));
    else
        in_groups_of(map, out, x, y, count, sizeof(double));
}

bool fp_cpu_has_elementary(fp_map_kind map, fp_dtype dtype)
{
    bool may_be_whole = map == FP_POW || map == FP_LOG || map == FP_LOG2 || map == FP_LOG10;
    return fp_map_is_elementary(map) && (dtype == FP_F32 || (dtype == FP_F64 && !may_be_whole));
}

void fp_cpu_elementary(fp_map_kind map, fp_dtype dtype, char *out, const char *x, const char *y,
                       int64_t count)
{
    in_groups(map, dtype, out, x, y, count);
}
