/* Axes, areas and marks for the SVG charts. */
#include "viz/charts/chart.h"

#include <math.h>
#include <string.h>

#include "viz/facts/words.h"
#include "viz/graph/outline.h"
#include "viz/theme.h"

static double width_of(const char *text)
{
    return 12 * fp_text_ems(text);
}

void fp_chart_begin(FILE *out, int height, fp_cell title, const char *subtitle)
{
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" font-family=\"" FP_FONT "\" font-size=\"12\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text x=\"12\" y=\"24\" font-size=\"17\" font-weight=\"bold\" fill=\"%s\">",
            FP_CHART_WIDTH, height, FP_CHART_WIDTH, height, fp_tone_colour(title.tone));
    fp_put_markup(out, title.text);
    fputs("</text>\n", out);
    fp_chart_text(out, 12, 43, "start", FP_GREY, subtitle);
}

void fp_chart_end(FILE *out)
{
    fputs("</svg>\n", out);
}

static void put_text(FILE *out, double x, double y, const char *anchor, const char *style,
                     const char *text)
{
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" %s>", x, y, anchor, style);
    fp_put_markup(out, text);
    fputs("</text>\n", out);
}

void fp_chart_text(FILE *out, double x, double y, const char *anchor, const char *colour,
                   const char *text)
{
    char style[128];
    snprintf(style, sizeof style,
             "fill=\"%s\" stroke=\"#fff\" stroke-width=\"3\" stroke-linejoin=\"round\" "
             "paint-order=\"stroke\"",
             colour);
    put_text(out, x, y, anchor, style, text);
}

static void put_rect(FILE *out, double x, double y, double width, double height, const char *colour)
{
    fprintf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n", x, y,
            width, height, colour);
}

void fp_chart_tag(FILE *out, double x, double y, bool goes_right, const char *colour,
                  const char *text)
{
    double width = width_of(text) + 10, left = goes_right ? x : x - width;
    put_rect(out, left, y - 12, width, 16, colour);
    put_text(out, left + width / 2, y, "middle", "fill=\"" FP_PAPER "\"", text);
}

void fp_chart_key(FILE *out, double *x, double y, const char *colour, const char *text)
{
    put_rect(out, *x, y - 10, 11, 11, colour);
    fp_chart_text(out, *x + 15, y, "start", FP_INK, text);
    *x += 28 + width_of(text);
}

double fp_plot_x(const fp_plot *plot, double step)
{
    double share = (step - plot->view->window_begin) / plot->view->window_steps;
    return FP_PLOT_LEFT + FP_PLOT_WIDTH * fmax(0, fmin(share, 1));
}

double fp_plot_y(const fp_plot *plot, int64_t bytes)
{
    double share = (double)fp_max(bytes, 0) / (double)fp_max(plot->most, 1);
    return plot->top + plot->height * (1 - fmin(share, 1));
}

int fp_plot_columns(const fp_plot *plot)
{
    return (int)fp_min(plot->view->window_steps, FP_PLOT_WIDTH);
}

static double column_x(const fp_plot *plot, int column)
{
    return FP_PLOT_LEFT + (double)FP_PLOT_WIDTH * column / fp_plot_columns(plot);
}

/* Neighbours of one extent make one rectangle. */
void fp_plot_band(const fp_plot *plot, const fp_plot_span *extents, const char *colour,
                  const char *attributes)
{
    fprintf(plot->out, "<path fill=\"%s\"%s d=\"", colour, attributes);
    for (int columns = fp_plot_columns(plot), begin = 0, end; begin < columns; begin = end) {
        fp_plot_span extent = extents[begin];
        for (end = begin + 1; end < columns && !memcmp(&extents[end], &extent, sizeof extent);)
            end++;
        if (extent.high > extent.low)
            fprintf(plot->out, "M%.1f %.1fV%.1fH%.1fV%.1fZ", column_x(plot, begin),
                    fp_plot_y(plot, extent.low), fp_plot_y(plot, extent.high), column_x(plot, end),
                    fp_plot_y(plot, extent.low));
    }
    fputs("\"/>\n", plot->out);
}

