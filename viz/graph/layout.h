/* Lays DOT out with Graphviz's `dot`, in a child process. */
#ifndef FP_VIZ_GRAPH_LAYOUT_H
#define FP_VIZ_GRAPH_LAYOUT_H

#include <stdio.h>

#include "base/arena.h"

typedef struct {
    int64_t budget_bytes; /* for this process and `dot` together; or FP_NO_SIZE */
    int64_t held_bytes;   /* by this process */
} fp_layout_room;

/* Writes the picture to `out` as `format`: "svg", "png" or "pdf". Fails with FP_UNSUPPORTED if
 * `dot` is missing, fails, takes over half a minute, or would take more memory than there is room
 * for; what was written is then of no use. */
FP_MUST_USE fp_status fp_lay_out(fp_arena *arena, const char *dot, const char *format,
                                 fp_layout_room room, FILE *out, fp_error *err);

#endif
