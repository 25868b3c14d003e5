/* The head of the picture: the verdict, memory against the budget and over the steps, what is live
 * at the peak, and how it compiles. Table cells are the only way to draw bars in DOT. */
#include <math.h>
#include <string.h>

#include "viz/label.h"
#include "viz/theme.h"
#include "viz/words.h"

enum {
    CHART_WIDTH = 400,
    CHART_HEIGHT = 62,
    CHART_COLUMNS = 100,
    BAR_WIDTH = 48,
    ROW_HEIGHT = 15,
    LINE = 140
};

enum { PARTITIONS_SHOWN = 4 };

static void put_line(FILE *out, const char *colour, int points, bool is_bold, const char *text)
{
    fputs("<tr><td align=\"left\" cellpadding=\"1\">", out);
    fp_label_text(out, colour, points, is_bold, text);
    fputs("</td></tr>", out);
}

static void put_paragraph(FILE *out, fp_arena *arena, const char *colour, int points,
                          const char *text)
{
    while (*text) {
        size_t length = strlen(text);
        const char *space = length > LINE ? memrchr(text, ' ', LINE) : NULL;
        length = space ? (size_t)(space - text) : strcspn(text, length > LINE ? " " : "");
        put_line(out, colour, points, false,
                 fp_shorten(arena, fp_strndup(arena, text, length), LINE));
        text += length + (text[length] == ' ');
    }
}

static void put_gap(FILE *out, int height)
{
    fputs("<tr>", out);
    fp_label_block(out, 1, height, NULL);
    fputs("</tr>", out);
}

static int scaled(int64_t bytes, int64_t whole, int length)
{
    if (bytes <= 0 || whole <= 0)
        return 0;
    return (int)fmax(1, round(length * fmin((double)bytes / (double)whole, 1)));
}

static void put_bar(FILE *out, fp_cell cell)
{
    int filled = (int)ceil(cell.share * BAR_WIDTH);
    if (filled == 0)
        return;
    fprintf(out, FP_LABEL_TABLE " fixedsize=\"true\" width=\"%d\" height=\"8\"><tr>", BAR_WIDTH);
    fp_label_block(out, filled, 8, cell.tone ? fp_tone_colour(cell.tone) : FP_PARTITION_COLOUR);
    if (filled < BAR_WIDTH)
        fp_label_block(out, BAR_WIDTH - filled, 8, FP_OVERHEAD_COLOUR);
    fputs("</tr></table>", out);
}

static void put_cells(FILE *out, const fp_table *table)
{
    size_t columns = strlen(table->columns);
    fputs("<tr><td align=\"left\">" FP_LABEL_TABLE ">", out);
    for (size_t i = 0; i < table->cells.count; i++) {
        fp_cell cell = table->cells.items[i];
        char kind = table->columns[i % columns];
        fprintf(out, "%s<td cellpadding=\"1\" align=\"%s\">", i % columns ? "" : "<tr>",
                kind == FP_RIGHT ? "right" : "left");
        if (kind == FP_BAR)
            put_bar(out, cell);
        else
            fp_label_text(out,
                          fp_tone_colour(i < columns && table->has_heading ? FP_QUIET : cell.tone),
                          11, false, cell.text);
        fputs("</td>", out);
        fp_label_block(out, 5, 1, NULL);
        fputs(i % columns == columns - 1 ? "</tr>" : "", out);
    }
    fputs("</table></td></tr>", out);
}

/* The titles of two sections, side by side, and the start of the row for their bodies. */
static void put_titles(FILE *out, const fp_table *left, const fp_table *right)
{
    fputs("<tr>", out);
    for (const fp_table *table = left; table; table = table == left ? right : NULL) {
        fputs("<td align=\"left\">" FP_LABEL_TABLE ">", out);
        put_line(out, FP_INK, 13, true, table->title ? table->title : "");
        put_line(out, FP_GREY, 11, false, table->caption ? table->caption : "");
        fputs("</table></td>", out);
        fp_label_block(out, 24, 1, NULL);
    }
    fputs("</tr><tr>", out);
}

