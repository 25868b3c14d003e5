/* Tables for spectral analysis: the cosine windows and the mel filter bank. */
#include <math.h>

#include "ops/lower/shorthand.h"

enum { HANN, HAMMING, BLACKMAN };

static fp_dtype table_dtype(const fp_rule *c, int output)
{
    (void)output;
    return fp_dtype_attr(c, "output_datatype", FP_F32);
}

static fp_status set_table(fp_rule *c, fp_ex table)
{
    if (!fp_dtype_is_float(table_dtype(c, 0)))
        return FP_DECLINE(c, "as integers, its values depend on a runtime's rounding");
    return fp_set_expr(c, 0, table);
}

static fp_status window_shape(fp_rule *c)
{
    return SET_OUT(c, 0, table_dtype(c, 0), fp_nn_in_size(c, 0));
}

/* a[0] - a[1] cos(t) + a[2] cos(2 t), over one period. */
static fp_status window_lower(fp_rule *c)
{
    static const double terms[][3] = {
        [HANN] = {0.5, 0.5}, [HAMMING] = {25.0 / 46, 21.0 / 46}, [BLACKMAN] = {0.42, 0.5, 0.08}};
    fp_builder *b = c->b;
    const double given[3] = {fp_attr_float(c->node, "alpha", 0.54F),
                             fp_attr_float(c->node, "beta", 0.46F)};
    int kind = c->node->op->mode;
    const double *a = kind == HAMMING && c->node->version >= 29 ? given : terms[kind];
    int64_t size = fp_out(c, 0)->dims[0].n, period = size - !fp_attr_int(c->node, "periodic", 1);
    if (period < 1)
        return FP_DECLINE(c, "a window of so few elements has no period");
    fp_ex t =
        scaled(b, fp_ex_cast(b, fp_ex_iota(b, size, 0, 1), FP_F64), 2 * M_PI / (double)period);
    fp_ex y = minus(b, scaled(b, fp_ex_unary(b, FP_COS, scaled(b, t, 2)), a[2]),
                    scaled(b, fp_ex_unary(b, FP_COS, t), a[1]));
    return set_table(c, fp_ex_scalar(b, FP_ADD, y, a[0]));
}

enum { BANDS, DFT_LENGTH, SAMPLE_RATE, LOWER_EDGE, UPPER_EDGE, MEL_INPUTS };
enum { MAX_BANDS = 1024 };

static fp_status mel_shape(fp_rule *c)
{
    fp_dim half = fp_dim_floor_div(c->dims, fp_nn_in_size(c, DFT_LENGTH), fp_dim_of(2));
    return SET_OUT(c, 0, table_dtype(c, 0), fp_dim_add(c->dims, half, fp_dim_of(1)),
                   fp_nn_in_size(c, BANDS));
}

/* The bins at which the bands start, peak and end: evenly spaced in mels, and rounded down. */
static fp_status find_corners(fp_rule *c, int64_t count, int64_t bins, double *corners)
{
    double in[MEL_INPUTS];
    for (int i = 0; i < MEL_INPUTS; i++)
        if (!fp_in_real(c, i, &in[i]))
            return FP_DECLINE(c, "input %d is not one number", i);
    double low = log1p(in[LOWER_EDGE] / 700), high = log1p(in[UPPER_EDGE] / 700);
    for (int64_t i = 0; i < count; i++) {
        double hertz = 700 * expm1(low + (high - low) * (double)i / (double)count);
        double bin = (in[DFT_LENGTH] + 1) * hertz / in[SAMPLE_RATE];
        corners[i] = floor(bin * (1 + 1e-6));
        if (corners[i] != floor(bin * (1 - 1e-6)) || bin < 0 || bin >= (double)bins || high < low)
            return FP_DECLINE(c,
                              "a band's edge is out of range, or depends on a runtime's rounding");
    }
    return FP_OK;
}

/* Each band is a triangle over three corners in a row. */
static fp_status mel_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    int64_t bins = fp_out(c, 0)->dims[0].n, bands = fp_out(c, 0)->dims[1].n;
    double found[MAX_BANDS + 2];
    if (bands > MAX_BANDS)
        return FP_DECLINE(c, "it has more than %d bands", MAX_BANDS);
    FP_TRY(find_corners(c, bands + 2, bins, found));
    fp_ex corners = fp_ex_data(b, FP_F64, FP_SHAPE(bands + 2), found);
    fp_ex bin = fp_ex_cast(b, fp_ex_iota(b, bins, 0, 2), FP_F64);
    fp_ex peak = fp_ex_slice(b, corners, 0, 1, bands, 1);
    fp_ex foot = fp_ex_select(b, fp_ex_binary(b, FP_LESS, bin, peak),
                              fp_ex_slice(b, corners, 0, 0, bands, 1),
                              fp_ex_slice(b, corners, 0, 2, bands, 1));
    fp_ex run = fp_ex_scalar(b, FP_MAX, fp_ex_unary(b, FP_ABS, minus(b, foot, peak)), 1);
    fp_ex left = minus(b, run, fp_ex_unary(b, FP_ABS, minus(b, bin, peak)));
    return set_table(c, over(b, fp_ex_scalar(b, FP_MAX, left, 0), run));
}

#define WINDOW(kind) \
    .mode = kind, .shape = window_shape, .dtype = table_dtype, .lower = window_lower

static const fp_op rows[] = {
    ROW("HannWindow", 17, 1, 1, WINDOW(HANN)),
    ROW("HammingWindow", 17, 1, 1, WINDOW(HAMMING)),
    ROW("BlackmanWindow", 17, 1, 1, WINDOW(BLACKMAN)),
    ROW("MelWeightMatrix", 17, 5, 5, .shape = mel_shape, .dtype = table_dtype, .lower = mel_lower),
};

FP_FAMILY(fp_spectral_ops, "", rows);
