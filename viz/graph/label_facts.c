/* The head of the picture: the verdict, and under it, side by side, the peak, what is live at it,
 * and how the model compiles or folds. A diff has the two peaks side by side, and what grew.
 * Table cells are the only way to draw bars in DOT. */
#include <math.h>
#include <string.h>

#include "viz/facts/changes.h"
#include "viz/facts/words.h"
#include "viz/graph/label.h"
#include "viz/theme.h"

enum {
    LINE = 160, /* characters */
    ROW_HEIGHT = 15,
    GUTTER = 22,
    WIDEST_SHELF = 1200,
    CHART_HEIGHT = 42,
    COLUMN_WIDTH = 3,
    BAR_WIDTH = 52,
    PARTITIONS_SHOWN = 3,
    REGIONS_SHOWN = 10,
    CAUSES_SHOWN = 6,
};

/* Rows of a table. Graphviz stretches a table to the room that it is given, so each counts its size
 * and is filled out to that room. */
typedef struct {
    const fp_view *view;
    fp_page *page;
    int width, height;
    int widest;                       /* of its rows */
    int64_t gauge_bytes, chart_bytes; /* at the far end of each; 0 to fit the view alone */
} section;

static section section_new(const fp_view *view, int width)
{
    return (section){view, fp_page_new(view->arena), width, .widest = width};
}

static FILE *begin_row(section *s, int height)
{
    s->height += height;
    fprintf(s->page->out, "<tr><td align=\"left\" height=\"%d\">", height);
    return s->page->out;
}

static void end_row(section *s)
{
    fputs("</td></tr>\n", s->page->out);
}

/* A row of cells, which the caller writes. */
static FILE *begin_strip(section *s, int height)
{
    fputs(FP_LABEL_TABLE "><tr>", begin_row(s, height));
    return s->page->out;
}

static void end_strip(section *s)
{
    fputs("</tr></table>", s->page->out);
    end_row(s);
}

static void put_gap(section *s, int height)
{
    begin_row(s, height);
    end_row(s);
}

static int text_width(const char *text, int points, bool is_bold)
{
    return fp_phrases_width(&(fp_phrase){text, NULL, points, is_bold}, 1);
}

static void put_line(section *s, const char *colour, int points, bool is_bold, const char *text)
{
    s->widest = (int)fp_max(s->widest, text_width(text, points, is_bold));
    fp_label_text(begin_row(s, points + 4), colour, points, is_bold, text);
    end_row(s);
}

static void put_heading(section *s, const char *title, fp_cell caption)
{
    put_line(s, FP_INK, 14, true, title);
    if (caption.text)
        put_line(s, fp_tone_colour(caption.tone), 11, false, caption.text);
    put_gap(s, 3);
}

static void put_paragraph(section *s, const char *colour, int points, const char *text)
{
    fp_arena *arena = s->view->arena;
    while (*text) {
        size_t length = strlen(text);
        const char *space = length > LINE ? memrchr(text, ' ', LINE) : NULL;
        length = space ? (size_t)(space - text) : strcspn(text, length > LINE ? " " : "");
        put_line(s, colour, points, false,
                 fp_shorten(arena, fp_strndup(arena, text, length), LINE));
        text += length + (text[length] == ' ');
    }
}

static int scaled(int64_t bytes, int64_t whole, int length)
{
    if (bytes <= 0 || whole <= 0)
        return 0;
    return (int)fmax(1, round(length * fmin((double)bytes / (double)whole, 1)));
}

typedef struct {
    int width;
    const char *colour;
} stretch;

/* Stretches end to end, crossed by a tick at `tick` unless that is 0. */
static void put_stretches(FILE *out, const stretch *stretches, size_t count, int height, int tick)
{
    for (int at = 0; count > 0; count--, at += stretches++->width) {
        bool is_crossed = at < tick && tick <= at + stretches->width;
        int before = is_crossed ? tick - at : stretches->width;
        fp_label_block(out, before, height, stretches->colour);
        fp_label_block(out, is_crossed ? 2 : 0, ROW_HEIGHT, FP_INK);
        fp_label_block(out, stretches->width - before, height, stretches->colour);
    }
}

static void put_bar(FILE *out, fp_cell cell)
{
    int filled = (int)ceil(cell.share * BAR_WIDTH), tick = (int)ceil(cell.limit * BAR_WIDTH);
    if (filled == 0)
        return;
    int track = (int)fp_max(filled, tick ? tick : BAR_WIDTH);
    const stretch stretches[] = {
        {filled, cell.tone ? fp_tone_colour(cell.tone) : FP_ACTIVATION_COLOUR},
        {track - filled, FP_OVERHEAD_COLOUR},
        {BAR_WIDTH - track},
    };
    fputs(FP_LABEL_TABLE "><tr>", out);
    put_stretches(out, stretches, FP_COUNT(stretches), 9, tick);
    fputs("</tr></table>", out);
}

