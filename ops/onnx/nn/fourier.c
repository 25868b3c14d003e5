/* DFT and STFT, as products with matrices of cosines and sines in float64. A signal's last axis
 * holds a real part, and may hold an imaginary one. */
#include <math.h>

#include "ops/lower/shorthand.h"

/* The work is quadratic in the length, so longer transforms are left to the runtime. */
#define MAX_LENGTH 8192

static fp_dim half_spectrum(fp_rule *c, fp_dim length)
{
    return fp_dim_add(c->dims, fp_dim_floor_div(c->dims, length, fp_dim_of(2)), fp_dim_of(1));
}

/* The first `count` terms of the transform of `length` of x[..., samples, parts]. */
static fp_ex transform(fp_builder *b, fp_ex x, int64_t length, int64_t count, bool inverse)
{
    if (!x)
        return NULL;
    int axis = x->rank - 2, last = x->rank - 1;
    if (length < 1 || length > MAX_LENGTH || x->dims[last] < 1 || x->dims[last] > 2)
        return fp_ex_refuse(b, "its signal is empty, too long, or neither real nor complex");
    int64_t samples = fp_min(x->dims[axis], length);
    x = fp_ex_cast(b, fp_ex_slice(b, x, axis, 0, samples, 1), FP_F64);
    fp_ex turns = times(b, fp_ex_iota(b, samples, 0, 2), fp_ex_iota(b, count, 1, 2));
    turns = fp_ex_cast(b, fp_ex_scalar(b, FP_MOD, turns, (double)length), FP_F64);
    fp_ex angles = scaled(b, turns, (inverse ? 2 : -2) * M_PI / (double)length);
    fp_ex cosines = fp_ex_unary(b, FP_COS, angles), sines = fp_ex_unary(b, FP_SIN, angles);
    fp_ex real = pick(b, x, last, 0);
    fp_ex re = fp_nn_matmul(b, real, cosines), im = fp_nn_matmul(b, real, sines);
    if (x && x->dims[last] == 2) {
        fp_ex imaginary = pick(b, x, last, 1);
        re = minus(b, re, fp_nn_matmul(b, imaginary, sines));
        im = plus(b, im, fp_nn_matmul(b, imaginary, cosines));
    }
    fp_ex y = joined(b, fp_ex_unsqueeze(b, re, last), fp_ex_unsqueeze(b, im, last), last);
    return inverse ? fp_ex_scalar(b, FP_DIV, y, (double)length) : y;
}

/* The real signal of a half spectrum. Each term but the two ends stands for its mirror image too.
 */
static fp_ex real_inverse(fp_builder *b, fp_ex x, int64_t length)
{
    if (!x)
        return NULL;
    int axis = x->rank - 2;
    int64_t terms = fp_min(x->dims[axis], length / 2 + 1);
    fp_ex twice = scaled(b, fp_ex_iota(b, terms, 0, 2), 2);
    x = fp_ex_widen(b, fp_ex_slice(b, x, axis, 0, terms, 1));
    x = fp_ex_select(b, within(b, twice, 1, (double)(length - 1)), scaled(b, x, 2), x);
    return fp_ex_slice(b, transform(b, x, length, length, true), axis + 1, 0, 1, 1);
}

static bool gives_reals(const fp_rule *c)
{
    return flag(c, "inverse") && flag(c, "onesided");
}

static fp_status read_dft(fp_rule *c, int *axis, fp_dim *length)
{
    const fp_type *x = fp_in(c, 0);
    int64_t given = c->node->version < 20 ? fp_attr_int(c->node, "axis", 1) : -2;
    FP_TRY(fp_need_rank(c, 0, 2, FP_MAX_RANK));
    if (fp_has_in(c, 2) && !fp_in_int(c, 2, &given))
        return FP_DECLINE(c, "its axis is given at run time");
    FP_TRY(fp_axis(c, given, x->rank, axis));
    if (*axis == x->rank - 1)
        return FP_DECLINE(c, "its axis is that of the real and imaginary parts");
    *length = x->dims[*axis];
    if (fp_has_in(c, 1))
        *length = fp_nn_in_size(c, 1);
    else if (gives_reals(c))
        *length = fp_dim_sub(c->dims, fp_dim_add(c->dims, *length, *length), fp_dim_of(2));
    return FP_OK;
}

