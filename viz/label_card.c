/* A box's card: what it is on the left, and on the right the memory at its worst step. */
#include <limits.h>
#include <string.h>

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

/* What a card says on its left. */
typedef struct {
    tally tally;
    const char *title, *aside, *letters;
    run details[6];
} face;

static const char *count_badge(fp_arena *arena, const char *format, int count)
{
    return count ? fp_format(arena, format, fp_count_words(arena, count)) : "";
}

static const char *partition_badge(const fp_picture *picture, const tally *t)
{
    if (!picture->partition_of)
        return "";
    return fp_format(picture->view->arena,
                     t->first_partition == t->last_partition ? "P%d" : "P%d–P%d",
                     t->first_partition + 1, t->last_partition + 1);
}

static face face_of(fp_picture *picture, const fp_panel *panel, const fp_box *box)
{
    const fp_view *view = picture->view;
    fp_arena *arena = view->arena;
    tally t = tally_of(picture, box);
    const char *title = fp_box_title(view, box), *aside = fp_box_context(view, panel, box);
    if (box->node_count > 1 && strncmp(title, aside, strlen(aside)) == 0)
        aside = ""; /* layer1/layer1.0 */
    bool has_workspace = t.workspace_bytes > fp_step_bytes(view, t.worst_step) / 50;
    const char *workspace =
        has_workspace ? fp_format(arena, "▲%s", fp_size_text(t.workspace_bytes).text) : "";
    return (face){
        t,
        title,
        fp_shorten(arena, aside, 44 - fp_min(fp_text_width(title), 32)),
        live_letters(picture, box),
        {
            {FP_GREY, detail_words(view, box, &t)},
            {FP_FOLDED_COLOUR, count_badge(arena, "♦%s", t.folded)},
            {FP_GREY, count_badge(arena, "%s kept", t.kept)},
            {FP_WORKSPACE_INK, workspace},
            {FP_UNKNOWN_COLOUR, t.unknown ? count_badge(arena, "? %s unknown", t.unknown)
                                          : count_badge(arena, "? %s bounded", t.bounded)},
            {FP_PARTITION_COLOUR,
             panel == picture->outline.items ? partition_badge(picture, &t) : ""},
        }};
}

/* In points, from the average width of letters. Graphviz widens a card that needs more. */
static int width_of(const face *f)
{
    size_t heading = 7 * fp_text_width(f->title) + 6 * fp_text_width(f->aside) +
                     9 * fp_text_width(f->letters) + 16;
    size_t details = 0;
    for (size_t i = 0; i < FP_COUNT(f->details); i++)
        if (*f->details[i].text)
            details += 5 * fp_text_width(f->details[i].text) + 8;
    return (int)fp_max(heading, details) + 4;
}

/* Text that follows other text on its line. */
static void put_after(FILE *out, fp_arena *arena, run r, int points, bool is_bold)
{
    if (*r.text)
        fp_label_text(out, r.colour, points, is_bold, fp_format(arena, "\u00a0\u00a0%s", r.text));
}

static void put_face(FILE *out, fp_arena *arena, const face *f, int width)
{
    fprintf(out, "<td width=\"%d\" cellpadding=\"3\">" FP_LABEL_TABLE "><tr><td align=\"left\">",
            width);
    fp_label_text(out, FP_INK, 12, true, f->title);
    put_after(out, arena, (run){FP_GREY, f->aside}, 12, false);
    put_after(out, arena, (run){FP_PEAK_COLOUR, f->letters}, 12, true);
    fputs("</td></tr><tr><td align=\"left\">", out);
    fp_label_text(out, f->details[0].colour, 10, false, f->details[0].text);
    for (size_t i = 1; i < FP_COUNT(f->details); i++)
        put_after(out, arena, f->details[i], 10, false);
    fputs("</td></tr></table></td>", out);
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

static fp_card card_of(const fp_picture *picture, size_t panel, const fp_box *box, const face *f,
                       int width)
{
    const fp_view *view = picture->view;
    const tally *t = &f->tally;
    bool is_peak = t->worst_step == view->peak_step;
    bool is_focus = box_holds(box, view->plan->run.order.items[view->focus_step]);
    const char *note = is_peak ? "peak" : is_focus ? "focus" : "";
    if (is_focus && panel + 1 < picture->outline.count)
        note = fp_format(view->arena, "%s → %zu", note, panel + 2);
    const char *border = is_peak      ? FP_PEAK_COLOUR
                         : is_focus   ? FP_INK
                         : t->unknown ? FP_UNKNOWN_COLOUR
                                      : FP_RULE;

    fp_page *page = fp_page_new(view->arena);
    fprintf(page->out,
            "<table border=\"%d\" color=\"%s\" bgcolor=\"#ffffff\" cellborder=\"0\" "
            "cellspacing=\"0\" cellpadding=\"0\"%s><tr>",
            is_peak || is_focus ? 2 : 1, border, t->unknown ? " style=\"dashed\"" : "");
    put_face(page->out, view->arena, f, width);
    put_level(page->out, view, t->worst_step, note);
    fputs("</tr></table>", page->out);
    return (fp_card){
        fp_page_close(page),
        fp_format(view->arena,
                  t->first_step == t->last_step ? "step %d" : "steps %d to %d, worst at %d",
                  t->first_step, t->last_step, t->worst_step)};
}

fp_card *fp_label_cards(fp_picture *picture, size_t panel)
{
    const fp_panel *shown = &picture->outline.items[panel];
    size_t count = shown->boxes.count;
    face *faces = FP_NEW(picture->view->arena, face, count);
    int width = 0;
    for (size_t i = 0; i < count; i++) {
        faces[i] = face_of(picture, shown, &shown->boxes.items[i]);
        width = (int)fp_max(width, width_of(&faces[i]));
    }
    fp_card *cards = FP_NEW(picture->view->arena, fp_card, count);
    for (size_t i = 0; i < count; i++)
        cards[i] = card_of(picture, panel, &shown->boxes.items[i], &faces[i], width);
    return cards;
}
