/* The timeline: weights, activations and workspace, stacked over the steps. Where the weights or
 * the budget flatten the rest, a second plot shows the rest alone. Weights that take turns get a
 * plot above those. */
#include "viz/charts/chart.h"
#include "viz/facts/changes.h"
#include "viz/facts/words.h"
#include "viz/theme.h"
#include "viz/viz.h"

enum { PLOTS_TOP = 80, PLOTS_HEIGHT = 320, WHOLE_HEIGHT = 120, BETWEEN = 30, FOOT = 56 };
enum { TURNS_HEIGHT = 72 };

/* What changes from step to step, from the back to the front. timeline.js draws the same bands. */
typedef enum { UNKNOWN, SHRANK, WORKSPACE, ACTIVATIONS, GREW, BANDS } band;

static const struct {
    const char *name, *colour;
} bands[BANDS] = {
    [UNKNOWN] = {"unknown", FP_UNKNOWN_WASH},
    [SHRANK] = {"shrank", FP_SHRUNK_WASH},
    [WORKSPACE] = {"workspace", FP_WORKSPACE_COLOUR},
    [ACTIVATIONS] = {"activations", FP_ACTIVATION_COLOUR},
    [GREW] = {"grew", FP_BAD_COLOUR},
};

/* What lies under the activations in a plot: now, and in the older plan of a diff. */
typedef struct {
    int64_t now, before;
} floors;

static int64_t with_headroom(int64_t bytes, int height)
{
    return fp_add_sat(bytes, bytes / (height - 22) * 22 + 1);
}

static fp_plot_span extent_of(band which, fp_column column, floors under)
{
    int64_t live = fp_add_sat(under.now, column.live_bytes);
    int64_t total = fp_add_sat(live, column.workspace_bytes);
    int64_t old = column.old_bytes < 0 ? total : fp_add_sat(under.before, column.old_bytes);
    const fp_plot_span extents[BANDS] = {
        [UNKNOWN] = {total, column.is_incomplete ? INT64_MAX : total},
        [SHRANK] = {total, old},
        [WORKSPACE] = {live, total},
        [ACTIVATIONS] = {under.now, live},
        [GREW] = {old, total},
    };
    return extents[which];
}

static void put_bands(const fp_plot *plot, floors under)
{
    const fp_view *view = plot->view;
    int count = fp_plot_columns(plot);
    fp_column *columns = FP_NEW(view->arena, fp_column, count);
    fp_plot_span *extents = FP_NEW(view->arena, fp_plot_span, count);
    for (int i = 0; i < count; i++)
        columns[i] = fp_column_of(view, i, count);
    for (band which = 0; which < BANDS; which++) {
        for (int i = 0; i < count; i++)
            extents[i] = extent_of(which, columns[i], under);
        fp_plot_band(plot, extents, bands[which].colour,
                     fp_format(view->arena,
                               " data-band=\"%s\" data-now=\"%lld\" data-before=\"%lld\"",
                               bands[which].name, (long long)under.now, (long long)under.before));
    }
}

/* The layers that stay as they are throughout. Returns their top. */
static int64_t put_floor(const fp_plot *plot)
{
    int64_t sizes[FP_LAYERS], top = 0;
    fp_layers_at(plot->view, plot->view->peak_step, sizes);
    for (int layer = 0; layer < FP_ACTIVATIONS; layer++) {
        fp_plot_span extent = {top, fp_add_sat(top, sizes[layer])};
        fp_plot_slab(plot, extent, fp_layer_colour(layer));
        top = extent.high;
    }
    return top;
}

static void put_peak(const fp_plot *plot, int64_t bytes, const char *text)
{
    double x = fp_plot_x(plot, plot->view->peak_step + 0.5), y = fp_plot_y(plot, bytes);
    bool is_left = fp_plot_is_left(plot, plot->view->peak_step);
    fp_plot_pin(plot, plot->view->peak_step + 0.5);
    fprintf(plot->out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\" fill=\"" FP_PEAK_COLOUR "\"/>\n", x,
            y);
    fp_chart_tag(plot->out, x + (is_left ? 7 : -7), y - 7, is_left, FP_PEAK_COLOUR, text);
    fp_plot_unpin(plot);
}

static const char *peak_words(const fp_view *view, int64_t bytes)
{
    return fp_format(view->arena, "%s at %s", fp_run_size_words(view, bytes),
                     fp_step_words(view, view->peak_step, 40));
}

/* The older plan stands on the same overhead, which belongs to the card. */
static int64_t old_floor(const fp_view *view, int64_t floor)
{
    if (!view->diff)
        return floor;
    return fp_add_sat(floor - fp_max(view->plan->run.weight_bytes, 0),
                      fp_max(view->diff->before->run.weight_bytes, 0));
}