static fp_status dft_shape(fp_rule *c)
{
    fp_dim dims[FP_MAX_RANK], length;
    int rank = fp_copy_dims(dims, fp_in(c, 0)), axis;
    FP_TRY(read_dft(c, &axis, &length));
    dims[axis] = flag(c, "onesided") && !flag(c, "inverse") ? half_spectrum(c, length) : length;
    dims[rank - 1] = fp_dim_of(gives_reals(c) ? 1 : 2);
    return fp_set_out(c, 0, fp_in(c, 0)->dtype, rank, dims);
}

static fp_status dft_lower(fp_rule *c)
{
    fp_dim length;
    int axis, inner = fp_in(c, 0)->rank - 2;
    FP_TRY(read_dft(c, &axis, &length));
    fp_ex x = fp_ex_move_axis(c->b, fp_in_expr(c, 0), axis, inner);
    fp_ex y = gives_reals(c)
                  ? real_inverse(c->b, x, length.n)
                  : transform(c->b, x, length.n, fp_out(c, 0)->dims[axis].n, flag(c, "inverse"));
    return fp_set_expr(c, 0, fp_ex_move_axis(c->b, y, inner, axis));
}

enum { SIGNAL, FRAME_STEP, WINDOW, FRAME_LENGTH };

static fp_status read_frames(fp_rule *c, fp_dim *length, fp_dim *step)
{
    FP_TRY(fp_need_rank(c, SIGNAL, 2, 3));
    FP_TRY(fp_need_rank(c, WINDOW, 1, 1));
    if (!fp_has_in(c, WINDOW) && !fp_has_in(c, FRAME_LENGTH))
        return FP_DECLINE(c, "it has neither a window nor a frame length");
    *length =
        fp_has_in(c, FRAME_LENGTH) ? fp_nn_in_size(c, FRAME_LENGTH) : fp_in(c, WINDOW)->dims[0];
    *step = fp_nn_in_size(c, FRAME_STEP);
    fp_dim slack = fp_dim_sub(c->dims, fp_in(c, SIGNAL)->dims[1], *length);
    if (fp_dim_range(*step).high < 1 || fp_dim_range(slack).high < 0)
        return FP_DECLINE(c, "its frames do not fit its signal");
    return FP_OK;
}

static fp_status stft_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, SIGNAL);
    fp_dim length, step;
    FP_TRY(read_frames(c, &length, &step));
    fp_dim later = fp_dim_floor_div(c->dims, fp_dim_sub(c->dims, x->dims[1], length), step);
    return SET_OUT(c, 0, x->dtype, x->dims[0], fp_dim_add(c->dims, later, fp_dim_of(1)),
                   fp_attr_int(c->node, "onesided", 1) ? half_spectrum(c, length) : length,
                   fp_dim_of(2));
}

static fp_status stft_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    fp_dim length, step;
    FP_TRY(read_frames(c, &length, &step));
    fp_shape shape = fp_out_shape(c, 0);
    fp_ex x = fp_ex_cast(b, fp_in_expr(c, SIGNAL), FP_F64);
    if (x && x->rank == 2)
        x = fp_ex_unsqueeze(b, x, 2);
    fp_ex frames = fp_ex_windows(b, x, 1, shape.dims[1], step.n, length.n, 1);
    frames = transposed(b, with_optional(c, FP_MUL, frames, WINDOW));
    return fp_set_expr(c, 0, transform(b, frames, length.n, shape.dims[2], false));
}

static const fp_op rows[] = {
    ROW("DFT", 17, 1, 3, .shape = dft_shape, .lower = dft_lower),
    ROW("STFT", 17, 2, 4, .shape = stft_shape, .lower = stft_lower),
};

FP_FAMILY(fp_fourier_ops, "", rows);