static void put_cell(FILE *out, char kind, fp_cell cell)
{
    fprintf(out, "<td height=\"%d\" align=\"%s\">", ROW_HEIGHT,
            kind == FP_RIGHT ? "right" : "left");
    if (kind == FP_BAR) {
        put_bar(out, cell);
    } else if (kind == FP_KEY) {
        fp_phrase chip = fp_chip(cell.text);
        fp_label_phrases(out, &chip, 1, 1, 0);
    } else {
        fp_label_text(out, fp_tone_colour(cell.tone), 11, false, cell.text);
    }
    fputs("</td>", out);
    fp_label_block(out, kind == FP_KEY ? 1 : 7, 1, NULL);
}

static int table_width(const fp_table *table, bool with_asides)
{
    int width = 0;
    for (size_t column = 0, columns = strlen(table->columns); column < columns; column++) {
        char kind = table->columns[column];
        int widest = kind == FP_BAR ? BAR_WIDTH + 5 : kind == FP_KEY ? 16 : 0;
        for (size_t i = column; i < table->cells.count; i += columns)
            widest = (int)fp_max(widest, text_width(table->cells.items[i].text, 11, false));
        width += with_asides || kind != FP_ASIDE ? widest + 2 : 0;
    }
    return width;
}

static section table_section(const fp_view *view, fp_table table, bool with_asides)
{
    section s = section_new(view, 0);
    size_t columns = strlen(table.columns);
    FP_EACH (cell, table.cells)
        cell->text = fp_cut_short(view->arena, cell->text, LINE - 20);
    put_heading(&s, table.title, (fp_cell){table.caption, FP_QUIET});
    if (table.cells.count > 0) {
        FILE *out = begin_strip(&s, ROW_HEIGHT * (int)(table.cells.count / columns));
        for (size_t i = 0; i < table.cells.count; i++) {
            fp_cell cell = table.cells.items[i];
            cell.tone = i < columns && table.has_heading ? FP_QUIET : cell.tone;
            fputs(i > 0 && i % columns == 0 ? "</tr>\n<tr>" : "", out);
            if (with_asides || table.columns[i % columns] != FP_ASIDE)
                put_cell(out, table.columns[i % columns], cell);
        }
        int width = table_width(&table, with_asides);
        fp_label_block(out, s.widest - width, 1, NULL);
        s.widest = (int)fp_max(s.widest, width);
        end_strip(&s);
    }
    if (table.footer)
        put_line(&s, FP_GREY, 11, false, table.footer);
    return s;
}

/* The peak as one stacked bar, with a tick at the run's budget, and a key with the sizes. */
static void put_gauge(section *s)
{
    const fp_view *view = s->view;
    int64_t sizes[FP_LAYERS], total = fp_layers_at(view, view->peak_step, sizes);
    int64_t budget = fp_run_budget(view->plan),
            whole = fp_max(fp_max(total, budget), s->gauge_bytes);
    stretch stretches[FP_LAYERS + 1];
    fp_phrase keys[FP_LAYERS];
    size_t count = 0;
    int used = 0, length = s->width - FP_LAYERS - 2;
    for (int layer = 0; layer < FP_LAYERS; layer++) {
        if (sizes[layer] == 0)
            continue;
        stretches[count] = (stretch){scaled(sizes[layer], whole, length), fp_layer_colour(layer)};
        used += stretches[count].width;
        keys[count++] = (fp_phrase){
            fp_format(view->arena, "%s %s", fp_layer_names[layer], fp_size_text(sizes[layer]).text),
            FP_INK, 11, .swatch = fp_layer_colour(layer)};
    }
    stretches[count] = (stretch){s->width - 2 - used, budget > total ? FP_WASH : NULL};
    put_stretches(begin_strip(s, ROW_HEIGHT), stretches, count + 1, 11,
                  scaled(budget, whole, length));
    end_strip(s);
    for (size_t first = 0, row; first < count; first += row) {
        for (row = count - first; row > 1 && fp_phrases_width(keys + first, row) > s->width;)
            row--;
        fp_label_phrases(begin_row(s, ROW_HEIGHT), keys + first, row, row, s->width);
        end_row(s);
    }
}

