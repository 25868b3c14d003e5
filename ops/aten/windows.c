/* Convolutions, pools and resizing. */
#include "ops/aten/rule.h"
#include "ops/nn/resample.h"
#include "ops/nn/sliding.h"

/* Entry `axis` of a list that may have one entry for all axes, or none. */
static int64_t entry(const fp_rule *c, const char *name, int axis, int64_t fallback)
{
    fp_ints list = fp_attr_ints(c->node, name);
    return list.count <= 0 ? fallback : list.at[fp_min(axis, list.count - 1)];
}

/* Pools give no `weight`, and their stride defaults to their size. */
static fp_status read_window(fp_rule *c, int rank, fp_ex weight, fp_window *window)
{
    fp_shape out = fp_aten_shape_out(c, 0);
    if (rank < 1 || rank >= out.rank || fp_count(out.dims, out.rank) == 0)
        return FP_DECLINE(c, "its result is empty, or has too few axes");
    window->rank = rank;
    for (int i = 0; i < rank; i++) {
        fp_slide *slide = &window->axes[i];
        slide->size = weight ? weight->dims[2 + i] : entry(c, "kernel_size", i, 0);
        slide->stride = entry(c, "stride", i, weight ? 1 : slide->size);
        slide->dilation = entry(c, "dilation", i, 1);
        slide->before = slide->after = entry(c, "padding", i, 0);
        slide->count = out.dims[out.rank - rank + i];
        if (fp_min(fp_min(slide->size, slide->stride), slide->dilation) < 1 || slide->before < 0 ||
            (slide->size | slide->stride | slide->dilation | slide->before) > INT32_MAX)
            return FP_REJECT(c, "its window is out of range");
        if (is(fp_attr_text(c->node, "padding", ""), "same")) {
            slide->before = (fp_slide_span(slide) - 1) / 2;
            slide->after = fp_slide_span(slide) - 1 - slide->before;
        }
    }
    return FP_OK;
}

static fp_status lower_convolution(fp_rule *c)
{
    fp_builder *b = c->b;
    fp_ex x = fp_aten_self(c), weight = fp_aten_arg(c, "weight");
    int64_t groups = fp_attr_int(c->node, "groups", 1);
    if (!x || !weight || groups < 1)
        return FP_REJECT(c, "its operands or groups are missing");
    fp_window window;
    FP_TRY(read_window(c, weight->rank - 2, weight, &window));
    x = x->rank < weight->rank ? fp_ex_unsqueeze(b, x, 0) : x;
    bool is_transposed = c->node->op->kernel == FP_KERNEL_CONV_TRANSPOSE || flag(c, "transposed");
    fp_ex y = (is_transposed ? fp_nn_conv_transpose : fp_nn_conv)(b, x, weight, groups, &window);
    if (fp_aten_has(c, "bias"))
        y = plus(b, y, fp_nn_along(b, fp_aten_wide(c, "bias"), 1, weight->rank));
    return fp_aten_set(c, 0, y);
}

/* A pool's variant is the number of axes that it moves along. */
static fp_status lower_max_pool(fp_rule *c)
{
    fp_window window;
    FP_TRY(read_window(c, c->node->op->variant, NULL, &window));
    FP_TRY(fp_aten_set(c, 0, fp_nn_max_pool(c->b, fp_aten_self(c), &window)));
    if (!fp_has_out(c, 1))
        return FP_OK;
    return fp_aten_set(c, 1, fp_nn_max_pool_places(c->b, fp_aten_self(c), &window));
}

static fp_status lower_average_pool(fp_rule *c)
{
    fp_window window;
    FP_TRY(read_window(c, c->node->op->variant, NULL, &window));
    fp_ex x = fp_aten_self(c);
    if (fp_aten_has(c, "divisor_override"))
        return fp_aten_set(
            c, 0,
            over(c->b, fp_nn_sum_pool(c->b, x, &window), fp_aten_factor(c, "divisor_override", 1)));
    return fp_aten_set(
        c, 0, fp_nn_average_pool(c->b, x, &window, fp_attr_int(c->node, "count_include_pad", 1)));
}

static fp_status lower_adaptive_average_pool(fp_rule *c)
{
    fp_ex x = fp_aten_self(c);
    fp_shape out = fp_aten_shape_out(c, 0);
    fp_window window = {c->node->op->variant};
    if (!x || x->rank != out.rank || out.rank <= window.rank || fp_expr_count(x) == 0)
        return FP_DECLINE(c, "its input is empty, or has too few axes");
    for (int i = 0; i < window.rank; i++) {
        int axis = out.rank - window.rank + i;
        if (out.dims[axis] == 0 || x->dims[axis] % out.dims[axis] != 0)
            return FP_DECLINE(c, "its windows differ in size");
        int64_t size = x->dims[axis] / out.dims[axis];
        window.axes[i] = (fp_slide){size, size, 1, .count = out.dims[axis]};
    }
    return fp_aten_set(c, 0, fp_nn_average_pool(c->b, x, &window, true));
}

