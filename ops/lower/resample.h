/* Resizing along one axis as a recipe, for the operators of any dialect. */
#ifndef FP_OPS_LOWER_RESAMPLE_H
#define FP_OPS_LOWER_RESAMPLE_H

#include "recipe/build.h"

/* These three are as in ONNX's Resize, each with its default first. */
typedef enum { FP_NEAREST, FP_LINEAR, FP_CUBIC } fp_filter;
typedef enum { FP_TIES_DOWN, FP_TIES_UP, FP_ALWAYS_DOWN, FP_ALWAYS_UP } fp_nearest;
typedef enum {
    FP_HALF_PIXEL,
    FP_HALF_PIXEL_SYMMETRIC,
    FP_PYTORCH_HALF_PIXEL,
    FP_ALIGN_CORNERS,
    FP_ASYMMETRIC,
    FP_TF_HALF_PIXEL,
    FP_CROP_AND_RESIZE,
} fp_coordinates;

typedef struct {
    fp_filter filter;
    fp_nearest nearest;
    fp_coordinates coordinates;
    bool antialias, exclude_outside;
    double cubic_a;
    double extrapolation; /* the value outside a crop */

    int64_t count; /* the length of the result */
    double scale;
    double crop_start, crop_end; /* as parts of the axis */
} fp_resampling;

/* Keeps the dtype for FP_NEAREST, and is wide otherwise. */
fp_ex fp_nn_resample(fp_builder *b, fp_ex x, int axis, const fp_resampling *how);

#endif
