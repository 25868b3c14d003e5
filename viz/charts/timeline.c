/* The timeline: weights, activations and workspace, stacked over the steps. Where the weights or
 * the budget flatten the rest, a second plot shows the rest alone. */
#include "viz/charts/chart.h"
#include "viz/facts/words.h"
#include "viz/theme.h"
#include "viz/viz.h"

enum { PLOTS_TOP = 80, PLOTS_HEIGHT = 320, WHOLE_HEIGHT = 120, BETWEEN = 30, FOOT = 56 };

static int64_t with_headroom(int64_t bytes, int height)
{
    return fp_add_sat(bytes, bytes / (height - 22) * 22 + 1);
}

/* Each layer from `lowest` up is drawn from the axis, the tallest first. Where one is empty it
 * stays on the axis, or it would fringe the next. */
static void put_layers(const fp_plot *plot, int lowest)
{
    const fp_view *view = plot->view;
    int columns = fp_plot_columns(plot);
    int64_t *tops = FP_NEW(view->arena, int64_t, columns);
    for (int layer = FP_LAYERS; layer-- > lowest;) {
        for (int column = 0; column < columns; column++) {
            int64_t sizes[FP_LAYERS];
            fp_layers_at(view, fp_column_step(view, column, columns), sizes);
            tops[column] = 0;
            for (int below = lowest; below <= layer && sizes[layer] > 0; below++)
                tops[column] = fp_add_sat(tops[column], sizes[below]);
        }
        fp_plot_area(plot, tops, fp_layer_colour(layer));
    }
}

static void put_peak(const fp_plot *plot, int64_t bytes, const char *text)
{
    double x = fp_plot_x(plot, plot->view->peak_step + 0.5), y = fp_plot_y(plot, bytes);
    bool is_left = fp_plot_is_left(plot, plot->view->peak_step);
    fprintf(plot->out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\" fill=\"" FP_PEAK_COLOUR "\"/>\n", x,
            y);
    fp_chart_tag(plot->out, x + (is_left ? 7 : -7), y - 7, is_left, FP_PEAK_COLOUR, text);
}

static const char *peak_words(const fp_view *view, int64_t bytes)
{
    return fp_format(view->arena, "%s at %s", fp_size_text(bytes).text,
                     fp_step_words(view, view->peak_step, 40));
}

static void put_whole(const fp_plot *plot, int64_t total, bool is_alone)
{
    const fp_view *view = plot->view;
    const fp_plan *plan = view->plan;
    fp_plot_grid(plot);
    put_layers(plot, 0);
    fp_plot_marks(plot);
    int64_t budget = fp_run_budget(plan);
    if (budget != FP_NO_SIZE)
        fp_plot_level(plot, budget, total > budget ? fp_tone_colour(FP_BAD) : FP_INK,
                      fp_format(view->arena, "%s budget %s", fp_side_name(plan->run.is_on_host),
                                fp_size_text(budget).text));
    put_peak(plot, total,
             fp_format(view->arena, "peak%s %s",
                       total > plan->run.peak_bytes ? " with overhead" : "",
                       is_alone ? peak_words(view, total) : fp_size_words(view->arena, total)));
}

static void put_activations(const fp_plot *plot)
{
    int64_t peak = fp_step_bytes(plot->view, plot->view->peak_step);
    fp_chart_text(plot->out, FP_PLOT_LEFT, plot->top - 7, "start", FP_INK,
                  "Activations and workspace alone");
    fp_plot_grid(plot);
    put_layers(plot, FP_ACTIVATIONS);
    fp_plot_marks(plot);
    put_peak(plot, peak, peak_words(plot->view, peak));
}

static void put_legend(FILE *out, const fp_view *view)
{
    double x = FP_PLOT_LEFT, y = PLOTS_TOP - 8;
    int64_t sizes[FP_LAYERS];
    fp_layers_at(view, view->peak_step, sizes);
    for (int layer = FP_LAYERS; layer-- > 0;)
        if (layer >= FP_WEIGHTS || sizes[layer] > 0)
            fp_chart_key(out, &x, y, fp_layer_colour(layer), fp_layer_names[layer]);
    if (view->plan->compile.partitions.count > 1)
        fp_chart_key(out, &x, y, FP_PARTITION_COLOUR, "partition cuts");
}

static void put_plots(FILE *out, const fp_view *view)
{
    const fp_plan *plan = view->plan;
    int64_t active = fp_step_bytes(view, view->peak_step);
    int64_t sizes[FP_LAYERS], total = fp_layers_at(view, view->peak_step, sizes);
    int64_t most = fp_max(total, fp_run_budget(plan));
    bool is_alone = active >= most / 2;

    put_legend(out, view);
    fp_plot plot = {out, view, PLOTS_TOP, is_alone ? PLOTS_HEIGHT : WHOLE_HEIGHT};
    plot.most = with_headroom(most, plot.height);
    put_whole(&plot, total, is_alone);
    if (!is_alone) {
        plot.top += WHOLE_HEIGHT + BETWEEN;
        plot.height = PLOTS_HEIGHT - WHOLE_HEIGHT - BETWEEN;
        plot.most = with_headroom(active, plot.height);
        put_activations(&plot);
    }
    fp_plot_steps(&plot);
}

void fp_draw_timeline(FILE *out, const fp_view *view)
{
    fp_arena *arena = view->arena;
    static const fp_tone tones[] = {
        [FP_UNDECIDED] = FP_PLAIN, [FP_FITS] = FP_GOOD, [FP_DOES_NOT_FIT] = FP_BAD};
    fp_cell title = {
        fp_format(arena, "%s runs in %s", fp_model_words(view), fp_peak_size_words(view))};
    if (fp_run_budget(view->plan) != FP_NO_SIZE && view->step_count > 0)
        title = (fp_cell){fp_joined(arena, title.text, " in one piece: ", fp_budget_use(view).text),
                          tones[view->plan->run.fits]};
    fp_chart_begin(out, view->step_count ? PLOTS_TOP + PLOTS_HEIGHT + FOOT : FOOT, title,
                   fp_peak_words(view));
    if (view->step_count > 0)
        put_plots(out, view);
    fp_chart_end(out);
}
