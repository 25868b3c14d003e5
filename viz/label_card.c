/* A box's card: what it is on the left, and on the right the memory at its worst step. */
#include <limits.h>

#include "viz/label.h"
#include "viz/theme.h"
#include "viz/words.h"

/* Totals over a box's nodes. */
typedef struct {
    int first_step, last_step, worst_step;
    int first_partition, last_partition;
    int64_t weight_bytes, workspace_bytes;
    int folded, kept, unknown, bounded;
} tally;

static void count_values(fp_picture *picture, const fp_plan_node *node, tally *t)
{
    FP_EACH (id, node->inputs) {
        const fp_plan_value *value = &picture->view->values[*id];
        if (value->role < FP_ROLE_WEIGHT || picture->counted_in[*id] == picture->cards)
            continue;
        picture->counted_in[*id] = picture->cards;
        t->weight_bytes = fp_add_sat(t->weight_bytes, fp_max(value->size_bytes, 0));
        t->folded += value->role == FP_ROLE_FOLDED;
    }
    FP_EACH (id, node->outputs) {
        t->unknown += picture->view->values[*id].certainty == FP_UNKNOWN;
        t->bounded += picture->view->values[*id].certainty == FP_UPPER_BOUND;
    }
}

static tally tally_of(fp_picture *picture, const fp_box *box)
{
    const fp_view *view = picture->view;
    tally t = {INT_MAX, 0, view->step_of[box->first.begin], INT_MAX, 0};
    picture->cards++;
    for (int node = box->first.begin; node < box->last.end; node++) {
        count_values(picture, &view->nodes[node], &t);
        int step = view->step_of[node];
        if (step < 0)
            continue;
        t.first_step = (int)fp_min(t.first_step, step);
        t.last_step = (int)fp_max(t.last_step, step);
        if (step == view->peak_step ||
            fp_step_bytes(view, step) > fp_step_bytes(view, t.worst_step))
            t.worst_step = step;
        t.workspace_bytes =
            fp_max(t.workspace_bytes, view->plan->run.steps.items[step].workspace_bytes);
        if (picture->partition_of) {
            t.first_partition = (int)fp_min(t.first_partition, picture->partition_of[node]);
            t.last_partition = (int)fp_max(t.last_partition, picture->partition_of[node]);
        }
    }
    FP_EACH (kept, view->plan->fold.kept)
        t.kept += kept->node >= box->first.begin && kept->node < box->last.end;
    return t;
}

static bool box_holds(const fp_box *box, int node)
{
    return node >= box->first.begin && node < box->last.end;
}

/* The letters that the table gives to the live buffers which this box makes. */
static const char *live_letters(const fp_picture *picture, const fp_box *box)
{
    const fp_view *view = picture->view;
    const char *letters = "";
    for (int i = 0; i < picture->live.count; i++) {
        const fp_plan_buffer *buffer = picture->live.items[i].buffer;
        int value = picture->live.items[i].value;
        int maker = value >= 0                      ? view->producer[value]
                    : buffer->first == buffer->last ? view->plan->run.order.items[buffer->first]
                                                    : -1;
        if (box_holds(box, maker))
            letters = fp_joined(view->arena, letters, " ", fp_format(view->arena, "%c", 'A' + i));
    }
    return letters;
}

/* What an operator makes, or how much a module holds. */
static const char *detail_words(const fp_view *view, const fp_box *box, const tally *t)
{
    fp_arena *arena = view->arena;
    const fp_plan_node *node = &view->nodes[box->first.begin];
    int nodes = box->last.end - box->first.begin;
    if (nodes == 1 && node->outputs.count > 0) {
        const fp_plan_value *made = &view->values[node->outputs.items[0]];
        return fp_joined(arena, fp_shorten(arena, fp_type_words(arena, made), 36), FP_DOT_SEPARATOR,
                         made->size_bytes < 0 ? "" : fp_size_words(arena, made->size_bytes));
    }
    const char *weights = t->weight_bytes < FP_KIB
                              ? ""
                              : fp_format(arena, "weights %s", fp_size_text(t->weight_bytes).text);
    return fp_joined(arena, fp_plural(arena, nodes, "node"), FP_DOT_SEPARATOR, weights);
}

typedef struct {
    const char *colour, *text;
} run;

/* A line of text in several colours. Each run has a cell, as Graphviz sets mixed runs unevenly. */
static void put_runs(FILE *out, int points, bool is_bold, const run *runs, size_t count)
{
    bool is_open = false;
    for (size_t i = 0; i < count; i++) {
        if (!*runs[i].text)
            continue;
        if (is_open)
            fp_label_block(out, 6, 1, NULL);
        else
            fputs("<tr><td align=\"left\">" FP_LABEL_TABLE
                  " align=\"left\" fixedsize=\"false\"><tr>",
                  out);
        is_open = true;
        fputs("<td align=\"left\">", out);
        fp_label_text(out, runs[i].colour, points, is_bold && i == 0, runs[i].text);
        fputs("</td>", out);
    }
    if (is_open)
        fputs("</tr></table></td></tr>", out);
}