void fp_plot_slab(const fp_plot *plot, fp_plot_span extent, const char *colour)
{
    double top = fp_plot_y(plot, extent.high);
    if (extent.high > extent.low)
        put_rect(plot->out, FP_PLOT_LEFT, top, FP_PLOT_WIDTH, fp_plot_y(plot, extent.low) - top,
                 colour);
}

void fp_plot_pin(const fp_plot *plot, double step)
{
    fprintf(plot->out, "<g data-pin=\"%.1f\">", step);
}

void fp_plot_unpin(const fp_plot *plot)
{
    fputs("</g>\n", plot->out);
}

static void put_line(FILE *out, double x1, double y1, double x2, double y2, const char *colour,
                     bool is_dashed)
{
    fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\"%s/>\n", x1, y1, x2, y2, colour,
            is_dashed ? " stroke-width=\"1.5\" stroke-dasharray=\"6 4\"" : "");
}

/* "8 MiB" rather than "8.00 MiB". */
static const char *round_size_words(fp_arena *arena, int64_t bytes)
{
    char *text = fp_strdup(arena, fp_size_text(bytes).text);
    char *point = strchr(text, '.'), *unit = strchr(text, ' ');
    if (point && point + 1 + strspn(point + 1, "0") == unit)
        memmove(point, unit, strlen(unit) + 1);
    return text;
}

void fp_plot_grid(const fp_plot *plot)
{
    int64_t gap = 1;
    while (plot->most / gap > plot->height / 36)
        gap *= 2;
    for (int64_t line = 0; line <= plot->most / gap; line++) {
        double y = fp_plot_y(plot, line * gap);
        put_line(plot->out, FP_PLOT_LEFT - 4, y, FP_PLOT_LEFT + FP_PLOT_WIDTH, y, FP_GRID, false);
        fp_chart_text(plot->out, FP_PLOT_LEFT - 8, y + 4, "end", FP_GREY,
                      line ? round_size_words(plot->view->arena, line * gap) : "0");
    }
}

bool fp_shows_cuts(const fp_view *view)
{
    enum { MOST_CUTS = 40 };
    size_t count = view->plan->compile.partitions.count;
    return count > 1 && count <= MOST_CUTS;
}

static void put_cuts(const fp_plot *plot)
{
    enum { LEAST_GAP = 4, LABEL_WIDTH = 28 };
    const fp_plan_compile *compile = &plot->view->plan->compile;
    double drawn = FP_PLOT_LEFT, step = 0;
    for (size_t i = 0; i < compile->partitions.count; i++) {
        double left = fp_plot_x(plot, step);
        fp_plot_pin(plot, step);
        step =
            fmin(step + (double)compile->partitions.items[i].nodes.count, plot->view->step_count);
        if (left >= drawn + LEAST_GAP && left < FP_PLOT_LEFT + FP_PLOT_WIDTH) {
            put_line(plot->out, left, plot->top, left, plot->top + plot->height,
                     FP_PARTITION_COLOUR, true);
            drawn = left;
        }
        if (fp_plot_x(plot, step) - left >= LABEL_WIDTH)
            fp_chart_text(plot->out, left + 5, plot->top + plot->height - 6, "start",
                          FP_PARTITION_COLOUR, fp_format(plot->view->arena, "P%zu", i + 1));
        fp_plot_unpin(plot);
    }
}

void fp_plot_marks(const fp_plot *plot)
{
    const fp_view *view = plot->view;
    if (fp_shows_cuts(view))
        put_cuts(plot);
    double x = fp_plot_x(plot, view->peak_step + 0.5);
    fp_plot_pin(plot, view->peak_step + 0.5);
    if (x > FP_PLOT_LEFT && x < FP_PLOT_LEFT + FP_PLOT_WIDTH)
        put_line(plot->out, x, plot->top, x, plot->top + plot->height, FP_PEAK_COLOUR, false);
    fp_plot_unpin(plot);
    fp_plot_frame(plot);
}

