/* The terminal summary. */
#include <math.h>
#include <string.h>

#include "viz/facts/words.h"
#include "viz/terminal/terminal.h"
#include "viz/viz.h"

enum { CHART_ROWS = 3, CHART_COLUMNS = 64, AXIS_WIDTH = 12, TENSORS_SHOWN = 3 };

static void put_table(const fp_terminal *terminal, fp_table table)
{
    fp_terminal_table(terminal, &table);
}

static void put_section(const fp_terminal *terminal, fp_table table)
{
    if (table.title)
        fputc('\n', terminal->out);
    put_table(terminal, table);
}

static void put_headline(const fp_terminal *terminal, const fp_view *view, fp_headline headline)
{
    headline.answer.text = fp_format(view->arena, "%s.", headline.answer.text);
    fp_terminal_lead(terminal, headline.answer, (fp_cell){headline.reason});
}

/* Row `row`, from the bottom, of a bar that is `share` of the chart's height. */
static const char *bar_glyph(const fp_terminal *terminal, double share, int row)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[] = {" ", ".", ".", ".", ":", ":", ":", "#", "#"};
    int eighths = (int)ceil(share * CHART_ROWS * 8) - row * 8;
    return (terminal->has_unicode ? blocks : ascii)[fp_max(0, fp_min(eighths, 8))];
}

static void put_chart_row(const fp_terminal *terminal, const fp_view *view, int columns, int row)
{
    int64_t top = fp_step_bytes(view, view->peak_step);
    const char *label = row == CHART_ROWS - 1 ? fp_size_words(view->arena, top) : row ? "" : "0";
    fp_terminal_put(terminal, FP_QUIET, fp_format(view->arena, "%*s |", AXIS_WIDTH - 2, label));
    int peak = fp_step_column(view, view->peak_step, columns);
    int blanks = 0; /* held back, so that no line ends in spaces */
    for (int column = 0; column < columns; column++) {
        int64_t bytes = fp_step_bytes(view, fp_column_step(view, column, columns));
        const char *glyph = bar_glyph(terminal, fmin((double)bytes / (double)top, 1), row);
        if (*glyph == ' ') {
            blanks++;
            continue;
        }
        fprintf(terminal->out, "%*s", blanks, "");
        blanks = 0;
        fp_terminal_put(terminal, column == peak ? FP_ACCENT : FP_PLAIN, glyph);
    }
    fputc('\n', terminal->out);
}

/* A mark under the peak, with what the chart shows on whichever side has room for that. */
static void put_axis(const fp_terminal *terminal, const fp_view *view, int columns)
{
    fp_arena *arena = view->arena;
    int left = AXIS_WIDTH + fp_step_column(view, view->peak_step, columns);
    int right = (int)terminal->width - left - 1;
    const char *words = fp_format(arena, "activation peak %s", fp_window_words(view));
    if ((int)strlen(words) >= fp_max(left, right))
        words = "peak";
    bool goes_right = (int)strlen(words) < right;
    fprintf(terminal->out, "%*s", goes_right ? left : left - (int)strlen(words) - 1, "");
    fp_terminal_put(terminal, FP_ACCENT, fp_format(arena, goes_right ? "^ %s" : "%s ^", words));
    fputc('\n', terminal->out);
}

/* Activations and workspace over the steps. */
static void put_chart(const fp_terminal *terminal, const fp_view *view)
{
    if (view->step_count < 2 || fp_step_bytes(view, view->peak_step) == 0)
        return;
    int64_t room = fp_min(CHART_COLUMNS, (int64_t)terminal->width - AXIS_WIDTH);
    int columns = (int)fp_min(room, view->step_count);
    fp_view chart = fp_view_for_chart(view, columns);
    for (int row = CHART_ROWS; row-- > 0;)
        put_chart_row(terminal, &chart, columns, row);
    put_axis(terminal, &chart, columns);
}

/* Beside gigabytes of weights that do not fit, a sliver of activations only fills the screen. */
static bool only_weights_matter(const fp_plan *plan)
{
    return fp_compile_overflows(plan) && plan->run.weight_bytes > FP_GIB &&
           plan->run.activation_peak_bytes < plan->run.weight_bytes / 100;
}

static void put_run(const fp_terminal *terminal, const fp_view *view)
{
    put_section(terminal, fp_run_table(view));
    if (!only_weights_matter(view->plan)) {
        fp_live live = fp_live_at(view, view->focus_step, TENSORS_SHOWN);
        put_chart(terminal, view);
        put_table(terminal, fp_live_table(view, &live, view->focus_step, 56));
    }
    put_table(terminal, fp_doubts_table(view, 1));
}

static void put_fold_summary(const fp_terminal *terminal, const fp_view *view)
{
    put_headline(terminal, view, fp_fold_headline(view));
    put_section(terminal, fp_fold_table(view, true));
    put_table(terminal, fp_chunk_table(view, 5));
    put_table(terminal, fp_kept_table(view, 5));
    put_table(terminal, fp_quantized_table(view, 5));
    put_table(terminal, fp_unconverted_table(view, 5));
    put_table(terminal, fp_time_table(view));
    if (view->plan->fold.measured)
        put_run(terminal, view);
}

static void put_compile(const fp_terminal *terminal, const fp_view *view, bool by_phase)
{
    put_section(terminal, by_phase ? fp_phase_table(view) : fp_strategy_table(view));
    put_table(terminal, fp_assumption_table(view));
    put_section(terminal, fp_partition_table(view, 4));
    put_section(terminal, fp_advice_table(view, 6));
}

/* The run comes first, unless compiling is what breaks a budget. */
static void put_plan_summary(const fp_terminal *terminal, const fp_view *view)
{
    put_headline(terminal, view, fp_plan_headline(view));
    fp_terminal_lead(terminal, (fp_cell){fp_model_words(view)}, (fp_cell){fp_setting_words(view)});
    bool is_tight = fp_compile_overflows(view->plan);
    if (is_tight)
        put_compile(terminal, view, true);
    put_run(terminal, view);
    if (!is_tight)
        put_compile(terminal, view, false);
    put_section(terminal, fp_fold_table(view, false));
    put_table(terminal, fp_chunk_table(view, 3));
    put_table(terminal, fp_kept_table(view, 2));
    put_table(terminal, fp_quantized_table(view, 2));
    put_table(terminal, fp_unconverted_table(view, 2));
    put_table(terminal, fp_time_table(view));
}

void fp_draw_summary(FILE *out, const fp_view *view)
{
    fp_terminal terminal = fp_terminal_of(view->arena, out);
    if (fp_is_fold(view->plan))
        put_fold_summary(&terminal, view);
    else
        put_plan_summary(&terminal, view);
}
