/* Operators that read an image at computed points: grids, regions and deformed kernels. */
#include "ops/lower/interpolate.h"
#include "ops/lower/shorthand.h"
#include "ops/onnx/nn/shared.h"
#include "ops/onnx/nn/window.h"

/* x[N, C, space...] and grid[N, points..., axes] give [N, C, points...]. */
fp_status fp_nn_grid_sample_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0), *grid = fp_in(c, 1);
    FP_TRY(fp_need_rank(c, 0, 3, FP_MAX_RANK));
    FP_TRY(fp_need_rank(c, 1, x->rank, x->rank));
    fp_dim dims[FP_MAX_RANK] = {[1] = x->dims[1]};
    FP_TRY(fp_unify(c, x->dims[0], grid->dims[0], &dims[0]));
    for (int i = 2; i < x->rank; i++)
        dims[i] = grid->dims[i - 1];
    return fp_set_out(c, 0, x->dtype, x->rank, dims);
}

/* From a grid's -1 to 1, to pixels. */
static fp_ex in_pixels(fp_builder *b, fp_ex x, double length, bool aligns_corners)
{
    x = fp_ex_scalar(b, FP_ADD, x, 1);
    if (aligns_corners)
        return scaled(b, scaled(b, x, 0.5), length - 1);
    return scaled(b, fp_ex_scalar(b, FP_SUB, scaled(b, x, length), 1), 0.5);
}

static fp_status grid_sample_lower(fp_rule *c)
{
    static const char *const modes[] = {"linear", "cubic", "nearest", "bilinear", "bicubic", NULL};
    static const fp_filter filters[] = {FP_LINEAR, FP_CUBIC, FP_NEAREST, FP_LINEAR, FP_CUBIC};
    fp_builder *b = c->b;
    int mode, beyond;
    FP_TRY(fp_nn_need_floats(c));
    FP_TRY(fp_word_attr(c, "mode", modes, &mode));
    FP_TRY(fp_word_attr(c, "padding_mode", (const char *[]){"zeros", "border", "reflection", NULL},
                        &beyond));
    bool aligns = flag(c, "align_corners");
    if (beyond == FP_MIRROR_AT_EDGE && aligns)
        beyond = FP_MIRROR_AT_CENTRE;
    fp_shape shape = fp_out_shape(c, 0);
    int axes = shape.rank - 2;
    fp_ex grid = fp_ex_reshape(b, wide_in(c, 1),
                               FP_SHAPE(shape.dims[0], fp_count(shape.dims + 2, axes), axes));
    fp_ex coordinates[FP_MAX_RANK];
    for (int i = 0; i < axes; i++) {
        fp_ex at = pick(b, grid, 2, axes - 1 - i);
        /* Runtimes differ on whether the point or its taps are moved to the border. */
        if (filters[mode] == FP_CUBIC && beyond == FP_BORDER)
            at = fp_nn_provided(b, at, within(b, at, -1, 1));
        coordinates[i] = in_pixels(b, at, (double)fp_in(c, 0)->dims[2 + i].n, aligns);
    }
    return fp_set_expr(
        c, 0,
        fp_nn_interpolate(b, fp_in_expr(c, 0), coordinates, filters[mode], (fp_beyond)beyond));
}

/* theta[N, axes, axes + 1] and the size (N, C, space...) give [N, space..., axes]. */
static fp_status affine_grid_shape(fp_rule *c)
{
    fp_elements size = fp_in_elements(c, 1);
    if (size.count != 4 && size.count != 5)
        return FP_DECLINE(c, "its size is not known to have 4 or 5 elements");
    fp_dim dims[5] = {size.at[0]};
    for (int i = 2; i < size.count; i++)
        dims[i - 1] = size.at[i];
    dims[size.count - 1] = fp_dim_of(size.count - 2);
    return fp_set_out(c, 0, fp_in(c, 0)->dtype, size.count, dims);
}

static fp_status affine_grid_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    fp_shape shape = fp_out_shape(c, 0);
    int axes = shape.rank - 2;
    bool aligns = flag(c, "align_corners");
    fp_ex theta = fp_ex_broadcast(b, fp_ex_cast(b, fp_in_expr(c, 0), FP_F64),
                                  FP_SHAPE(shape.dims[0], axes, axes + 1));
    for (int i = 0; i < axes; i++)
        theta = fp_ex_unsqueeze(b, theta, 1);
    fp_ex grid = pick(b, theta, shape.rank, axes);
    for (int i = 0; i < axes; i++) {
        int64_t length = shape.dims[axes - i];
        if (aligns && length == 1)
            return FP_DECLINE(c, "runtimes differ on aligning the corners of one pixel");
        fp_ex place = fp_ex_cast(b, fp_ex_iota(b, length, axes - i, shape.rank), FP_F64);
        place = fp_ex_scalar(b, FP_SUB, scaled(b, place, 2), (double)(length - 1));
        place = fp_ex_scalar(b, FP_DIV, place, (double)(length - aligns));
        grid = plus(b, grid, times(b, place, pick(b, theta, shape.rank, i)));
    }
    return fp_set_expr(c, 0, grid);
}