/* A bar of the timeline, as high as the worst of its steps. Its cells run from the top down. */
static void put_column(FILE *out, fp_column column, int64_t top, int width, bool is_peak)
{
    int total = scaled(fp_add_sat(column.live_bytes, column.workspace_bytes), top, CHART_HEIGHT);
    int live = scaled(column.live_bytes, top, CHART_HEIGHT);
    const int heights[] = {CHART_HEIGHT - total, total - live, live};
    const char *colours[] = {column.is_incomplete ? FP_UNKNOWN_WASH : NULL, FP_WORKSPACE_COLOUR,
                             FP_ACTIVATION_COLOUR};
    fputs("<td>" FP_LABEL_TABLE ">", out);
    for (size_t i = 0; i < FP_COUNT(heights); i++)
        if (heights[i] > 0) {
            fputs("<tr>", out);
            fp_label_block(out, width, heights[i], is_peak && i > 0 ? FP_PEAK_COLOUR : colours[i]);
            fputs("</tr>", out);
        }
    fputs("</table></td>\n", out);
}

/* Under the timeline, each partition's stretch of it. */
static void put_cuts(section *s)
{
    const fp_plan_compile *compile = &s->view->plan->compile;
    FILE *out = begin_strip(s, ROW_HEIGHT);
    int64_t step = 0;
    for (int i = 0, at = 0; i < (int)compile->partitions.count; i++) {
        step += (int64_t)compile->partitions.items[i].nodes.count;
        int width = scaled(step, s->view->step_count, s->width) - at - 1;
        if (width >= 26) {
            fprintf(out, "<td width=\"%d\" bgcolor=\"" FP_PARTITION_WASH "\">", width);
            fp_label_text(out, FP_PARTITION_COLOUR, 10, false,
                          fp_format(s->view->arena, "P%d", i + 1));
            fputs("</td>", out);
        } else if (width >= 2) {
            fp_label_block(out, width, ROW_HEIGHT, FP_PARTITION_WASH);
        } else {
            continue;
        }
        fp_label_block(out, 1, 1, NULL);
        at += width + 1;
    }
    end_strip(s);
}

static void put_timeline(section *s)
{
    int columns = (int)fp_min(s->width / COLUMN_WIDTH, s->view->step_count);
    const fp_view chart = fp_view_for_chart(s->view, columns), *view = &chart;
    int64_t top = fp_max(fp_step_bytes(view, view->peak_step), s->chart_bytes);
    bool is_incomplete = fp_column_of(view, 0, 1).is_incomplete;
    int peak = fp_step_column(view, view->peak_step, columns);
    put_gap(s, 5);
    FILE *out = begin_strip(s, CHART_HEIGHT);
    for (int column = 0; column < columns; column++)
        put_column(out, fp_column_of(view, column, columns), top,
                   (column + 1) * s->width / columns - column * s->width / columns, column == peak);
    end_strip(s);
    if (view->plan->compile.partitions.count > 1 && view->window_steps == view->step_count)
        put_cuts(s);
    put_line(s, FP_GREY, 10, false,
             fp_format(view->arena, "Activations and workspace %s%s", fp_window_words(view),
                       is_incomplete ? "; unknown where pink" : ""));
}

static section gauge_section(section s, const char *title)
{
    put_heading(&s, title, fp_budget_use(s.view));
    s.width = s.widest;
    put_gauge(&s);
    return s;
}

static section peak_section(section s, const char *title, const char *size)
{
    s = gauge_section(s, fp_joined(s.view->arena, title, ": ", size));
    put_timeline(&s);
    return s;
}

/* A fold's picture is about the fold. Otherwise compiling is shown where there is a story: a
 * strategy fails, or the model is cut. */
static fp_table third_table(const fp_view *view)
{
    const fp_plan_compile *compile = &view->plan->compile;
    if (fp_is_fold(view->plan))
        return fp_fold_table(view, true);
    bool is_notable = compile->partitions.count > 1;
    for (int index = 0; index < FP_STRATEGIES; index++)
        is_notable |= compile->strategies[index].fits == FP_DOES_NOT_FIT;
    return is_notable ? fp_compile_table(view, PARTITIONS_SHOWN) : (fp_table){0};
}

typedef FP_LIST(section) sections;

static void add_table(sections *all, const fp_view *view, fp_table table, bool with_asides)
{
    if (table.title)
        FP_PUSH(view->arena, *all, table_section(view, table, with_asides));
}

/* Sections stand side by side, on as many shelves as they need. Returns the end of one shelf. */
static section *shelf_end(section *first, const sections *all, int *width)
{
    section *end = first + 1;
    for (*width = first->widest; end < all->items + all->count; end++) {
        if (*width + GUTTER + end->widest > WIDEST_SHELF)
            break;
        *width += GUTTER + end->widest;
    }
    return end;
}

