/* Text in labels, and the legend. */
#include "viz/label.h"

#include <string.h>

#include "viz/theme.h"
#include "viz/words.h"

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
    fprintf(out, "<td fixedsize=\"true\" cellpadding=\"0\" width=\"%d\" height=\"%d\"", width,
            height);
    if (colour)
        fprintf(out, " bgcolor=\"%s\"", colour);
    fputs("></td>", out);
}

static void put_key(FILE *out, const char *colour, const char *text)
{
    fputs("<td>", out);
    fp_label_text(out, colour, 10, false, text);
    fputs("</td>", out);
    fp_label_block(out, 10, 1, NULL);
}

void fp_label_legend(FILE *out, const fp_picture *picture)
{
    const fp_view *view = picture->view;
    fputs(FP_LABEL_TABLE "><tr>", out);
    put_key(out, FP_GREY, "Live at a box's worst step:  0");
    for (int heat = 0; heat < FP_HEATS; heat++)
        fp_label_block(out, 16, 11, fp_heat_colour(heat));
    fp_label_block(out, 8, 1, NULL);
    put_key(out, FP_GREY, fp_size_text(fp_step_bytes(view, view->peak_step)).text);
    put_key(out, FP_PEAK_COLOUR,
            view->focus_step == view->peak_step ? "A, B and arrows: live at the peak"
                                                : "A, B and arrows: live at the focus");
    put_key(out, FP_FOLDED_COLOUR, "♦ folded weights");
    put_key(out, FP_WORKSPACE_INK, "▲ workspace");
    put_key(out, FP_UNKNOWN_COLOUR, "? size in doubt");
    if (picture->partition_of)
        put_key(out, FP_PARTITION_COLOUR, "P1 partition");
    fputs("</tr></table>", out);
}
