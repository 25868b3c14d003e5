/* The arena map: each buffer as a rectangle, its offset against the steps that it lives through. A
 * long run gets a second plot, of the steps around the focus. */
#include <math.h>

#include "viz/charts/chart.h"
#include "viz/facts/words.h"
#include "viz/theme.h"
#include "viz/viz.h"

enum { PLOT_TOP = 80, PLOT_HEIGHT = 300, WHOLE_HEIGHT = 120, FOOT = 56 };
enum { MOST_RECTANGLES = 2000, NEAR_STEPS = 200, LONG_RUN = 600 };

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
    fp_plot_span *tops = FP_NEW(view->arena, fp_plot_span, columns);
    FP_EACH (buffer, view->plan->run.buffers) {
        int first = (int)fp_max(buffer->first, view->window_begin);
        int last = (int)fp_min(buffer->last, view->window_begin + view->window_steps - 1);
        if (!is_placed(buffer) || first > last)
            continue;
        for (int column = fp_step_column(view, first, columns);
             column <= fp_step_column(view, last, columns); column++)
            tops[column].high = fp_max(tops[column].high, end_of(buffer));
    }
    fp_plot_band(plot, tops, FP_GRID, "");
}

static void put_buffer(const fp_plot *plot, const fp_plan_buffer *buffer, size_t shade)
{
    fp_view view = *plot->view;
    view.arena = fp_arena_child(view.arena);
    bool at_peak = buffer->first <= view.peak_step && view.peak_step <= buffer->last;
    const char *colour = fp_is_workspace(&view, buffer) ? FP_WORKSPACE_COLOUR
                         : buffer->values.count == 0    ? FP_WEIGHT_COLOUR
                         : at_peak                      ? FP_PEAK_COLOUR
                                                        : fp_heat_colour(2 + (int)(shade % 2));
    double width = width_of(plot, buffer), height = height_of(plot, buffer);
    fprintf(plot->out,
            "<rect x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\" fill=\"%s\"%s><title>",
            fp_plot_x(plot, buffer->first), fp_plot_y(plot, end_of(buffer)), width, height, colour,
            fmin(width, height) >= 3 ? " stroke=\"#fff\" stroke-width=\".6\"" : "");
    int value = buffer->values.count ? buffer->values.items[0] : -1;
    fp_contents held = fp_contents_of(&view, buffer, value, 60);
    const char *source = fp_source_words(&view, fp_buffer_maker(&view, buffer, value), 80);
    fp_put_markup(plot->out, fp_joined(view.arena, held.name, ", ", held.type));
    fprintf(plot->out, ": %s, steps %d to %d%s", fp_size_text(buffer->size_bytes).text,
            buffer->first, buffer->last, *source ? "\n" : "");
    fp_put_markup(plot->out, source);
    fputs("</title></rect>\n", plot->out);
    fp_arena_free(view.arena);
}

/* Names the largest buffers at the focus, beside it. */
static void put_names(const fp_plot *plot)
{
    enum { LEAST_HEIGHT = 18 };
    const fp_view *view = plot->view;
    fp_live live = fp_live_at(view, view->focus_step, FP_MOST_LIVE);
    bool goes_right = fp_plot_is_left(plot, view->focus_step);
    double x = fp_plot_x(plot, view->focus_step + goes_right) + (goes_right ? 4 : -4);
    for (int i = 0; i < live.count; i++) {
        const fp_plan_buffer *buffer = live.items[i].buffer;
        if (!is_placed(buffer) || height_of(plot, buffer) < LEAST_HEIGHT)
            continue;
        double y = fp_plot_y(plot, buffer->offset) - height_of(plot, buffer) / 2 + 4;
        const char *type = fp_contents_of(view, buffer, live.items[i].value, 0).type;
        fp_chart_tag(plot->out, x, y, goes_right, FP_INK,
                     fp_joined(view->arena, fp_size_text(buffer->size_bytes).text, " ", type));
    }
}

static void put_plot(const fp_plot *plot, int64_t top)
{
    fp_plot_grid(plot);
    put_outline(plot);
    double least = least_area(plot);
    size_t drawn = 0;
    FP_EACH (buffer, plot->view->plan->run.buffers)
        if (area_of(plot, buffer) >= least)
            put_buffer(plot, buffer, drawn++);
    fp_plot_marks(plot);
    if (plot->height == PLOT_HEIGHT) {
        put_names(plot);
        fp_plot_level(plot, top, FP_INK,
                      fp_format(plot->view->arena, "arena %s", fp_size_text(top).text));
    }
    fp_plot_steps(plot);
}

static int whole_run_height(const fp_view *view)
{
    return view->step_count > LONG_RUN ? WHOLE_HEIGHT + FOOT + 20 : 0;
}

static void put_plots(FILE *out, const fp_view *view, int64_t top)
{
    double x = FP_PLOT_LEFT, y = PLOT_TOP - 8;
    fp_chart_key(out, &x, y, FP_ACTIVATION_COLOUR, "tensor");
    fp_chart_key(out, &x, y, FP_PEAK_COLOUR, "live at the peak");
    fp_chart_key(out, &x, y, FP_WORKSPACE_COLOUR, "workspace");
    fp_chart_key(out, &x, y, FP_GRID, "gaps, and buffers too small to draw");

    fp_view near = *view;
    fp_plot plot = {out, &near, PLOT_TOP + whole_run_height(view), PLOT_HEIGHT,
                    fp_add_sat(top, top / 12)};
    if (plot.top > PLOT_TOP) {
        put_plot(&(fp_plot){out, view, PLOT_TOP, WHOLE_HEIGHT, plot.most}, top);
        near = fp_view_around(view, view->focus_step, NEAR_STEPS);
        fp_chart_text(out, FP_PLOT_LEFT, plot.top - 7, "start", FP_INK,
                      fp_format(view->arena, "Closer, %s", fp_window_words(&near)));
    }
    put_plot(&plot, top);
}

void fp_draw_arena(FILE *out, const fp_view *view)
{
    const fp_plan_run *run = &view->plan->run;
    int64_t top = 0;
    FP_EACH (buffer, run->buffers)
        if (is_placed(buffer))
            top = fp_max(top, end_of(buffer));
    fp_cell title = {
        fp_format(view->arena, "%s: where each buffer lies in the arena", fp_model_words(view))};
    if (top == 0 || view->step_count == 0) {
        fp_chart_begin(out, FOOT, title, "This plan gives no buffer an offset.");
    } else {
        fp_chart_begin(out, PLOT_TOP + whole_run_height(view) + PLOT_HEIGHT + FOOT, title,
                       fp_format(view->arena, "%s in %s, for a peak of %s",
                                 fp_plural(view->arena, (int64_t)run->buffers.count, "buffer"),
                                 fp_size_text(top).text,
                                 fp_size_text(run->activation_peak_bytes).text));
        put_plots(out, view, top);
    }
    fp_chart_end(out);
}