/* Graphviz stretches the shorter of two neighbours, so each is filled out to about `height`. */
static void put_body(FILE *out, const fp_table *table, int height)
{
    int rows =
        table->title ? (int)(table->cells.count / strlen(table->columns)) + !!table->footer : 0;
    fputs("<td align=\"left\">" FP_LABEL_TABLE ">", out);
    put_gap(out, 2);
    if (table->cells.count)
        put_cells(out, table);
    if (table->footer)
        put_line(out, FP_GREY, 10, false, table->footer);
    if (height > rows * ROW_HEIGHT)
        put_gap(out, height - rows * ROW_HEIGHT);
    fputs("</table></td><td></td>", out);
}

/* A bar of the timeline, as high as the worst of its steps, and dark up to their mean. Its cells
 * run from the top down. */
static void put_column(FILE *out, const fp_view *view, int column, int columns)
{
    int64_t top = fp_step_bytes(view, view->peak_step);
    const fp_plan_step *steps = view->plan->run.steps.items;
    int begin = fp_column_begin(view, column, columns),
        end = fp_column_begin(view, column + 1, columns);
    int worst = fp_worst_step(view, begin, end);
    int64_t mean = 0;
    for (int step = begin; step < end; step++)
        mean += fp_max(steps[step].live_bytes, 0) / (end - begin);

    int width = (column + 1) * CHART_WIDTH / columns - column * CHART_WIDTH / columns;
    int total = scaled(fp_step_bytes(view, worst), top, CHART_HEIGHT);
    int live = scaled(steps[worst].live_bytes, top, CHART_HEIGHT);
    int usual = (int)fp_min(live, scaled(mean, top, CHART_HEIGHT));
    bool is_peak = begin <= view->peak_step && view->peak_step < end;
    int heights[] = {CHART_HEIGHT - total, total - live, live - usual, usual};
    const char *colours[] = {NULL, FP_WORKSPACE_COLOUR, fp_heat_colour(2), FP_ACTIVATION_COLOUR};
    fputs("<td>" FP_LABEL_TABLE ">", out);
    for (size_t i = 0; i < FP_COUNT(heights); i++)
        if (heights[i] > 0) {
            fputs("<tr>", out);
            fp_label_block(out, width, heights[i], is_peak && i > 0 ? FP_PEAK_COLOUR : colours[i]);
            fputs("</tr>", out);
        }
    fputs("</table></td>\n", out);
}

static void put_timeline(FILE *out, const fp_view *view)
{
    int columns = (int)fp_min(CHART_COLUMNS, view->step_count);

    fputs("<tr><td align=\"left\">" FP_LABEL_TABLE "><tr>", out);
    for (int column = 0; column < columns; column++)
        put_column(out, view, column, columns);
    fputs("</tr></table></td></tr>", out);
    put_line(out, FP_GREY, 10, false,
             columns < view->step_count
                 ? "Activations and workspace over the steps (dark: mean; light: worst)"
                 : "Activations and workspace over the steps");
}

/* A stretch of the gauge, named if it is wide enough. */
static void put_segment(FILE *out, int width, const char *colour, const char *name)
{
    if (width < 6 * (int)strlen(name) + 8) {
        if (width > 0)
            fp_label_block(out, width, ROW_HEIGHT, colour);
        return;
    }
    fprintf(out, "<td width=\"%d\" height=\"%d\" bgcolor=\"%s\">", width, ROW_HEIGHT, colour);
    fp_label_text(out, strcmp(colour, FP_ACTIVATION_COLOUR) == 0 ? "#ffffff" : FP_INK, 10, false,
                  name);
    fputs("</td>", out);
}