static const char *count_badge(fp_arena *arena, const char *format, int count)
{
    return count ? fp_format(arena, format, fp_count_words(arena, count)) : "";
}

static void put_badges(FILE *out, const fp_picture *picture, const tally *t)
{
    fp_arena *arena = picture->view->arena;
    const char *partitions = "", *workspace = "";
    if (picture->partition_of)
        partitions = fp_format(arena, t->first_partition == t->last_partition ? "P%d" : "P%d–P%d",
                               t->first_partition + 1, t->last_partition + 1);
    if (t->workspace_bytes > 0)
        workspace = fp_format(arena, "▲ %s", fp_size_text(t->workspace_bytes).text);
    run badges[] = {
        {FP_PARTITION_COLOUR, partitions},
        {FP_FOLDED_COLOUR, count_badge(arena, "♦ %s folded", t->folded)},
        {FP_GREY, count_badge(arena, "%s kept", t->kept)},
        {FP_WORKSPACE_INK, workspace},
        {FP_UNKNOWN_COLOUR, t->unknown ? count_badge(arena, "? %s unknown", t->unknown)
                                       : count_badge(arena, "? %s bounded", t->bounded)},
    };
    put_runs(out, 10, false, badges, FP_COUNT(badges));
}

static void put_description(FILE *out, const fp_picture *picture, const fp_panel *panel,
                            const fp_box *box, const tally *t)
{
    const fp_view *view = picture->view;
    const char *title = fp_box_title(view, box), *aside = fp_box_context(view, panel, box);
    if (box->part_count == 1 && box->first.copies > 1)
        title = fp_format(view->arena, "%s  ×%d", title, box->first.copies);
    if (box->node_count == 1 && box->first.name_end > 0) {
        fp_box op = *box;
        op.first.name_end = 0;
        aside = fp_joined(view->arena, aside, FP_DOT_SEPARATOR, fp_box_title(view, &op));
    }
    size_t room = 44 - fp_min(fp_text_width(title), 34);
    run heading[] = {{FP_INK, title}, {FP_GREY, fp_shorten(view->arena, aside, room)}};
    fputs("<td width=\"190\" cellpadding=\"3\" align=\"left\">" FP_LABEL_TABLE ">", out);
    put_runs(out, 12, true, heading, FP_COUNT(heading));
    put_runs(out, 10, false, &(run){FP_GREY, detail_words(view, box, t)}, 1);
    put_badges(out, picture, t);
    fputs("</table></td>", out);
}

static void put_level(FILE *out, const fp_view *view, int step, const char *note)
{
    double share =
        (double)fp_step_bytes(view, step) / (double)fp_max(fp_step_bytes(view, view->peak_step), 1);
    int heat = share >= 1 ? FP_HEATS - 1 : (int)(share * FP_HEATS);
    const char *ink = heat >= 3 ? "#ffffff" : FP_INK;
    fprintf(out, "<td width=\"66\" bgcolor=\"%s\">",
            step == view->peak_step ? FP_PEAK_COLOUR : fp_heat_colour(heat));
    fp_label_text(out, ink, 12, true, fp_size_text(fp_step_bytes(view, step)).text);
    if (*note) {
        fputs("<br/>", out);
        fp_label_text(out, ink, 10, false, note);
    }
    fputs("</td>", out);
}

void fp_label_card(FILE *out, fp_picture *picture, size_t panel, const fp_box *box,
                   const char **tooltip)
{
    const fp_view *view = picture->view;
    tally t = tally_of(picture, box);
    bool is_peak = t.worst_step == view->peak_step;
    bool is_focus = box_holds(box, view->plan->run.order.items[view->focus_step]);
    const char *note = is_peak ? "peak" : is_focus ? "focus" : "";
    if (is_focus && panel + 1 < picture->outline.count)
        note = fp_format(view->arena, "%s, see %zu", note, panel + 2);

    fprintf(out,
            "<table border=\"%d\" color=\"%s\" bgcolor=\"#ffffff\" cellborder=\"0\" "
            "cellspacing=\"0\" cellpadding=\"0\"%s><tr>",
            is_peak || is_focus ? 2 : 1,
            is_peak     ? FP_PEAK_COLOUR
            : is_focus  ? FP_INK
            : t.unknown ? FP_UNKNOWN_COLOUR
                        : FP_RULE,
            t.unknown ? " style=\"dashed\"" : "");
    put_description(out, picture, &picture->outline.items[panel], box, &t);
    fputs("<td cellpadding=\"3\" align=\"right\">", out);
    fp_label_text(out, FP_PEAK_COLOUR, 12, true, live_letters(picture, box));
    fputs("</td>", out);
    put_level(out, view, t.worst_step, note);
    fputs("</tr></table>", out);
    *tooltip = t.first_step == t.last_step ? fp_format(view->arena, "step %d", t.first_step)
                                           : fp_format(view->arena, "steps %d to %d, worst at %d",
                                                       t.first_step, t.last_step, t.worst_step);
}
