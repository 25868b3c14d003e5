/* Resize, and Upsample before it. */
#include <math.h>

#include "ops/kinds/meaning.h"
#include "ops/lower/resample.h"
#include "ops/lower/shorthand.h"
#include "recipe/evaluate.h"

enum { ROI = 1, SCALES, SIZES };

/* What the node does to each axis. Scales hold only where the shapes are static. */
typedef struct {
    int count, axes[FP_MAX_RANK]; /* those that the node's lists speak of */
    fp_dim dims[FP_MAX_RANK];
    double scales[FP_MAX_RANK];
} resizing;

static bool is_early(const fp_rule *c)
{
    return c->node->version < 11;
}

static fp_status read_axes(fp_rule *c, resizing *r)
{
    int rank = fp_copy_dims(r->dims, fp_in(c, 0));
    fp_ints axes = fp_attr_ints(c->node, "axes");
    uint32_t mask;
    if (axes.count > 0)
        FP_TRY(fp_axes(c, axes, rank, &mask));
    r->count = axes.count > 0 ? (int)axes.count : rank;
    for (int i = 0; i < r->count; i++)
        r->axes[i] = axes.count > 0 ? (int)((axes.at[i] + rank) % rank) : i;
    for (int i = 0; i < rank; i++)
        r->scales[i] = 1;
    return FP_OK;
}

/* The length is floor(in * scale). Runtimes multiply in float32, the reference in float64. */
static fp_dim scaled_length(fp_rule *c, fp_dim in, double scale)
{
    const int64_t parts = 16;
    double numerator = scale * (double)parts, length = floor((double)in.n * scale);
    if (numerator == floor(numerator) && numerator < 1e9)
        return fp_dim_floor_div(c->dims, fp_dim_mul(c->dims, in, fp_dim_of((int64_t)numerator)),
                                fp_dim_of(parts));
    if (!fp_dim_is_static(in))
        return fp_dim_at_most(c->dims, "it is a length times a fraction",
                              fp_dim_mul(c->dims, in, fp_dim_of((int64_t)ceil(scale))));
    if (length == floorf((float)in.n * (float)scale) && length < (double)FP_DIM_LIMIT)
        return fp_dim_of((int64_t)length);
    return fp_dim_at_most(c->dims, "it depends on a runtime's rounding",
                          fp_dim_of((int64_t)fmin(length + 1, (double)FP_DIM_LIMIT)));
}

static void forget_lengths(fp_rule *c, resizing *r, const char *why)
{
    for (int i = 0; i < r->count; i++)
        r->dims[r->axes[i]] = fp_dim_unknown(c->dims, why);
}

static fp_status by_scales(fp_rule *c, resizing *r)
{
    const fp_attr *listed = fp_attr_find(c->node, "scales");
    fp_ex given = listed && listed->kind == FP_ATTR_FLOATS
                      ? fp_ex_data(c->b, FP_F64, FP_SHAPE(listed->count), listed->reals)
                      : fp_in_leaf(c, is_early(c) ? 1 : SCALES);
    if (!given) {
        forget_lengths(c, r, "the scales to resize by are given at run time");
        return FP_OK;
    }
    if (fp_expr_count(given) != r->count)
        return FP_DECLINE(c, "it does not have one scale an axis");
    for (int i = 0; i < r->count; i++) {
        int axis = r->axes[i];
        r->scales[axis] = fp_leaf_real(given, i);
        if (!(r->scales[axis] > 0 && r->scales[axis] < 1e9))
            return FP_DECLINE(c, "a scale is out of range");
        r->dims[axis] = scaled_length(c, r->dims[axis], r->scales[axis]);
    }
    return FP_OK;
}