/* The peak, stacked, over a line as long as the device budget. */
static void put_gauge(FILE *out, const fp_view *view)
{
    const fp_plan *plan = view->plan;
    const fp_plan_step *step = &plan->run.steps.items[view->peak_step];
    int64_t total = fp_add_sat(fp_max(plan->run.peak_bytes, 0), fp_overhead_bytes(plan));
    int64_t whole = fp_max(total, plan->device_budget);
    fputs("<tr><td align=\"left\">" FP_LABEL_TABLE "><tr>", out);
    put_segment(out, scaled(fp_overhead_bytes(plan), whole, CHART_WIDTH), FP_OVERHEAD_COLOUR,
                "context, slack");
    put_segment(out, scaled(plan->run.weight_bytes, whole, CHART_WIDTH), FP_WEIGHT_COLOUR,
                "weights");
    put_segment(out, scaled(step->live_bytes, whole, CHART_WIDTH), FP_ACTIVATION_COLOUR,
                "activations");
    put_segment(out, scaled(step->workspace_bytes, whole, CHART_WIDTH), FP_WORKSPACE_COLOUR,
                "workspace");
    put_segment(out, scaled(plan->device_budget - total, whole, CHART_WIDTH), FP_WASH, "free");
    fputs("</tr></table></td></tr><tr><td align=\"left\">" FP_LABEL_TABLE "><tr>", out);
    int allowed = scaled(plan->device_budget, whole, CHART_WIDTH);
    fp_label_block(out, (int)fp_max(allowed, 1), 2, FP_INK);
    if (allowed < CHART_WIDTH)
        fp_label_block(out, CHART_WIDTH - allowed, 2, fp_tone_colour(FP_BAD));
    fputs("</tr></table></td></tr>", out);
    put_line(out, total > plan->device_budget ? fp_tone_colour(FP_BAD) : FP_GREY, 10, false,
             fp_format(view->arena,
                       "In one piece, with context and slack: %s; the device budget is %s",
                       fp_size_text(total).text, fp_size_text(plan->device_budget).text));
    put_gap(out, 4);
}

static void put_run(FILE *out, const fp_picture *picture)
{
    const fp_view *view = picture->view;
    fp_table live = fp_live_table(view, view->focus_step, picture->live.count, 40);
    put_titles(out, &(fp_table){"Run peak", fp_peak_words(view)}, &live);
    fputs("<td>" FP_LABEL_TABLE ">", out);
    put_gap(out, 2);
    if (view->plan->device_budget != FP_NO_SIZE)
        put_gauge(out, view);
    put_timeline(out, view);
    fputs("</table></td><td></td>", out);
    put_body(out, &live,
             CHART_HEIGHT + ROW_HEIGHT * (view->plan->device_budget == FP_NO_SIZE ? 1 : 3));
    fputs("</tr>", out);
}

/* Only where there is a story: a strategy fails, or the model is cut. */
static void put_compile(FILE *out, const fp_view *view)
{
    const fp_plan_compile *compile = &view->plan->compile;
    bool is_notable = compile->partitions.count > 1;
    for (int index = 0; index < FP_STRATEGIES; index++)
        is_notable |= compile->strategies[index].fits == FP_DOES_NOT_FIT;
    if (!is_notable)
        return;
    put_gap(out, 8);
    fp_table strategies = fp_strategy_table(view, false),
             partitions = fp_partition_table(view, PARTITIONS_SHOWN);
    put_titles(out, &strategies, &partitions);
    int height = ROW_HEIGHT * (int)fp_max(1 + FP_STRATEGIES, 1 + fp_min(compile->partitions.count,
                                                                        PARTITIONS_SHOWN + 1));
    put_body(out, &strategies, height);
    put_body(out, &partitions, height);
    fputs("</tr>", out);
}

void fp_label_facts(FILE *out, const fp_picture *picture)
{
    const fp_view *view = picture->view;
    fp_arena *arena = view->arena;
    fp_headline headline = fp_plan_headline(view);
    fputs(FP_LABEL_TABLE ">", out);
    put_line(out, fp_tone_colour(headline.answer.tone), 22, true,
             fp_format(arena, "%s: %s", fp_model_words(view), headline.answer.text));
    put_paragraph(out, arena, FP_INK, 12, headline.reason);
    put_paragraph(out, arena, FP_GREY, 11,
                  fp_format(arena, "%s; %s after folding", fp_setting_words(view),
                            fp_plural(arena, view->plan->fold.nodes_after, "node")));
    put_gap(out, 8);
    if (view->step_count > 0) {
        fputs("<tr><td align=\"left\">" FP_LABEL_TABLE ">", out);
        put_run(out, picture);
        put_compile(out, view);
        fputs("</table></td></tr>", out);
    }
    fputs("</table>", out);
}
