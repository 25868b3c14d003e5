/* The ways to show a plan. Each streams to `out`, takes its temporaries from the view's arena, and
 * writes numbers as the thread's locale does, which the caller sets to "C". */
#ifndef FP_VIZ_VIZ_H
#define FP_VIZ_VIZ_H

#include <stdio.h>

#include "viz/facts/view.h"

/* About 20 lines that lead with the answer; more if the view is verbose. */
void fp_draw_summary(FILE *out, const fp_view *view);

/* The pictures need the view's modules. Each marks what changed, if the view has a diff. */

/* The graph under the verdict and its tables, for Graphviz to lay out. */
void fp_draw_dot(FILE *out, const fp_view *view);

/* SVG: memory over the steps, and the buffers' offsets over the steps. */
void fp_draw_timeline(FILE *out, const fp_view *view);
void fp_draw_arena(FILE *out, const fp_view *view);
/* SVG: the peak against the sizes of a sweep. */
void fp_draw_sweep(FILE *out, const fp_view *view);

/* One HTML page that needs no other file. */
void fp_draw_report(FILE *out, const fp_view *view);

#endif
