/* Reading an image between its pixels, at points that are themselves computed. */
#ifndef FP_OPS_LOWER_INTERPOLATE_H
#define FP_OPS_LOWER_INTERPOLATE_H

#include "ops/lower/resample.h"

/* What lies beyond the image. A mirror stands at the outer edge or the centre of the last pixel. */
typedef enum { FP_ZEROS, FP_BORDER, FP_MIRROR_AT_EDGE, FP_MIRROR_AT_CENTRE } fp_beyond;

/* x[N, C, space...] at P points gives a wide [N, C, P]. `coordinates` has one [N, P] for each axis
 * of the space, in pixels. */
fp_ex fp_nn_interpolate(fp_builder *b, fp_ex x, const fp_ex *coordinates, fp_filter filter,
                        fp_beyond beyond);

#endif
