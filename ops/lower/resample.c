/* Resizing along one axis: each element of the result is a weighted sum of a few of the input. The
 * places and weights are tabulated here, and the recipe takes and sums. */
#include "ops/lower/resample.h"

#include <math.h>

#include "ops/lower/shorthand.h"

/* The tables belong to the graph's memory, so they have to stay small. */
#define MAX_TABLE 65536

/* Where element `i` of the result lies in an input of length `n`. Runtimes work in float32 and the
 * standard's reference in float64, so the formulas are stated for both. */
#define DEFINE_SOURCE(name, T)                                                             \
    static T name(const fp_resampling *how, T i, T n)                                      \
    {                                                                                      \
        T scale = (T)how->scale, count = (T)how->count, half = (T)0.5;                     \
        T start = (T)how->crop_start, end = (T)how->crop_end;                              \
        switch (how->coordinates) {                                                        \
        case FP_HALF_PIXEL_SYMMETRIC:                                                      \
            return n / 2 * (1 - count / (scale * n)) + (i + half) / scale - half;          \
        case FP_PYTORCH_HALF_PIXEL:                                                        \
            return count > 1 ? (i + half) / scale - half : 0;                              \
        case FP_ALIGN_CORNERS:                                                             \
            return count > 1 ? i * (n - 1) / (count - 1) : 0;                              \
        case FP_ASYMMETRIC:                                                                \
            return i / scale;                                                              \
        case FP_TF_HALF_PIXEL:                                                             \
            return (i + half) / scale;                                                     \
        case FP_CROP_AND_RESIZE:                                                           \
            return count > 1 ? start * (n - 1) + i * (end - start) * (n - 1) / (count - 1) \
                             : half * (start + end) * (n - 1);                             \
        default:                                                                           \
            return (i + half) / scale - half;                                              \
        }                                                                                  \
    }

DEFINE_SOURCE(source, double)
DEFINE_SOURCE(rough_source, float)

static int64_t inside(double place, int64_t n)
{
    return (int64_t)fmin(fmax(place, 0), (double)(n - 1));
}

static int64_t nearest(fp_nearest mode, double place, int64_t n)
{
    const double rounded[] = {ceil(place - 0.5), floor(place + 0.5), floor(place), ceil(place)};
    return inside(rounded[mode], n);
}

static fp_ex take_nearest(fp_builder *b, fp_arena *scratch, fp_ex x, int axis,
                          const fp_resampling *how)
{
    int64_t n = x->dims[axis], *places = FP_NEW(scratch, int64_t, how->count);
    /* For symmetric coordinates onnxruntime mixes the two precisions, so ties get a margin. */
    bool is_mixed = how->coordinates == FP_HALF_PIXEL_SYMMETRIC && (float)how->scale != how->scale;
    double margin = is_mixed ? 1e-6 * (double)n : 0;
    for (int64_t i = 0; i < how->count; i++) {
        double place = source(how, (double)i, (double)n);
        places[i] = nearest(how->nearest, place - margin, n);
        if (places[i] != nearest(how->nearest, place + margin, n) ||
            places[i] != nearest(how->nearest, rough_source(how, (float)i, (float)n), n))
            return fp_ex_refuse(b, "which element is nearest depends on a runtime's rounding");
    }
    return fp_ex_take(b, x, fp_ex_data(b, FP_I64, FP_SHAPE(how->count), places), axis);
}

static double filter_weight(fp_filter filter, double cubic_a, double distance)
{
    double d = fabs(distance), a = cubic_a;
    if (filter == FP_LINEAR)
        return fmax(1 - d, 0);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
}

/* Antialiasing widens the filter by the factor that the axis shrinks. */
static double sharpness(const fp_resampling *how)
{
    return how->antialias ? fmin(how->scale, 1) : 1;
}

static void fill_taps(const fp_resampling *how, double centre, int64_t n, int64_t taps,
                      int64_t *places, double *weights)
{
    double sum = 0, first = floor(centre) - (double)taps / 2 + 1;
    for (int64_t k = 0; k < taps; k++) {
        double place = first + (double)k;
        places[k] = inside(place, n);
        if (!how->exclude_outside || (double)places[k] == place)
            weights[k] =
                filter_weight(how->filter, how->cubic_a, (place - centre) * sharpness(how));
        sum += weights[k];
    }
    for (int64_t k = 0; k < taps && sum != 0; k++)
        weights[k] /= sum;
}

static fp_ex weigh_taps(fp_builder *b, fp_arena *scratch, fp_ex x, int axis,
                        const fp_resampling *how)
{
    double width = 2 * ceil((how->filter == FP_CUBIC ? 2 : 1) / sharpness(how));
    if (!(width * fmax((double)how->count, 1) <= MAX_TABLE))
        return fp_ex_refuse(b, "its filter is too wide");
    int64_t n = x->dims[axis], taps = (int64_t)width;
    int64_t *places = FP_NEW(scratch, int64_t, how->count * taps);
    double *weights = FP_NEW(scratch, double, how->count *taps);
    for (int64_t i = 0; i < how->count; i++)
        fill_taps(how, source(how, (double)i, (double)n), n, taps, places + i * taps,
                  weights + i * taps);
    fp_shape table = FP_SHAPE(how->count, taps);
    fp_ex samples = fp_ex_widen(b, fp_ex_take(b, x, fp_ex_data(b, FP_I64, table, places), axis));
    fp_ex factors = cast_like(b, fp_ex_data(b, FP_F64, table, weights), samples);
    for (int i = axis + 1; i < x->rank; i++)
        factors = fp_ex_unsqueeze(b, factors, 2);
    /* Runtimes differ on whether a weight of zero hides an infinity. */
    return fp_nn_not_nan(b, sum_along(b, times(b, samples, factors), axis + 1));
}

/* Replaces what a crop takes from outside an axis of length `n`. */
static fp_ex extrapolate(fp_builder *b, fp_arena *scratch, fp_ex y, int axis, int64_t n,
                         const fp_resampling *how)
{
    uint8_t *outside = FP_NEW(scratch, uint8_t, how->count);
    for (int64_t i = 0; i < how->count; i++) {
        double place = source(how, (double)i, (double)n);
        float rough = rough_source(how, (float)i, (float)n);
        outside[i] = place < 0 || place > (double)(n - 1);
        if (outside[i] != (rough < 0 || rough > (float)(n - 1)))
            return fp_ex_refuse(b, "where its crop ends depends on a runtime's rounding");
    }
    fp_ex mask =
        fp_nn_along(b, fp_ex_data(b, FP_BOOL, FP_SHAPE(how->count), outside), axis, y->rank);
    return fp_ex_select(b, mask, fp_ex_like(b, y, how->extrapolation), y);
}

fp_ex fp_nn_resample(fp_builder *b, fp_ex x, int axis, const fp_resampling *how)
{
    if (!x)
        return NULL;
    if (x->dims[axis] == 0 || how->count > MAX_TABLE || !(how->scale > 0))
        return fp_ex_refuse(b, "an axis to resize is empty or too long");
    fp_arena *scratch = fp_arena_child(b->arena);
    fp_ex y = (how->filter == FP_NEAREST ? take_nearest : weigh_taps)(b, scratch, x, axis, how);
    if (y && how->coordinates == FP_CROP_AND_RESIZE)
        y = extrapolate(b, scratch, y, axis, x->dims[axis], how);
    fp_arena_free(scratch);
    return y;
}