void fp_plot_frame(const fp_plot *plot)
{
    const fp_view *view = plot->view;
    fprintf(plot->out,
            "<rect class=\"plot\" data-begin=\"%d\" data-steps=\"%d\" data-most=\"%lld\" x=\"%d\" "
            "y=\"%d\" "
            "width=\"%d\" height=\"%d\" fill=\"none\" stroke=\"" FP_RULE "\"/>\n",
            view->window_begin, view->window_steps, (long long)plot->most, FP_PLOT_LEFT, plot->top,
            FP_PLOT_WIDTH, plot->height);
}

bool fp_plot_is_left(const fp_plot *plot, int step)
{
    return fp_plot_x(plot, step) < FP_PLOT_LEFT + FP_PLOT_WIDTH / 2.0;
}

void fp_plot_level(const fp_plot *plot, int64_t bytes, const char *colour, const char *text)
{
    double y = fp_plot_y(plot, bytes), right = FP_PLOT_LEFT + FP_PLOT_WIDTH;
    bool peak_is_left = fp_plot_is_left(plot, plot->view->peak_step);
    put_line(plot->out, FP_PLOT_LEFT, y, right, y, colour, true);
    fp_chart_text(plot->out, peak_is_left ? right - 6 : FP_PLOT_LEFT + 6, y - 5,
                  peak_is_left ? "end" : "start", colour, text);
}

static void put_band(const fp_plot *plot, const fp_panel *panel, int box, int begin, int end)
{
    double x = column_x(plot, begin), width = column_x(plot, end) - x;
    double y = plot->top + plot->height + 24;
    if (width < 3)
        return;
    put_rect(plot->out, x + 0.5, y, width - 1, 20, FP_GRID);
    const char *title = fp_box_title(plot->view, panel, &panel->boxes.items[box]);
    if (width_of(title) > width - 4)
        title = fp_format(plot->view->arena, "%.*s…", (int)strcspn(title, ", "), title);
    if (width_of(title) <= width - 4)
        put_text(plot->out, x + width / 2, y + 14, "middle", "fill=\"" FP_INK "\"", title);
}

static void put_modules(const fp_plot *plot)
{
    const fp_view *view = plot->view;
    fp_outline outline = fp_outline_of(view, &(fp_live){0});
    const fp_panel *panel = outline.items; /* or in a close-up, the last that fills half of it */
    FP_EACH (inner, outline)
        if (view->window_steps < view->step_count &&
            fp_part_size(&inner->whole) >= view->window_steps / 2)
            panel = inner;
    int columns = fp_plot_columns(plot), begin = 0, current = -1;
    for (int column = 0; column < columns; column++) {
        int step = fp_column_step(view, column, columns);
        int box = fp_panel_find(panel, fp_place_of_step(view, step));
        if (box == current)
            continue;
        if (current >= 0)
            put_band(plot, panel, current, begin, column);
        begin = column;
        current = box;
    }
    if (current >= 0)
        put_band(plot, panel, current, begin, columns);
}

void fp_plot_steps(const fp_plot *plot)
{
    const fp_view *view = plot->view;
    int64_t gap = 1, end = view->window_begin + view->window_steps;
    for (int i = 0; view->window_steps / gap > 12; i++)
        gap = i % 3 == 1 ? gap * 5 / 2 : gap * 2;
    double y = plot->top + plot->height + 16;
    fp_chart_text(plot->out, FP_PLOT_LEFT - 16, y, "end", FP_GREY, "step");
    fputs("<g class=\"steps\">\n", plot->out);
    for (int64_t step = fp_round_up(view->window_begin, gap); step < end; step += gap)
        fp_chart_text(plot->out, fp_plot_x(plot, (double)step + 0.5), y, "middle", FP_GREY,
                      fp_count_words(plot->view->arena, step));
    put_modules(plot);
    fputs("</g>\n", plot->out);
}
