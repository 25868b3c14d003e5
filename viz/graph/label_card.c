/* A box's card: what it is on the left, and on the right the memory at its worst step. */
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "viz/facts/words.h"
#include "viz/graph/label.h"
#include "viz/theme.h"

/* In points. Panels share the page, and a card takes more only if its words need it. */
enum { PAGE_WIDTH = 900, LEVEL_WIDTH = 64, MARGINS = 60 };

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
        if (!fp_role_is_weight(value->role) || picture->counted_in[*id] == picture->cards)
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

static tally tally_of(fp_picture *picture, const fp_panel_box *box)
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

static bool box_holds(const fp_panel_box *box, int node)
{
    return node >= box->first.begin && node < box->last.end;
}

/* The node that makes a live buffer, or -1. */
static int maker_of(const fp_picture *picture, int index)
{
    const fp_view *view = picture->view;
    const fp_plan_buffer *buffer = picture->live.items[index].buffer;
    int value = picture->live.items[index].value;
    return value >= 0                      ? view->producer[value]
           : fp_is_workspace(view, buffer) ? view->plan->run.order.items[buffer->first]
                                           : -1;
}

/* Does a later panel show what is inside it? */
static bool is_opened(const fp_picture *picture, size_t panel, const fp_panel_box *box)
{
    const fp_view *view = picture->view;
    return box_holds(box, view->plan->run.order.items[view->focus_step]) &&
           panel + 1 < picture->outline.count;
}

/* Is this the innermost box that shows the node? */
static bool is_last_to_show(const fp_picture *picture, size_t panel, const fp_panel_box *box,
                            int node)
{
    return box_holds(box, node) && (panel + 1 == picture->outline.count ||
                                    fp_panel_find(&picture->outline.items[panel + 1], node) < 0);
}

/* What an operator makes, or how much a module holds. */
static const char *detail_words(const fp_view *view, const fp_panel_box *box, const tally *t)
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