enum { OFFSETS = 2, DEFORM_BIAS, DEFORM_MASK };

/* Where each tap of each window falls along one axis before it is moved: [taps, windows]. */
static fp_ex undeformed(fp_builder *b, const fp_window *window, int axis)
{
    fp_shape shape = {2 * window->rank};
    for (int i = 0; i < window->rank; i++) {
        shape.dims[i] = window->axes[i].size;
        shape.dims[window->rank + i] = window->axes[i].count;
    }
    const fp_slide *s = &window->axes[axis];
    fp_ex tap = scaled(b, fp_ex_iota(b, s->size, axis, shape.rank), (double)s->dilation);
    fp_ex start =
        scaled(b, fp_ex_iota(b, s->count, window->rank + axis, shape.rank), (double)s->stride);
    fp_ex places =
        fp_ex_broadcast(b, fp_ex_scalar(b, FP_SUB, plus(b, tap, start), (double)s->before), shape);
    return fp_ex_reshape(b, places,
                         FP_SHAPE(fp_count(shape.dims, window->rank),
                                  fp_count(shape.dims + window->rank, window->rank)));
}

/* Samples every tap of every window, and multiplies by the weights as matrices. */
static fp_status deform_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    fp_window window;
    int64_t sets, groups = fp_attr_int(c->node, "group", 1);
    FP_TRY(fp_need_rank(c, 0, 3, 5));
    FP_TRY(fp_window_settle(c, fp_in(c, 1), &window));
    FP_TRY(fp_nn_count_attr(c, "offset_group", 1, &sets));
    fp_ex x = fp_in_expr(c, 0), w = fp_in_expr(c, 1);
    fp_shape y = fp_out_shape(c, 0), image = fp_expr_shape(x);
    int64_t taps = fp_count(w->dims + 2, window.rank), windows = fp_count(y.dims + 2, window.rank);
    image.dims[0] = fp_mul_sat(image.dims[0], sets);
    image.dims[1] /= sets;
    fp_shape points = FP_SHAPE(image.dims[0], fp_mul_sat(taps, windows));
    fp_ex offsets =
        fp_ex_reshape(b, wide_in(c, OFFSETS), FP_SHAPE(image.dims[0], taps, window.rank, windows));
    fp_ex coordinates[FP_MAX_RANK];
    for (int i = 0; i < window.rank; i++) {
        fp_ex moved =
            plus(b, pick(b, offsets, 2, i), cast_like(b, undeformed(b, &window, i), offsets));
        coordinates[i] = fp_ex_reshape(b, moved, points);
    }
    fp_ex samples =
        fp_nn_interpolate(b, fp_ex_reshape(b, x, image), coordinates, FP_LINEAR, FP_ZEROS);
    if (fp_has_in(c, DEFORM_MASK))
        samples = times(b, samples,
                        fp_ex_unsqueeze(b, fp_ex_reshape(b, wide_in(c, DEFORM_MASK), points), 1));
    int64_t inner = fp_mul_sat(w->dims[1], taps);
    fp_ex product =
        fp_nn_matmul(b, fp_ex_reshape(b, w, FP_SHAPE(groups, w->dims[0] / groups, inner)),
                     fp_ex_reshape(b, samples, FP_SHAPE(y.dims[0], groups, inner, windows)));
    return fp_set_expr(c, 0, with_channels(c, FP_ADD, fp_ex_reshape(b, product, y), DEFORM_BIAS));
}

enum { REGIONS = 1, IMAGES };

static fp_status set_regions(fp_rule *c, const int64_t *size)
{
    FP_TRY(fp_need_rank(c, 0, 4, 4));
    FP_TRY(fp_need_rank(c, REGIONS, 2, 2));
    return SET_OUT(c, 0, fp_in(c, 0)->dtype, fp_in(c, REGIONS)->dims[0], fp_in(c, 0)->dims[1],
                   fp_dim_of(size[0]), fp_dim_of(size[1]));
}

