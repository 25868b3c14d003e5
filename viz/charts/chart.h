/* What the SVG charts share: a page, and plots with steps along and bytes up. */
#ifndef FP_VIZ_CHARTS_CHART_H
#define FP_VIZ_CHARTS_CHART_H

#include <stdio.h>

#include "viz/facts/facts.h"

enum { FP_CHART_WIDTH = 1100, FP_PLOT_LEFT = 76, FP_PLOT_WIDTH = 1000 };

typedef struct {
    FILE *out;
    const fp_view *view;
    int top, height; /* on the page */
    int64_t most;    /* the bytes at its top */
} fp_plot;

/* Opens the page, with a title and a line under it. Ends with fp_chart_end. */
void fp_chart_begin(FILE *out, int height, fp_cell title, const char *subtitle);
void fp_chart_end(FILE *out);

/* Printable text, with a halo so that it reads over anything. `anchor` is SVG's text-anchor. */
void fp_chart_text(FILE *out, double x, double y, const char *anchor, const char *colour,
                   const char *text);
/* Printable text on a strip of colour that begins, or else ends, at x. */
void fp_chart_tag(FILE *out, double x, double y, bool goes_right, const char *colour,
                  const char *text);
/* An entry of a legend, at *x, which moves on. */
void fp_chart_key(FILE *out, double *x, double y, const char *colour, const char *text);

/* Where a step begins, and where a size lies; at the edge for what is outside the plot. */
double fp_plot_x(const fp_plot *plot, double step);
double fp_plot_y(const fp_plot *plot, int64_t bytes);
/* Is a step in the left half? Its labels then go to its right. */
bool fp_plot_is_left(const fp_plot *plot, int step);
/* One for each step, or for each pixel if there are more steps than that. */
int fp_plot_columns(const fp_plot *plot);

typedef struct {
    int64_t low, high; /* bytes; empty unless `high` is the greater */
} fp_plot_span;

/* Fills each column's extent. `attributes` is more markup for the path. */
void fp_plot_band(const fp_plot *plot, const fp_plot_span *extents, const char *colour,
                  const char *attributes);
/* Fills one extent across the plot. */
void fp_plot_slab(const fp_plot *plot, fp_plot_span extent, const char *colour);
/* What is drawn between these two stays with its step when the report zooms. */
void fp_plot_pin(const fp_plot *plot, double step);
void fp_plot_unpin(const fp_plot *plot);
/* Grid lines and their sizes: to go behind the data. */
void fp_plot_grid(const fp_plot *plot);
/* Are there cuts between partitions, and not so many that they would hide the plot? */
bool fp_shows_cuts(const fp_view *view);
/* The frame, which the report takes clicks on. */
void fp_plot_frame(const fp_plot *plot);
/* The same, after the cuts between partitions and a line through the peak. */
void fp_plot_marks(const fp_plot *plot);
/* A dashed line across, with a label. */
void fp_plot_level(const fp_plot *plot, int64_t bytes, const char *colour, const char *text);
/* Under the plot, in 50 pixels: step numbers, and the modules that they belong to. */
void fp_plot_steps(const fp_plot *plot);

/* turns.c: do the partitions' weights come and go? And a plot of when they do. */
bool fp_takes_turns(const fp_view *view);
void fp_plot_turns(FILE *out, const fp_view *view, int top, int height);

#endif
