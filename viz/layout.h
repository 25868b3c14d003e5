/* Lays DOT out with Graphviz's `dot`, in a child process. */
#ifndef FP_VIZ_LAYOUT_H
#define FP_VIZ_LAYOUT_H

#include <stdio.h>

#include "ir/arena.h"

/* Writes the picture to `out` as `format`: "svg", "png" or "pdf". Fails with FP_UNSUPPORTED if
 * `dot` is missing, fails or takes longer than `limit_ms`; what was written is then of no use. */
FP_MUST_USE fp_status fp_lay_out(fp_arena *arena, const char *dot, const char *format, int limit_ms,
                                 FILE *out, fp_error *err);

#endif
