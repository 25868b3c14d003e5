/* The attributes that ONNX's convolutions and pools share, and the shapes that follow from them. */
#ifndef FP_OPS_ONNX_NN_WINDOW_H
#define FP_OPS_ONNX_NN_WINDOW_H

#include "ops/kinds/shapes.h"

typedef enum { FP_PADS_GIVEN, FP_PADS_NONE, FP_PADS_SAME_UPPER, FP_PADS_SAME_LOWER } fp_auto_pad;

/* Reads the window of a node whose input 0 is [N, C, space...]. Its size comes from `weights` if
 * the attributes do not give it. Counts are left at 0, and so is automatic padding. */
FP_MUST_USE fp_status fp_window_read(fp_rule *c, const fp_type *weights, fp_window *window,
                                     fp_auto_pad *auto_pad);
/* The length of the result along a spatial axis of length `in`. */
FP_MUST_USE fp_status fp_window_count(fp_rule *c, const fp_slide *slide, fp_auto_pad auto_pad,
                                      fp_dim in, fp_dim *count);
/* The `read` of convolutions and pools. */
fp_status fp_window_meaning(fp_rule *c, fp_meaning *m);
/* For `lower`: reads the window, with its counts and padding settled. */
FP_MUST_USE fp_status fp_window_settle(fp_rule *c, const fp_type *weights, fp_window *window);

/* A list attribute with `count` entries from `least` to INT32_MAX; all `fallback` if absent. */
FP_MUST_USE fp_status fp_window_list(fp_rule *c, const char *name, int count, int64_t least,
                                     int64_t fallback, int64_t *values);

#endif
