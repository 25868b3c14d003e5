/* The arena map: each buffer as a rectangle, its offset against the steps that it lives through. */
#include <math.h>

#include "viz/chart.h"
#include "viz/theme.h"
#include "viz/viz.h"
#include "viz/words.h"

enum { PLOT_TOP = 80, PLOT_HEIGHT = 300, FOOT = 56, MOST_RECTANGLES = 2000 };

static bool is_placed(const fp_plan_buffer *buffer)
{
    return buffer->offset != FP_NO_SIZE && buffer->size_bytes > 0;
}

static int64_t end_of(const fp_plan_buffer *buffer)
{
    return fp_add_sat(buffer->offset, buffer->size_bytes);
}

static double width_of(const fp_plot *plot, const fp_plan_buffer *buffer)
{
    return fp_plot_x(plot, buffer->last + 1) - fp_plot_x(plot, buffer->first);
}

static double height_of(const fp_plot *plot, const fp_plan_buffer *buffer)
{
    return fp_plot_y(plot, buffer->offset) - fp_plot_y(plot, end_of(buffer));
}

static double area_of(const fp_plot *plot, const fp_plan_buffer *buffer)
{
    return is_placed(buffer) ? width_of(plot, buffer) * height_of(plot, buffer) : 0;
}

/* The least area, in square pixels, that leaves few enough rectangles to draw. */
static double least_area(const fp_plot *plot)
{
    for (int doublings = 0;; doublings++) {
        double least = ldexp(0.25, doublings);
        int count = 0;
        FP_EACH (buffer, plot->view->plan->run.buffers)
            count += area_of(plot, buffer) >= least;
        if (count <= MOST_RECTANGLES)
            return least;
    }
}

/* The highest byte in use, which also accounts for buffers too small to draw. */
static void put_outline(const fp_plot *plot)
{
    const fp_view *view = plot->view;
    int columns = fp_plot_columns(plot);
    int64_t *tops = FP_NEW(view->arena, int64_t, columns);
    FP_EACH (buffer, view->plan->run.buffers) {
        int last = is_placed(buffer) ? fp_step_column(view, buffer->last, columns) : -1;
        for (int column = fp_step_column(view, buffer->first, columns); column <= last; column++)
            tops[column] = fp_max(tops[column], end_of(buffer));
    }
    fp_plot_area(plot, tops, FP_OVERHEAD_COLOUR);
}

static void put_buffer(const fp_plot *plot, const fp_plan_buffer *buffer, size_t shade)
{
    fp_view view = *plot->view;
    view.arena = fp_arena_child(view.arena);
    bool at_peak = buffer->first <= view.peak_step && view.peak_step <= buffer->last;
    const char *colour = buffer->values.count == 0 ? FP_WORKSPACE_COLOUR
                         : at_peak                 ? FP_PEAK_COLOUR
                                                   : fp_heat_colour(2 + (int)(shade % 2));
    double width = width_of(plot, buffer), height = height_of(plot, buffer);
    fprintf(plot->out,
            "<rect x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\" fill=\"%s\"%s><title>",
            fp_plot_x(plot, buffer->first), fp_plot_y(plot, end_of(buffer)), width, height, colour,
            fmin(width, height) >= 3 ? " stroke=\"#fff\" stroke-width=\".6\"" : "");
    fp_put_markup(plot->out, buffer->values.count
                                 ? fp_value_words(&view, buffer->values.items[0], 60)
                                 : "workspace");
    fprintf(plot->out, ": %s, steps %d to %d</title></rect>\n",
            fp_size_text(buffer->size_bytes).text, buffer->first, buffer->last);
    fp_arena_free(view.arena);
}

static void put_plot(FILE *out, const fp_view *view, int64_t top)
{
    double x = FP_PLOT_LEFT, y = PLOT_TOP - 8;
    fp_chart_key(out, &x, y, FP_ACTIVATION_COLOUR, "tensor");
    fp_chart_key(out, &x, y, FP_PEAK_COLOUR, "live at the peak");
    fp_chart_key(out, &x, y, FP_WORKSPACE_COLOUR, "workspace");
    fp_chart_key(out, &x, y, FP_OVERHEAD_COLOUR, "gaps, and buffers too small to draw");

    fp_plot plot = {out, view, PLOT_TOP, PLOT_HEIGHT, fp_add_sat(top, top / 12)};
    fp_plot_grid(&plot);
    put_outline(&plot);
    double least = least_area(&plot);
    size_t drawn = 0;
    FP_EACH (buffer, view->plan->run.buffers)
        if (area_of(&plot, buffer) >= least)
            put_buffer(&plot, buffer, drawn++);
    fp_plot_marks(&plot);
    fp_plot_level(&plot, top, FP_INK, fp_format(view->arena, "arena %s", fp_size_text(top).text));
    fp_plot_steps(&plot);
}

void fp_draw_arena(FILE *out, const fp_view *view)
{
    const fp_plan_run *run = &view->plan->run;
    int64_t top = 0;
    FP_EACH (buffer, run->buffers)
        if (is_placed(buffer))
            top = fp_max(top, end_of(buffer));
    fp_cell title = {fp_format(view->arena, "%s: offsets in the arena", fp_model_words(view))};
    if (top == 0 || view->step_count == 0) {
        fp_chart_begin(out, FOOT, title, "This plan gives no buffer an offset.");
    } else {
        fp_chart_begin(out, PLOT_TOP + PLOT_HEIGHT + FOOT, title,
                       fp_format(view->arena, "%s in %s, for a peak of %s",
                                 fp_plural(view->arena, (int64_t)run->buffers.count, "buffer"),
                                 fp_size_text(top).text,
                                 fp_size_text(run->activation_peak_bytes).text));
        put_plot(out, view, top);
    }
    fp_chart_end(out);
}