/* One scale serves all listed axes: the least or the greatest that the sizes ask for. */
static void keep_aspect(fp_rule *c, resizing *r, bool not_larger)
{
    const fp_dim *in = fp_in(c, 0)->dims;
    double scale = not_larger ? INFINITY : 0;
    for (int i = 0; i < r->count; i++) {
        int axis = r->axes[i];
        if (!fp_dim_is_static(in[axis]) || !fp_dim_is_static(r->dims[axis]) || in[axis].n == 0) {
            forget_lengths(c, r, "it follows an aspect ratio that is not fixed");
            return;
        }
        scale = (not_larger ? fmin : fmax)(scale, r->scales[axis]);
    }
    for (int i = 0; i < r->count; i++) {
        int axis = r->axes[i];
        double length = round(scale * (double)in[axis].n);
        bool is_sure = length == roundf((float)scale * (float)in[axis].n) && fabs(length) < 1e9;
        r->scales[axis] = scale;
        r->dims[axis] = is_sure ? fp_dim_of((int64_t)length)
                                : fp_dim_unknown(c->dims, "it depends on a runtime's rounding");
    }
}

static fp_status by_sizes(fp_rule *c, resizing *r)
{
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    int policy;
    FP_TRY(fp_word_attr(c, "keep_aspect_ratio_policy", policies, &policy));
    fp_elements sizes = fp_in_elements(c, SIZES);
    if (sizes.count != r->count) {
        forget_lengths(c, r, "the sizes to resize to are given at run time");
        return FP_OK;
    }
    for (int i = 0; i < r->count; i++) {
        int axis = r->axes[i];
        r->scales[axis] = (double)sizes.at[i].n / (double)fp_max(r->dims[axis].n, 1);
        r->dims[axis] = sizes.at[i];
    }
    if (policy != 0)
        keep_aspect(c, r, policy == 1);
    return FP_OK;
}

/* An empty tensor stands for an omitted one. */
static bool is_given(const fp_rule *c, int index)
{
    const fp_type *list = fp_in(c, index);
    return list && !(list->rank == 1 && fp_dim_is(list->dims[0], 0));
}

static fp_status read_resizing(fp_rule *c, resizing *r)
{
    FP_TRY(read_axes(c, r));
    if (is_given(c, SIZES))
        return by_sizes(c, r);
    if (is(fp_attr_text(c->node, "coordinate_transformation_mode", ""), "tf_crop_and_resize"))
        return FP_DECLINE(c, "runtimes differ on the size of a scaled crop");
    return by_scales(c, r);
}

static fp_status resize_shape(fp_rule *c)
{
    resizing r;
    FP_TRY(read_resizing(c, &r));
    return fp_set_out(c, 0, fp_in(c, 0)->dtype, fp_in(c, 0)->rank, r.dims);
}

