/* Text in labels, and the legend. */
#include "viz/graph/label.h"

#include <math.h>
#include <string.h>

#include "viz/facts/words.h"
#include "viz/theme.h"

enum { PHRASE_GAP = 5, SWATCH = 9 };

void fp_label_text(FILE *out, const char *colour, int points, bool is_bold, const char *text)
{
    fprintf(out, "<font color=\"%s\" point-size=\"%d\">%s", colour, points, is_bold ? "<b>" : "");
    if (!text[strspn(text, " ")])
        fputs("&#160;", out);
    for (; *text; text++) {
        /* Graphviz expands \N and its kin even here. */
        char one[] = {*text, *text == '\\' ? '\\' : '\0', '\0'};
        fp_put_markup(out, one);
    }
    fprintf(out, "%s</font>", is_bold ? "</b>" : "");
}

void fp_label_block(FILE *out, int width, int height, const char *colour)
{
    if (width <= 0 || height <= 0)
        return;
    fprintf(out, "<td fixedsize=\"true\" cellpadding=\"0\" width=\"%d\" height=\"%d\"", width,
            height);
    if (colour)
        fprintf(out, " bgcolor=\"%s\"", colour);
    fputs("></td>", out);
}

static int text_width(const fp_phrase *phrase)
{
    double ems = fp_text_ems(phrase->text) * (phrase->is_bold ? 1.08 : 1);
    return (int)ceil(ems * phrase->points) + (phrase->fill ? 6 : 1);
}

int fp_phrases_width(const fp_phrase *phrases, size_t count)
{
    int width = 0;
    for (const fp_phrase *phrase = phrases; phrase < phrases + count; phrase++)
        if (*phrase->text)
            width += text_width(phrase) + PHRASE_GAP + (phrase->swatch ? SWATCH + 3 : 0);
    return width;
}

static void put_phrase(FILE *out, const fp_phrase *phrase)
{
    if (phrase->swatch) {
        fp_label_block(out, SWATCH, SWATCH, phrase->swatch);
        fp_label_block(out, 3, 1, NULL);
    }
    if (phrase->fill)
        fprintf(out, "<td fixedsize=\"true\" width=\"%d\" height=\"%d\" bgcolor=\"%s\">",
                text_width(phrase), phrase->points + 3, phrase->fill);
    else
        fprintf(out, "<td width=\"%d\" align=\"left\">", text_width(phrase));
    fp_label_text(out, phrase->colour, phrase->points, phrase->is_bold, phrase->text);
    fputs("</td>", out);
    fp_label_block(out, PHRASE_GAP, 1, NULL);
}

/* Each phrase has a cell of its own. Within one cell, Graphviz places runs of text by its own
 * measure of the font, and they collide wherever the viewer's is a little wider. */
void fp_label_phrases(FILE *out, const fp_phrase *phrases, size_t count, size_t left_count,
                      int width)
{
    int slack = (int)fp_max(width - fp_phrases_width(phrases, count), 1);
    fputs(FP_LABEL_TABLE "><tr>", out);
    for (size_t i = 0; i <= count; i++) {
        if (i == left_count)
            fp_label_block(out, slack, 1, NULL);
        if (i < count && *phrases[i].text)
            put_phrase(out, &phrases[i]);
    }
    fputs("</tr></table>", out);
}

fp_phrase fp_chip(const char *letter)
{
    return (fp_phrase){letter, FP_PAPER, 10, true, FP_PEAK_COLOUR};
}

/* The marks get a line of their own only if they would make the picture wider. */
void fp_label_legend(FILE *out, const fp_picture *picture)
{
    enum { KEYS = 4, HEAT_WIDTH = 16, LONGEST_LINE = 900 };
    const fp_view *view = picture->view;
    const char *top = fp_size_words(view->arena, fp_step_bytes(view, view->peak_step));
    const char *where = view->focus_step == view->peak_step ? "peak" : "focus";
    const fp_phrase scale = {"Activations and workspace at worst: 0", FP_GREY, 10};
    const fp_phrase keys[] = {
        {fp_format(view->arena, "%s     ", top), FP_GREY, 10},
        fp_chip("A"),
        {fp_format(view->arena, "makes what is live at the %s;", where), FP_GREY, 10},
        {"orange arrows carry it   ", FP_PEAK_COLOUR, 10},
        {picture->has_unknowns ? "≥ counts only the known sizes   " : "", FP_UNKNOWN_COLOUR, 10},
        {view->plan->fold.chunks.count ? "R1 chunked region   " : "", FP_CHUNK_COLOUR, 10},
        {view->diff ? "▲ grew   " : "", fp_tone_colour(FP_BAD), 10},
        {view->diff ? "▼ shrank   " : "", fp_tone_colour(FP_GOOD), 10},
        {picture->has_folds ? "♦ folded weights   " : "", FP_FOLDED_COLOUR, 10},
        {picture->partition_of ? "P1 partition" : "", FP_PARTITION_COLOUR, 10},
    };
    int lead = fp_phrases_width(&scale, 1) + FP_HEATS * HEAT_WIDTH;
    size_t count = FP_COUNT(keys);
    size_t first = lead + fp_phrases_width(keys, count) <= LONGEST_LINE ? count : KEYS;
    fputs(FP_LABEL_TABLE "><tr><td>" FP_LABEL_TABLE "><tr>", out);
    fp_label_block(out, 1, 20, NULL);
    fputs("<td>", out);
    fp_label_phrases(out, &scale, 1, 1, 0);
    fputs("</td>", out);
    for (int heat = 0; heat < FP_HEATS; heat++)
        fp_label_block(out, HEAT_WIDTH, 11, fp_heat_colour(heat));
    fp_label_block(out, PHRASE_GAP, 1, NULL);
    fputs("<td>", out);
    fp_label_phrases(out, keys, first, first, 0);
    fputs("</td></tr></table></td></tr><tr><td>", out);
    fp_label_phrases(out, keys + first, count - first, count - first,
                     lead + fp_phrases_width(keys, first));
    fputs("</td></tr></table>", out);
}