/* What a card says on its left, in two lines. */
typedef struct {
    tally tally;
    fp_phrase heading[3 + FP_MOST_LIVE]; /* title, module, workspace and live buffers */
    fp_phrase details[5];                /* what it is, and badges */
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

static void add_heading(const fp_picture *picture, size_t panel, const fp_panel_box *box, face *f)
{
    const fp_view *view = picture->view;
    fp_arena *arena = view->arena;
    const char *title = fp_box_title(view, box);
    const char *context = fp_box_context(view, &picture->outline.items[panel], box);
    if (strncasecmp(title, context, strlen(context)) == 0)
        context = ""; /* layer1/layer1.0, or relu/Relu */
    context = fp_shorten(arena, context, 40 - fp_min(fp_text_width(title), 28));
    if (*context && box->part_count == 1 && box->node_count > 1) {
        char separator = fp_node_path(view, box->first.begin).separator;
        title = fp_format(arena, "%s%c%s", context, separator, title);
        context = "";
    }
    f->heading[0] = (fp_phrase){title, FP_INK, 12, true};
    f->heading[1] = (fp_phrase){context, FP_GREY, 11};
    int64_t workspace = f->tally.workspace_bytes;
    bool is_notable = workspace > fp_step_bytes(view, view->peak_step) / 10;
    f->heading[2] = (fp_phrase){
        is_notable ? fp_format(arena, "workspace %s", fp_size_text(workspace).text) : "",
        FP_WORKSPACE_INK, 10};
    for (int i = 0; i < FP_MOST_LIVE; i++) {
        bool is_made_here =
            i < picture->live.count && is_last_to_show(picture, panel, box, maker_of(picture, i));
        f->heading[3 + i] = fp_chip(is_made_here ? fp_format(arena, "%c", 'A' + i) : "");
    }
}

static face face_of(fp_picture *picture, size_t panel, const fp_panel_box *box)
{
    const fp_view *view = picture->view;
    fp_arena *arena = view->arena;
    tally t = tally_of(picture, box);
    const char *doubt = t.unknown ? count_badge(arena, "? %s unknown", t.unknown)
                                  : count_badge(arena, "? %s bounded", t.bounded);
    face f = {t, .details = {
                     {detail_words(view, box, &t), FP_GREY, 10},
                     {doubt, FP_UNKNOWN_COLOUR, 10},
                     {count_badge(arena, "%s kept", t.kept), FP_GREY, 10},
                     {count_badge(arena, "♦%s", t.folded), FP_FOLDED_COLOUR, 10},
                     {panel == 0 ? partition_badge(picture, &t) : "", FP_PARTITION_COLOUR, 10},
                 }};
    add_heading(picture, panel, box, &f);
    picture->has_folds |= t.folded > 0;
    return f;
}

static int width_of(const face *f)
{
    return (int)fp_max(fp_phrases_width(f->heading, FP_COUNT(f->heading)),
                       fp_phrases_width(f->details, FP_COUNT(f->details)));
}

static void put_face(FILE *out, const face *f, int width)
{
    fp_label_block(out, 3, 1, NULL);
    fputs("<td cellpadding=\"2\">" FP_LABEL_TABLE "><tr><td>", out);
    fp_label_phrases(out, f->heading, FP_COUNT(f->heading), 2, width);
    fputs("</td></tr><tr><td>", out);
    fp_label_phrases(out, f->details, FP_COUNT(f->details), 1, width);
    fputs("</td></tr></table></td>", out);
}

static void put_level(FILE *out, const fp_view *view, int step, const char *note)
{
    double share =
        (double)fp_step_bytes(view, step) / (double)fp_max(fp_step_bytes(view, view->peak_step), 1);
    int heat = share >= 1 ? FP_HEATS - 1 : (int)(share * FP_HEATS);
    const char *ink = heat >= 3 ? FP_PAPER : FP_INK;
    fprintf(out, "<td width=\"%d\" bgcolor=\"%s\">", LEVEL_WIDTH,
            step == view->peak_step ? FP_PEAK_COLOUR : fp_heat_colour(heat));
    fp_label_text(out, ink, 12, true, fp_size_text(fp_step_bytes(view, step)).text);
    if (*note) {
        fputs("<br/>", out);
        fp_label_text(out, ink, 10, false, note);
    }
    fputs("</td>", out);
}

static fp_box_card card_of(const fp_picture *picture, size_t panel, const fp_panel_box *box,
                           const face *f, int width)
{
    const fp_view *view = picture->view;
    const tally *t = &f->tally;
    bool is_peak = t->worst_step == view->peak_step;
    bool is_focus = box_holds(box, view->plan->run.order.items[view->focus_step]);
    const char *note = is_peak ? "peak" : is_focus ? "focus" : "";
    if (is_opened(picture, panel, box))
        note = fp_format(view->arena, "%s → %zu", note, panel + 2);
    const char *border = is_peak      ? FP_PEAK_COLOUR
                         : is_focus   ? FP_INK
                         : t->unknown ? FP_UNKNOWN_COLOUR
                                      : FP_RULE;

    fp_page *page = fp_page_new(view->arena);
    fprintf(page->out,
            "<table border=\"%d\" color=\"%s\" bgcolor=\"" FP_PAPER "\" cellborder=\"0\" "
            "cellspacing=\"0\" cellpadding=\"0\"%s><tr>",
            is_peak || is_focus ? 2 : 1, border, t->unknown ? " style=\"dashed\"" : "");
    put_face(page->out, f, width - (is_peak || is_focus ? 2 : 0));
    put_level(page->out, view, t->worst_step, note);
    fputs("</tr></table>", page->out);
    return (fp_box_card){
        fp_page_close(page),
        fp_format(view->arena,
                  t->first_step == t->last_step ? "step %d" : "steps %d to %d, worst at %d",
                  t->first_step, t->last_step, t->worst_step)};
}

fp_box_card *fp_label_cards(fp_picture *picture, size_t panel)
{
    const fp_panel *shown = &picture->outline.items[panel];
    size_t count = shown->boxes.count;
    face *faces = FP_NEW(picture->view->arena, face, count);
    int width = PAGE_WIDTH / (int)fp_max(picture->outline.count, 2) - LEVEL_WIDTH - MARGINS;
    for (size_t i = 0; i < count; i++) {
        faces[i] = face_of(picture, panel, &shown->boxes.items[i]);
        width = (int)fp_max(width, width_of(&faces[i]) + 4);
    }
    fp_box_card *cards = FP_NEW(picture->view->arena, fp_box_card, count);
    for (size_t i = 0; i < count; i++)
        cards[i] = card_of(picture, panel, &shown->boxes.items[i], &faces[i], width);
    return cards;
}