static fp_status roi_pool_shape(fp_rule *c)
{
    int64_t size[2];
    FP_TRY(fp_window_list(c, "pooled_shape", 2, 1, 0, size));
    return size[0] ? set_regions(c, size) : FP_DECLINE(c, "attribute 'pooled_shape' is missing");
}

static fp_status roi_align_shape(fp_rule *c)
{
    int64_t size[2];
    FP_TRY(fp_nn_count_attr(c, "output_height", 1, &size[0]));
    FP_TRY(fp_nn_count_attr(c, "output_width", 1, &size[1]));
    return set_regions(c, size);
}

/* Evenly spaced points along one axis of each region, for a lattice [regions, rows, columns]. A
 * region is (left, top, right, bottom). */
static fp_ex across_regions(fp_rule *c, fp_shape lattice, int axis)
{
    fp_builder *b = c->b;
    const char *usual = c->node->version < 16 ? "" : "half_pixel";
    bool is_centred =
        is(fp_attr_text(c->node, "coordinate_transformation_mode", usual), "half_pixel");
    fp_ex ends = scaled(b, wide_in(c, REGIONS), fp_attr_float(c->node, "spatial_scale", 1));
    ends = fp_ex_unsqueeze(b, fp_ex_scalar(b, FP_SUB, ends, is_centred ? 0.5 : 0), 1);
    fp_ex start = fp_ex_slice(b, ends, 2, 2 - axis, 1, 1);
    fp_ex extent = minus(b, fp_ex_slice(b, ends, 2, 4 - axis, 1, 1), start);
    if (!is_centred)
        extent = fp_ex_scalar(b, FP_MAX, extent, 1);
    fp_ex part = fp_ex_scalar(b, FP_ADD,
                              cast_like(b, fp_ex_iota(b, lattice.dims[axis], axis, 3), ends), 0.5);
    fp_ex points =
        plus(b, start, fp_ex_scalar(b, FP_DIV, times(b, part, extent), (double)lattice.dims[axis]));
    return fp_ex_reshape(b, fp_ex_broadcast(b, points, lattice),
                         FP_SHAPE(lattice.dims[0], fp_count(lattice.dims + 1, 2)));
}

/* Averages a square of points in each bin. Points more than a pixel outside count as zero. */
static fp_status roi_align_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    int64_t ratio = fp_attr_int(c->node, "sampling_ratio", 0);
    if (ratio < 1 || ratio > 64 || !is(fp_attr_text(c->node, "mode", "avg"), "avg"))
        return FP_DECLINE(c, "only averages at a fixed sampling ratio are computed");
    fp_shape y = fp_out_shape(c, 0),
             lattice = FP_SHAPE(y.dims[0], y.dims[2] * ratio, y.dims[3] * ratio);
    fp_ex images = fp_nn_along(b, fp_nn_places(b, fp_in_expr(c, IMAGES)), 0, 1);
    fp_ex coordinates[] = {across_regions(c, lattice, 1), across_regions(c, lattice, 2)};
    fp_ex samples = fp_nn_interpolate(b, fp_ex_take(b, fp_in_expr(c, 0), images, 0), coordinates,
                                      FP_LINEAR, FP_BORDER);
    for (int i = 0; i < 2; i++) {
        fp_ex is_near = within(b, coordinates[i], -1, (double)fp_in(c, 0)->dims[2 + i].n);
        samples =
            fp_ex_select(b, fp_ex_unsqueeze(b, is_near, 1), samples, fp_ex_like(b, samples, 0));
    }
    samples = fp_ex_reshape(b, samples,
                            FP_SHAPE(y.dims[0], y.dims[1], y.dims[2], ratio, y.dims[3], ratio));
    return fp_set_expr(c, 0, fp_nn_mean(b, samples, 1U << 3 | 1U << 5));
}

static const fp_op rows[] = {
    ROW("GridSample", 16, 2, 2, .shape = fp_nn_grid_sample_shape, .lower = grid_sample_lower),
    ROW("AffineGrid", 20, 2, 2, .shape = affine_grid_shape, .lower = affine_grid_lower),
    ROW("DeformConv", 19, 3, 5, .shape = fp_nn_conv_shape, .lower = deform_lower),
    ROW("RoiAlign", 10, 3, 3, .shape = roi_align_shape, .lower = roi_align_lower),
    ROW("MaxRoiPool", 1, 2, 2, .shape = roi_pool_shape),
};

FP_FAMILY(fp_sample_ops, "", rows);