static void put_whole(const fp_plot *plot, int64_t total, bool is_alone)
{
    const fp_view *view = plot->view;
    const fp_plan *plan = view->plan;
    fp_plot_grid(plot);
    int64_t floor = put_floor(plot);
    put_bands(plot, (floors){floor, old_floor(view, floor)});
    fp_plot_marks(plot);
    int64_t budget = fp_run_budget(plan);
    if (budget != FP_NO_SIZE)
        fp_plot_level(plot, budget, total > budget ? fp_tone_colour(FP_BAD) : FP_INK,
                      fp_run_budget_words(view));
    put_peak(plot, total,
             fp_format(view->arena, "peak%s %s",
                       total > plan->run.peak_bytes || view->stream ? " with overhead" : "",
                       is_alone ? peak_words(view, total) : fp_run_size_words(view, total)));
}

static void put_activations(const fp_plot *plot)
{
    int64_t peak = fp_step_bytes(plot->view, plot->view->peak_step);
    fp_chart_text(plot->out, FP_PLOT_LEFT, plot->top - 7, "start", FP_INK,
                  "Activations and workspace alone");
    fp_plot_grid(plot);
    put_bands(plot, (floors){0});
    fp_plot_marks(plot);
    put_peak(plot, peak, peak_words(plot->view, peak));
}

static void put_legend(FILE *out, const fp_view *view, fp_column whole_run)
{
    double x = FP_PLOT_LEFT, y = PLOTS_TOP - 8;
    int64_t sizes[FP_LAYERS];
    fp_layers_at(view, view->peak_step, sizes);
    for (int layer = FP_LAYERS; layer-- > 0;)
        if (layer >= FP_ACTIVATIONS || sizes[layer] > 0)
            fp_chart_key(out, &x, y, fp_layer_colour(layer), fp_layer_names[layer]);
    if (fp_shows_cuts(view))
        fp_chart_key(out, &x, y, FP_PARTITION_COLOUR, "partition cuts");
    if (whole_run.is_incomplete)
        fp_chart_key(out, &x, y, bands[UNKNOWN].colour, "sizes unknown");
    if (view->diff) {
        fp_chart_key(out, &x, y, bands[GREW].colour, "grew");
        fp_chart_key(out, &x, y, bands[SHRANK].colour, "no longer needed");
    }
}

static int turns_height(const fp_view *view)
{
    return fp_takes_turns(view) ? TURNS_HEIGHT + BETWEEN : 0;
}

static void put_plots(FILE *out, const fp_view *view)
{
    fp_column whole_run = fp_column_of(view, 0, 1);
    int64_t own = fp_step_bytes(view, view->peak_step), active = fp_max(own, whole_run.old_bytes);
    int64_t sizes[FP_LAYERS], total = fp_layers_at(view, view->peak_step, sizes);
    int64_t old_total = fp_add_sat(old_floor(view, total - own), fp_max(whole_run.old_bytes, 0));
    int64_t most = fp_max(fp_max(total, old_total), fp_run_budget(view->plan));
    bool is_alone = active >= most / 2;

    put_legend(out, view, whole_run);
    int top = PLOTS_TOP + turns_height(view);
    if (top > PLOTS_TOP)
        fp_plot_turns(out, view, PLOTS_TOP + BETWEEN / 2, TURNS_HEIGHT);
    fp_plot plot = {out, view, top, is_alone ? PLOTS_HEIGHT : WHOLE_HEIGHT};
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

static fp_cell title_of(const fp_view *view)
{
    static const fp_tone tones[] = {
        [FP_UNDECIDED] = FP_PLAIN, [FP_FITS] = FP_GOOD, [FP_DOES_NOT_FIT] = FP_BAD};
    fp_arena *arena = view->arena;
    if (view->diff) {
        fp_cell answer = fp_picture_headline(view).answer;
        return (fp_cell){fp_joined(arena, fp_model_words(view), ": ", answer.text), answer.tone};
    }
    if (view->stream)
        return (fp_cell){fp_format(arena, "%s with its weights streamed: %s", fp_model_words(view),
                                   fp_budget_use(view).text),
                         tones[view->plan->fits]};
    const char *text =
        fp_format(arena, "%s runs in %s", fp_model_words(view), fp_peak_size_words(view));
    if (fp_run_budget(view->plan) == FP_NO_SIZE || view->step_count == 0)
        return (fp_cell){text};
    return (fp_cell){fp_joined(arena, text, " in one piece: ", fp_budget_use(view).text),
                     tones[view->plan->run.fits]};
}

void fp_draw_timeline(FILE *out, const fp_view *view)
{
    const fp_view run = view->diff || view->step_count == 0 ? *view : fp_view_streamed(view);
    int height = run.step_count ? PLOTS_TOP + turns_height(&run) + PLOTS_HEIGHT + FOOT : FOOT;
    fp_chart_begin(
        out, height, title_of(&run),
        fp_format(run.arena, run.stream ? "In one piece, %s" : "%s", fp_peak_words(&run)));
    if (run.step_count > 0)
        put_plots(out, &run);
    fp_chart_end(out);
}
