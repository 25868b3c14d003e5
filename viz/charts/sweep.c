/* The sweep: what the run takes against the first dimension, with a line for each size of the
 * second, and the budget across them. */
#include <stdlib.h>

#include "viz/charts/chart.h"
#include "viz/facts/sweep.h"
#include "viz/facts/words.h"
#include "viz/theme.h"
#include "viz/viz.h"

enum { PLOT_TOP = 84, PLOT_HEIGHT = 340, FOOT = 52, INSET = 40, LEAST_LABEL_GAP = 64 };

typedef struct {
    fp_plot plot;
    fp_sweep_grid grid; /* with its rows in order of size */
} chart;

static int64_t size_at(const chart *c, size_t row)
{
    return fp_grid_point(&c->grid, row, 0)->dims.items[0].value;
}

static double x_of(const chart *c, size_t row)
{
    double least = (double)size_at(c, 0), span = (double)size_at(c, c->grid.rows - 1) - least;
    double share = span > 0 ? ((double)size_at(c, row) - least) / span : 0.5;
    return FP_PLOT_LEFT + INSET + share * (FP_PLOT_WIDTH - 2 * INSET);
}

static double y_of(const chart *c, size_t row, size_t column)
{
    return fp_plot_y(&c->plot, fp_point_bytes(fp_grid_point(&c->grid, row, column)));
}

static const char *line_colour(size_t column)
{
    static const char *const colours[] = {FP_ACTIVATION_COLOUR, FP_WORKSPACE_INK,  FP_FOLDED_COLOUR,
                                          FP_PARTITION_COLOUR,  FP_UNKNOWN_COLOUR, FP_GREY};
    return colours[column % FP_COUNT(colours)];
}

/* Filled if it fits, and hollow if it does not. */
static void put_point(const chart *c, size_t row, size_t column)
{
    const fp_plan_point *point = fp_grid_point(&c->grid, row, column);
    bool fails = point->fits == FP_DOES_NOT_FIT || point->cannot_run;
    fprintf(c->plot.out,
            "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\" fill=\"%s\" stroke=\"%s\" stroke-width=\"2\">"
            "<title>%s</title></circle>\n",
            x_of(c, row), y_of(c, row, column), fails ? FP_PAPER : line_colour(column),
            line_colour(column), fp_size_text(fp_point_bytes(point)).text);
}

static void put_series(const chart *c, size_t column)
{
    fp_arena *arena = c->plot.view->arena;
    size_t last = c->grid.rows - 1;
    fprintf(c->plot.out, "<polyline fill=\"none\" stroke=\"%s\" stroke-width=\"2\" points=\"",
            line_colour(column));
    for (size_t row = 0; row <= last; row++)
        fprintf(c->plot.out, "%.1f,%.1f ", x_of(c, row), y_of(c, row, column));
    fputs("\"/>\n", c->plot.out);
    for (size_t row = 0; row <= last; row++)
        put_point(c, row, column);
    if (c->grid.has_two_dims)
        fp_chart_text(c->plot.out, x_of(c, last) + 9, y_of(c, last, column) + 4, "start",
                      line_colour(column),
                      fp_count_words(arena, c->grid.points[column].dims.items[1].value));
}

/* Sizes along the bottom, as far as there is room. A single line has its figures too. */
static void put_labels(const chart *c)
{
    fp_arena *arena = c->plot.view->arena;
    double drawn = -LEAST_LABEL_GAP, bottom = PLOT_TOP + PLOT_HEIGHT;
    for (size_t row = 0; row < c->grid.rows; row++) {
        double x = x_of(c, row);
        if (x - drawn < LEAST_LABEL_GAP)
            continue;
        drawn = x;
        fp_chart_text(c->plot.out, x, bottom + 17, "middle", FP_GREY,
                      fp_count_words(arena, size_at(c, row)));
        if (c->grid.columns == 1)
            fp_chart_text(c->plot.out, x, y_of(c, row, 0) - 10, "middle", FP_INK,
                          fp_size_words(arena, fp_point_bytes(fp_grid_point(&c->grid, row, 0))));
    }
    fp_chart_text(c->plot.out, FP_PLOT_LEFT + FP_PLOT_WIDTH / 2.0, bottom + 38, "middle", FP_INK,
                  fp_short_name(arena, c->grid.points->dims.items[0].name, 60));
}

static void put_budget(const chart *c, int64_t budget)
{
    const fp_view *view = c->plot.view;
    double y = fp_plot_y(&c->plot, budget);
    fprintf(
        c->plot.out,
        "<path d=\"M%d %.1fh%d\" stroke=\"%s\" stroke-width=\"1.5\" stroke-dasharray=\"6 4\"/>\n",
        FP_PLOT_LEFT, y, FP_PLOT_WIDTH, fp_tone_colour(FP_BAD));
    fp_chart_text(c->plot.out, FP_PLOT_LEFT + 6, y - 6, "start", fp_tone_colour(FP_BAD),
                  fp_run_budget_words(view));
}

static void put_legend(const chart *c)
{
    fp_arena *arena = c->plot.view->arena;
    double x = FP_PLOT_LEFT;
    for (size_t column = 0; c->grid.has_two_dims && column < c->grid.columns && x < FP_PLOT_WIDTH;
         column++) {
        const fp_binding *size = &c->grid.points[column].dims.items[1];
        const char *name = column ? "" : fp_short_name(arena, size->name, 40);
        fp_chart_key(c->plot.out, &x, PLOT_TOP - 14, line_colour(column),
                     fp_joined(arena, name, " = ", fp_count_words(arena, size->value)));
    }
}

static int compare_rows(const void *a, const void *b)
{
    int64_t p = ((const fp_plan_point *)a)->dims.items[0].value;
    int64_t q = ((const fp_plan_point *)b)->dims.items[0].value;
    return (p > q) - (p < q);
}

static fp_sweep_grid sorted_grid(const fp_view *view)
{
    fp_sweep_grid grid = fp_sweep_grid_of(view->plan);
    if (!grid.rows)
        return grid;
    fp_plan_point *points = FP_COPY(view->arena, view->plan->sweep.items, grid.rows * grid.columns);
    qsort(points, grid.rows, grid.columns * sizeof *points, compare_rows);
    grid.points = points;
    return grid;
}

void fp_draw_sweep(FILE *out, const fp_view *view)
{
    chart c = {{out, view, PLOT_TOP, PLOT_HEIGHT}, sorted_grid(view)};
    int64_t budget = fp_run_budget(view->plan), most_bytes = fp_max(budget, 1);
    FP_EACH (point, view->plan->sweep)
        most_bytes = fp_max(most_bytes, fp_point_bytes(point));
    c.plot.most = fp_add_sat(most_bytes, most_bytes / 12);

    fp_chart_begin(out, PLOT_TOP + PLOT_HEIGHT + FOOT,
                   (fp_cell){fp_format(view->arena, "%s: peak against size", fp_model_words(view))},
                   fp_sweep_words(view));
    fp_plot_grid(&c.plot);
    if (budget != FP_NO_SIZE)
        put_budget(&c, budget);
    for (size_t column = 0; c.grid.rows && column < c.grid.columns; column++)
        put_series(&c, column);
    if (c.grid.rows) {
        put_labels(&c);
        put_legend(&c);
    }
    fp_chart_end(out);
}