static fp_status read_method(fp_rule *c, fp_resampling *how)
{
    static const char *const filters[] = {"nearest", "linear", "cubic", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    static const char *const mappings[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    int filter, nearest, coordinates;
    FP_TRY(fp_word_attr(c, "mode", filters, &filter));
    FP_TRY(fp_word_attr(c, "nearest_mode", roundings, &nearest));
    FP_TRY(fp_word_attr(c, "coordinate_transformation_mode", mappings, &coordinates));
    *how = (fp_resampling){
        .filter = (fp_filter)filter,
        .nearest = is_early(c) ? FP_ALWAYS_DOWN : (fp_nearest)nearest,
        .coordinates = is_early(c) ? FP_ASYMMETRIC : (fp_coordinates)coordinates,
        .antialias = flag(c, "antialias"),
        .exclude_outside = flag(c, "exclude_outside"),
        .cubic_a = fp_attr_float(c->node, "cubic_coeff_a", -0.75),
        .extrapolation = fp_attr_float(c->node, "extrapolation_value", 0),
        .crop_end = 1,
    };
    return how->filter == FP_NEAREST ? FP_OK : fp_nn_need_floats(c);
}

/* Why runtimes would not agree on resizing an axis of length `n` in this way, or NULL. */
static const char *dispute(const fp_rule *c, const fp_resampling *how, int64_t n)
{
    bool is_whole = fabs(how->scale * (double)n - (double)how->count) < 1e-6;
    if (is_early(c) && how->filter == FP_NEAREST && how->scale < 1)
        return "shrinking before opset 11";
    if (how->coordinates == FP_ALIGN_CORNERS && !is_whole)
        return "aligned corners when the scaled length is not whole";
    if (how->scale == 1 && (how->crop_start != 0 || how->crop_end != 1))
        return "cropping to the same length";
    if (how->scale != 1 && how->count == n &&
        (how->antialias || fp_type_same_shape(fp_in(c, 0), fp_out(c, 0))))
        return "scaling to the same length";
    return NULL;
}

static fp_status resize_lower(fp_rule *c)
{
    resizing r;
    fp_resampling how;
    FP_TRY(read_resizing(c, &r));
    FP_TRY(read_method(c, &how));
    bool crops = how.coordinates == FP_CROP_AND_RESIZE;
    fp_ex y = fp_in_expr(c, 0), roi = crops ? fp_in_leaf(c, ROI) : NULL;
    if (crops && (!roi || fp_expr_count(roi) != 2 * r.count))
        return FP_DECLINE(c, "its crop does not have two ends an axis");
    for (int i = 0; i < r.count; i++) {
        int axis = r.axes[i];
        int64_t n = fp_in(c, 0)->dims[axis].n;
        how.count = r.dims[axis].n;
        how.scale = r.scales[axis];
        if (crops) {
            how.crop_start = fp_leaf_real(roi, i);
            how.crop_end = fp_leaf_real(roi, r.count + i);
        }
        const char *matter = dispute(c, &how, n);
        if (matter)
            return FP_DECLINE(c, "runtimes differ on %s", matter);
        if (how.scale != 1)
            y = fp_nn_resample(c->b, y, axis, &how);
    }
    return fp_set_expr(c, 0, y);
}

/* Sizes that are given for every axis leave no doubt of the scales. */
static bool scales_are_whole(fp_rule *c)
{
    resizing r;
    if (fp_has_in(c, SIZES))
        return !fp_attr_find(c->node, "axes") &&
               strcmp(fp_attr_text(c->node, "keep_aspect_ratio_policy", "stretch"), "stretch") == 0;
    bool are_whole = read_resizing(c, &r) == FP_OK;
    for (int i = 0; are_whole && i < r.count; i++)
        are_whole = r.scales[r.axes[i]] == floor(r.scales[r.axes[i]]);
    return are_whole;
}

/* An element's place is the same whatever the size only for these ways of counting. */
static fp_status resize_read(fp_rule *c, fp_meaning *m)
{
    fp_resampling how;
    FP_TRY(read_method(c, &how));
    if (m->result.rank != m->x->type.rank)
        return FP_DECLINE(c, "the shape of its result is not known");
    for (int axis = 0; axis < m->result.rank; axis++)
        m->axes |= (uint32_t)!fp_dim_same(m->result.dims[axis], m->x->type.dims[axis]) << axis;
    bool is_regular = (how.coordinates == FP_HALF_PIXEL || how.coordinates == FP_ASYMMETRIC ||
                       how.coordinates == FP_PYTORCH_HALF_PIXEL) &&
                      scales_are_whole(c);
    m->resize_reach = !is_regular || how.antialias ? -1 : how.filter == FP_CUBIC ? 2 : 1;
    return FP_OK;
}

static const fp_op rows[] = {
    ROW("Upsample", 7, 1, 2, .shape = resize_shape, .lower = resize_lower, .read = resize_read,
        .kind = FP_KIND_RESIZE),
    ROW("Resize", 10, 1, 4, .shape = resize_shape, .lower = resize_lower, .read = resize_read,
        .kind = FP_KIND_RESIZE),
};

FP_FAMILY(fp_resize_ops, "", rows);
