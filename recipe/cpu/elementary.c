/* Elementary functions of f32, computed in f64 and rounded once. That hides the few units in the
 * last place that vector versions may be off by: powers and logarithms that should be whole numbers
 * are, and results hardly ever differ from one processor or library to the next. */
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
enum { GROUP = 32 };

/* Vector versions hand a negative base to the scalar one, so the sign is found apart. */
static FP_HD double power(double x, double y)
{
    double size = pow(fabs(x), y);
    bool is_whole = trunc(y) == y, is_odd = is_whole & (trunc(y / 2) * 2 != y);
    bool is_undefined = (x < 0) & (x > -INFINITY) & !is_whole;
    return is_undefined ? NAN : is_odd ? copysign(size, x) : size;
}

static FP_HD void group_of(fp_map_kind map, float *restrict out, const float *x, const float *y)
{
    bool unused;
    for (int i = 0; fp_map_is_elementary(map) && i < GROUP; i++)
        out[i] = fp_canonical_f32(
            (float)(map == FP_POW ? power(x[i], y[i]) : fp_map_f64(map, x[i], y[i], &unused)));
}

FP_CLONES static void group(fp_map_kind map, float *restrict out, const float *x, const float *y)
{
#define FP_FLOAT_MAP(name, ...)         \
    case FP_##name:                     \
        group_of(FP_##name, out, x, y); \
        break;
#define FP_ANY_MAP FP_FLOAT_MAP
#define FP_INT_MAP(...)
    switch (map) {
#include "recipe/maps.def"
    default:
        break;
    }
}

static FP_HD void up_to_a_group(fp_map_kind map, char *out, const char *x, const char *y,
                                size_t bytes)
{
    float results[GROUP], xs[GROUP], ys[GROUP];
    for (size_t i = bytes / sizeof(float); i < GROUP; i++)
        xs[i] = ys[i] = 1;
    memcpy(xs, x, bytes);
    memcpy(ys, y, bytes);
    group(map, results, xs, ys);
    memcpy(out, results, bytes);
}

FP_CLONES static void in_groups(fp_map_kind map, char *out, const char *x, const char *y,
                                size_t bytes)
{
    const size_t whole = GROUP * sizeof(float);
    size_t at = 0;
    for (; at + whole <= bytes; at += whole)
        up_to_a_group(map, out + at, x + at, y + at, whole);
    if (at < bytes)
        up_to_a_group(map, out + at, x + at, y + at, bytes - at);
}

void fp_cpu_elementary(fp_map_kind map, char *out, const char *x, const char *y, int64_t count)
{
    in_groups(map, out, x, y, (size_t)count * sizeof(float));
}
