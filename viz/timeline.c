/* The timeline: weights, activations and workspace, stacked over the steps. Where the weights or
 * the budget flatten the rest, a second plot shows the rest alone. */
#include "viz/chart.h"
#include "viz/theme.h"
#include "viz/viz.h"
#include "viz/words.h"

enum { PLOTS_TOP = 80, PLOTS_HEIGHT = 320, WHOLE_HEIGHT = 120, BETWEEN = 30, FOOT = 56 };

/* The context and slack count only against a budget, so only then are they drawn. */
static int64_t overhead_drawn(const fp_plan *plan)
{
    return plan->device_budget == FP_NO_SIZE ? 0 : fp_overhead_bytes(plan);
}

static int64_t with_headroom(int64_t bytes, int height)
{
    return fp_add_sat(bytes, bytes / (height - 22) * 22 + 1);
}

/* Each layer is drawn from the axis up, the tallest first. */
static void put_layers(const fp_plot *plot, int64_t overhead, int64_t weights)
{
    const fp_view *view = plot->view;
    int columns = fp_plot_columns(plot);
    int64_t *tops = FP_NEW(view->arena, int64_t, columns);
    const char *colours[] = {FP_OVERHEAD_COLOUR, FP_WEIGHT_COLOUR, FP_ACTIVATION_COLOUR,
                             FP_WORKSPACE_COLOUR};
    for (int layer = (int)FP_COUNT(colours); layer-- > 0;) {
        for (int column = 0; column < columns; column++) {
            const fp_plan_step *step =
                &view->plan->run.steps.items[fp_column_step(view, column, columns)];
            int64_t sizes[] = {overhead, weights, step->live_bytes, step->workspace_bytes};
            tops[column] = 0;
            for (int below = 0; below <= layer; below++)
                tops[column] = fp_add_sat(tops[column], fp_max(sizes[below], 0));
        }
        fp_plot_area(plot, tops, colours[layer]);
    }
}

static void put_peak(const fp_plot *plot, int64_t bytes, const char *text)
{
    double x = fp_plot_x(plot, plot->view->peak_step + 0.5), y = fp_plot_y(plot, bytes);
    bool is_left = plot->view->peak_step < plot->view->step_count / 2;
    fprintf(plot->out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\" fill=\"" FP_PEAK_COLOUR "\"/>\n", x,
            y);
    fp_chart_text(plot->out, x + (is_left ? 8 : -8), y - 6, is_left ? "start" : "end",
                  FP_PEAK_COLOUR, text);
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
    put_layers(plot, overhead_drawn(plan), plan->run.weight_bytes);
    fp_plot_marks(plot);
    if (plan->device_budget != FP_NO_SIZE)
        fp_plot_level(
            plot, plan->device_budget,
            total > plan->device_budget ? fp_tone_colour(FP_BAD) : FP_INK,
            fp_format(view->arena, "device budget %s", fp_size_text(plan->device_budget).text));
    put_peak(plot, total,
             fp_format(view->arena, "peak%s %s",
                       overhead_drawn(plan) ? " with context and slack" : "",
                       is_alone ? peak_words(view, total) : fp_size_words(view->arena, total)));
}

static void put_activations(const fp_plot *plot)
{
    int64_t peak = fp_step_bytes(plot->view, plot->view->peak_step);
    fp_chart_text(plot->out, FP_PLOT_LEFT, plot->top - 7, "start", FP_INK,
                  "Activations and workspace alone");
    fp_plot_grid(plot);
    put_layers(plot, 0, 0);
    fp_plot_marks(plot);
    put_peak(plot, peak, peak_words(plot->view, peak));
}

static void put_legend(FILE *out, const fp_plan *plan)
{
    double x = FP_PLOT_LEFT, y = PLOTS_TOP - 8;
    fp_chart_key(out, &x, y, FP_WORKSPACE_COLOUR, "workspace");
    fp_chart_key(out, &x, y, FP_ACTIVATION_COLOUR, "activations");
    fp_chart_key(out, &x, y, FP_WEIGHT_COLOUR, "weights");
    if (overhead_drawn(plan) > 0)
        fp_chart_key(out, &x, y, FP_OVERHEAD_COLOUR, "context and slack");
    if (plan->compile.partitions.count > 1)
        fp_chart_key(out, &x, y, FP_PARTITION_COLOUR, "partition cuts");
}

static void put_plots(FILE *out, const fp_view *view)
{
    const fp_plan *plan = view->plan;
    int64_t active = fp_step_bytes(view, view->peak_step);
    int64_t total =
        fp_add_sat(active, fp_add_sat(fp_max(plan->run.weight_bytes, 0), overhead_drawn(plan)));
    int64_t most = fp_max(total, plan->device_budget);
    bool is_alone = active >= most / 2;

    put_legend(out, plan);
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
    static const fp_cell verdicts[] = {[FP_UNDECIDED] = {""},
                                       [FP_FITS] = {", inside the budget", FP_GOOD},
                                       [FP_DOES_NOT_FIT] = {", over the budget", FP_BAD}};
    fp_cell title = verdicts[view->plan->run.fits];
    title.text = fp_format(view->arena, "%s runs in %s%s", fp_model_words(view),
                           fp_peak_size_words(view), title.text);
    fp_chart_begin(out, view->step_count ? PLOTS_TOP + PLOTS_HEIGHT + FOOT : FOOT, title,
                   fp_format(view->arena, "In one piece: %s", fp_peak_words(view)));
    if (view->step_count > 0)
        put_plots(out, view);
    fp_chart_end(out);
}