/* The scale that the call gives for a spatial axis, or 0. */
static double given_scale(const fp_rule *c, int axis, int rank)
{
    static const char *const names[] = {"scales_d", "scales_h", "scales_w"};
    const fp_attr *list = fp_attr_find(c->node, "scale_factors");
    if (list && list->kind == FP_ATTR_FLOATS && axis < list->count)
        return list->reals[axis];
    return fp_attr_float(c->node, rank == 1 ? "scales" : names[3 - rank + axis], 0);
}

static fp_status lower_upsample(fp_rule *c)
{
    fp_ex x = fp_aten_self(c);
    fp_shape out = fp_aten_shape_out(c, 0);
    if (!x || x->rank != out.rank || out.rank < 3 || out.rank > 5 || fp_expr_count(x) == 0 ||
        !fp_dtype_is_float(x->dtype))
        return FP_DECLINE(c, "it is computed only for images of floats");
    fp_resampling how = {.filter = (fp_filter)c->node->op->variant, .cubic_a = -0.75};
    how.nearest = FP_ALWAYS_DOWN;
    how.coordinates = how.filter == FP_NEAREST   ? FP_ASYMMETRIC
                      : flag(c, "align_corners") ? FP_ALIGN_CORNERS
                                                 : FP_HALF_PIXEL;
    for (int axis = 2; x && axis < out.rank; axis++) {
        double ratio = (double)out.dims[axis] / (double)x->dims[axis];
        double scale = given_scale(c, axis - 2, out.rank - 2);
        how.count = out.dims[axis];
        how.scale = ratio;
        /* Elsewhere PyTorch's kernels disagree, or hang on how a float rounds. */
        bool is_doubling =
            how.count % x->dims[axis] == 0 && __builtin_popcountll(how.count / x->dims[axis]) == 1;
        if ((scale > 0 && scale != ratio) || (how.filter == FP_NEAREST && !is_doubling))
            return FP_DECLINE(c, "it is not computed at this scale");
        x = fp_nn_resample(c->b, x, axis, &how);
    }
    return fp_aten_set(c, 0, x);
}

#define CONV(name) ATEN(name, .kernel = FP_KERNEL_CONV, .lower = lower_convolution)
#define CONV_TRANSPOSE(name) \
    ATEN(name, .kernel = FP_KERNEL_CONV_TRANSPOSE, .lower = lower_convolution)
#define POOL(name, class, rank, rule) ATEN(name, .kernel = class, .variant = rank, .lower = rule)
#define POOLS(stem, ending, class, rule)                                            \
    POOL(stem "1d" ending, class, 1, rule), POOL(stem "2d" ending, class, 2, rule), \
        POOL(stem "3d" ending, class, 3, rule)
#define NEAREST(name, rule) \
    ATEN(name, .kernel = FP_KERNEL_DENSE, .variant = FP_NEAREST, .lower = rule)
#define UPSAMPLE(name, filter) ATEN(name, .variant = filter, .lower = lower_upsample)

static const fp_op rows[] = {
    CONV("convolution"),
    CONV("_convolution"),
    CONV("conv1d"),
    CONV("conv2d"),
    CONV("conv3d"),
    CONV_TRANSPOSE("conv_transpose1d"),
    CONV_TRANSPOSE("conv_transpose2d"),
    CONV_TRANSPOSE("conv_transpose3d"),
    POOLS("max_pool", "", FP_KERNEL_MAX_POOL, lower_max_pool),
    POOLS("max_pool", "_with_indices", FP_KERNEL_MAX_POOL, lower_max_pool),
    POOLS("avg_pool", "", FP_KERNEL_POOL, lower_average_pool),
    POOLS("adaptive_avg_pool", "", FP_KERNEL_POOL, lower_adaptive_average_pool),
    POOLS("_adaptive_avg_pool", "", FP_KERNEL_POOL, lower_adaptive_average_pool),
    POOLS("adaptive_max_pool", "", FP_KERNEL_MAX_POOL, NULL),
    NEAREST("upsample_nearest1d", lower_upsample),
    NEAREST("upsample_nearest2d", lower_upsample),
    NEAREST("upsample_nearest3d", lower_upsample),
    UPSAMPLE("upsample_linear1d", FP_LINEAR),
    UPSAMPLE("upsample_bilinear2d", FP_LINEAR),
    UPSAMPLE("upsample_trilinear3d", FP_LINEAR),
    UPSAMPLE("upsample_bicubic2d", FP_CUBIC),
    NEAREST("_upsample_nearest_exact1d", NULL),
    NEAREST("_upsample_nearest_exact2d", NULL),
    NEAREST("_upsample_nearest_exact3d", NULL),
    ATEN("_upsample_bilinear2d_aa"),
    ATEN("_upsample_bicubic2d_aa"),
    ATEN("grid_sampler"),
    ATEN("grid_sampler_2d"),
    ATEN("grid_sampler_3d"),
};

FP_FAMILY(fp_aten_windows, "aten", rows);
