/* Each point has a few taps along each axis. Their combinations are gathered, weighed and summed.
 */
#include "ops/lower/interpolate.h"

#include "ops/lower/shorthand.h"

/* Keys' cubic with a = -0.75, for distances up to 2. */
static fp_ex cubic_weight(fp_builder *b, fp_ex d)
{
    const double a = -0.75;
    fp_ex square = times(b, d, d), to_two = fp_ex_scalar(b, FP_SUB, d, 2);
    fp_ex near = times(b, square, fp_ex_scalar(b, FP_SUB, scaled(b, d, a + 2), a + 3));
    fp_ex far = times(b, times(b, to_two, to_two), scaled(b, fp_ex_scalar(b, FP_SUB, d, 1), a));
    return fp_ex_select(b, fp_ex_scalar(b, FP_LESS_EQUAL, d, 1), fp_ex_scalar(b, FP_ADD, near, 1),
                        far);
}

static fp_ex mirrored(fp_builder *b, fp_ex places, int64_t length, bool at_centre)
{
    double period = (double)fp_max(2 * (length - at_centre), 1);
    places = fp_ex_scalar(b, FP_MOD, places, period);
    return fp_ex_binary(b, FP_MIN, places,
                        minus(b, fp_ex_like(b, places, period - !at_centre), places));
}

typedef struct {
    fp_ex places, weights; /* [N, taps, P] */
} taps;

static taps find_taps(fp_builder *b, fp_ex coordinate, int64_t length, fp_filter filter,
                      fp_beyond beyond)
{
    int count = filter == FP_NEAREST ? 1 : filter == FP_LINEAR ? 2 : 4;
    fp_ex at = fp_ex_unsqueeze(b, coordinate, 1);
    fp_ex base = fp_ex_unary(b, filter == FP_NEAREST ? FP_ROUND : FP_FLOOR, at);
    fp_ex offsets = fp_ex_scalar(b, FP_SUB, fp_ex_iota(b, count, 1, 3), filter == FP_CUBIC);
    fp_ex places = plus(b, fp_ex_cast(b, base, FP_I64), offsets);
    fp_ex distance =
        fp_ex_unary(b, FP_ABS, minus(b, minus(b, at, base), cast_like(b, offsets, at)));
    fp_ex weights = filter == FP_CUBIC    ? cubic_weight(b, distance)
                    : filter == FP_LINEAR ? minus(b, fp_ex_like(b, at, 1), distance)
                                          : fp_ex_like(b, at, 1);
    double last = (double)(length - 1);
    if (beyond == FP_ZEROS)
        weights = times(b, weights, cast_like(b, within(b, places, 0, last), at));
    else if (beyond != FP_BORDER)
        places = mirrored(b, places, length, beyond == FP_MIRROR_AT_CENTRE);
    weights = places ? fp_ex_broadcast(b, weights, fp_expr_shape(places)) : NULL;
    return (taps){clamped(b, places, 0, last), weights};
}

/* Combines each tap of `x` with each of `y`. */
static fp_ex crossed(fp_builder *b, fp_map_kind map, fp_ex x, fp_ex y)
{
    fp_ex all = fp_ex_binary(b, map, fp_ex_unsqueeze(b, x, 2), fp_ex_unsqueeze(b, y, 1));
    if (!all)
        return NULL;
    return fp_ex_reshape(b, all, FP_SHAPE(all->dims[0], all->dims[1] * all->dims[2], all->dims[3]));
}

fp_ex fp_nn_interpolate(fp_builder *b, fp_ex x, const fp_ex *coordinates, fp_filter filter,
                        fp_beyond beyond)
{
    if (!x)
        return NULL;
    taps all = {0};
    for (int axis = 2; axis < x->rank; axis++) {
        taps next = find_taps(b, coordinates[axis - 2], x->dims[axis], filter, beyond);
        if (axis > 2) {
            next.places =
                crossed(b, FP_ADD, scaled(b, all.places, (double)x->dims[axis]), next.places);
            next.weights = crossed(b, FP_MUL, all.weights, next.weights);
        }
        all = next;
    }
    if (!all.places)
        return NULL;
    fp_ex flat = fp_ex_reshape(
        b, x, FP_SHAPE(x->dims[0], x->dims[1], 1, fp_count(x->dims + 2, x->rank - 2)));
    fp_ex samples = fp_ex_widen(b, fp_ex_take_along(b, flat, fp_ex_unsqueeze(b, all.places, 1), 3));
    fp_ex weights = cast_like(b, fp_ex_unsqueeze(b, all.weights, 1), samples);
    /* Runtimes differ on whether a weight of zero hides an infinity. */
    return fp_nn_not_nan(b, sum_along(b, times(b, samples, weights), 2));
}