static void put_shelf(section *head, section *first, const section *end, int width)
{
    int height = 0;
    for (const section *s = first; s < end; s++)
        height = (int)fp_max(height, s->height + 1);
    put_gap(head, 10);
    FILE *out = begin_strip(head, height);
    for (section *s = first; s < end; s++) {
        put_gap(s, height - s->height);
        fp_label_block(out, s > first ? GUTTER : 0, 1, NULL);
        fprintf(out, "<td>" FP_LABEL_TABLE ">%s</table></td>", fp_page_close(s->page));
    }
    fp_label_block(out, head->widest - width, 1, NULL);
    end_strip(head);
}

static void put_shelves(section *head, sections all)
{
    int width;
    for (section *first = all.items; first < all.items + all.count;) {
        first = shelf_end(first, &all, &width);
        head->widest = (int)fp_max(head->widest, width);
    }
    for (section *first = all.items, *end; first < all.items + all.count; first = end) {
        end = shelf_end(first, &all, &width);
        put_shelf(head, first, end, width);
    }
}

static void add_live(sections *all, const fp_picture *picture, size_t name_limit)
{
    const fp_view *view = picture->view;
    add_table(all, view, fp_live_table(view, &picture->live, view->focus_step, name_limit), true);
}

static sections plan_sections(const fp_picture *picture)
{
    const fp_view *view = picture->view;
    const char *title =
        view->plan->compile.partitions.count > 1 ? "Peak in one piece" : "Peak of a run";
    fp_table third = third_table(view);
    sections all = {0};
    FP_PUSH(
        view->arena, all,
        peak_section(section_new(view, third.title ? 290 : 400), title, fp_peak_size_words(view)));
    add_live(&all, picture, third.title ? 26 : 44);
    add_table(&all, view, third, false);
    const fp_view streamed = fp_view_streamed(view);
    if (streamed.stream)
        FP_PUSH(view->arena, all,
                gauge_section(section_new(&streamed, 640), "With its weights streamed"));
    add_table(&all, view, fp_chunk_table(view, REGIONS_SHOWN), true);
    if (view->plan->run.unknown.count > 0)
        add_table(&all, view, fp_doubts_table(view, 1), true);
    return all;
}

/* Both peaks are drawn to one scale, and with their overhead if either has it or is resident. */
static sections diff_sections(const fp_picture *picture)
{
    fp_view now = *picture->view, *view = &now, old = fp_view_of(now.arena, now.diff->before);
    now.has_overhead = old.has_overhead |= now.has_overhead || now.plan->run.resident_bytes > 0;
    section before = section_new(&old, 290), after = section_new(view, 290);
    int64_t sizes[FP_LAYERS];
    sections all = {0};
    if (old.step_count > 0) {
        before.gauge_bytes = after.gauge_bytes =
            fp_max(fp_max(fp_layers_at(&old, old.peak_step, sizes), fp_run_budget(old.plan)),
                   fp_max(fp_layers_at(view, view->peak_step, sizes), fp_run_budget(view->plan)));
        before.chart_bytes = after.chart_bytes =
            fp_max(fp_step_bytes(&old, old.peak_step), fp_step_bytes(view, view->peak_step));
        FP_PUSH(view->arena, all, peak_section(before, "Before", fp_need_words(&old)));
    }
    FP_PUSH(view->arena, all, peak_section(after, "After", fp_need_words(view)));
    add_table(&all, view, fp_totals_table(view), true);
    add_live(&all, picture, 26);
    add_table(&all, view, fp_chunk_table(view, REGIONS_SHOWN), true);
    add_table(&all, view, fp_causes_table(view, CAUSES_SHOWN), true);
    return all;
}

void fp_label_facts(FILE *out, const fp_picture *picture)
{
    const fp_view *view = picture->view;
    fp_headline headline = fp_picture_headline(view);
    section head = section_new(view, 0);
    put_line(&head, fp_tone_colour(headline.answer.tone), 22, true,
             fp_format(view->arena, "%s: %s", fp_model_words(view), headline.answer.text));
    put_paragraph(&head, FP_INK, 12, headline.reason);
    put_paragraph(&head, FP_GREY, 11, fp_setting_words(view));
    fp_table cache = fp_cache_table(view);
    if (cache.title)
        put_paragraph(&head, FP_GREY, 11, fp_joined(view->arena, cache.title, ": ", cache.caption));
    if (view->step_count > 0)
        put_shelves(&head, view->diff ? diff_sections(picture) : plan_sections(picture));
    fprintf(out, FP_LABEL_TABLE ">%s</table>", fp_page_close(head.page));
}
