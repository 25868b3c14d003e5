/* The HTML report. All but its modules and its two interactive tables reads without scripts. */
#include "viz/html/report.h"

#include <string.h>

#include "viz/facts/changes.h"
#include "viz/facts/words.h"
#include "viz/viz.h"

enum { MOST_ROWS = 200, MOST_REMARKS = 20 };

static const char *const tone_classes[FP_TONES] = {
    [FP_PLAIN] = "plain", [FP_QUIET] = "quiet",   [FP_GOOD] = "good",  [FP_BAD] = "bad",
    [FP_DOUBT] = "doubt", [FP_ACCENT] = "accent", [FP_PIECE] = "piece"};

static void put_element(FILE *out, const char *tag, fp_tone tone, const char *text)
{
    if (!text || !*text)
        return;
    fprintf(out, "<%s class=\"%s\">", tag, tone_classes[tone]);
    fp_put_markup(out, text);
    fprintf(out, "</%s>\n", tag);
}

static void put_cell(FILE *out, const char *tag, char kind, fp_cell cell)
{
    fprintf(out, "<%s class=\"%c %s%s\">", tag, kind, tone_classes[cell.tone],
            cell.is_code ? " code" : "");
    if (cell.share > 0) {
        fprintf(out, "<span class=\"bar\"><span style=\"width:%.1f%%\"></span>", 100 * cell.share);
        if (cell.limit > 0)
            fprintf(out, "<i title=\"budget\" style=\"left:%.1f%%\"></i>", 100 * cell.limit);
        fputs("</span>", out);
    }
    fp_put_markup(out, cell.text);
    fprintf(out, "</%s>", tag);
}

static void put_table(FILE *out, const char *id, fp_table table)
{
    if (!table.title)
        return;
    fprintf(out, "<section id=\"%s\">\n", id);
    put_element(out, "h2", FP_PLAIN, table.title);
    put_element(out, "p", FP_PLAIN, table.caption);
    size_t columns = strlen(table.columns);
    fputs("<div class=\"scroll\"><table>\n", out);
    for (size_t i = 0; i < table.cells.count; i++) {
        fputs(i % columns == 0 ? "<tr>" : "", out);
        put_cell(out, i < columns && table.has_heading ? "th" : "td", table.columns[i % columns],
                 table.cells.items[i]);
        fputs(i % columns == columns - 1 ? "</tr>\n" : "", out);
    }
    fputs("</table></div>\n", out);
    put_element(out, "p", FP_QUIET, table.footer);
    fputs("</section>\n", out);
}

static void put_head(FILE *out, const fp_view *view)
{
    fp_headline headline = fp_picture_headline(view);
    const char *title =
        fp_format(view->arena, "%s: %s", fp_model_words(view), headline.answer.text);
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n",
          out);
    put_element(out, "title", FP_PLAIN, title);
    fprintf(out, "<style>\n%s</style>\n</head>\n<body>\n<header>\n", fp_report_style);
    put_element(out, "h1", headline.answer.tone, title);
    put_element(out, "p", FP_PLAIN, headline.reason);
    put_element(out, "p", FP_QUIET, fp_setting_words(view));
    FP_EACH (warning, view->plan->warnings)
        put_element(out, "p", FP_DOUBT, fp_sentence(view->arena, *warning));
    fputs("</header>\n", out);
}

static void put_explorer(FILE *out, const fp_view *view)
{
    fputs("<div class=\"explorer\">\n<div>\n<section id=\"timeline\">\n", out);
    fp_draw_timeline(out, view);
    fputs("<div class=\"controls\" hidden><button name=\"in\">Zoom in</button>"
          "<button name=\"out\">Zoom out</button>"
          "<button name=\"earlier\">Earlier</button><button name=\"later\">Later</button>"
          "<button name=\"all\">Whole run</button><span class=\"quiet\">"
          "Drag across the chart, or click a module, to zoom.</span></div>\n</section>\n"
          "<section id=\"graph\" hidden>\n<h2>Modules</h2>\n"
          "<p class=\"quiet\">Click a module to open or close it. On its right are the activations "
          "and workspace at its worst step; click them to go there.</p>\n</section>\n"
          "<section id=\"arena\">\n",
          out);
    fp_draw_arena(out, view);
    fputs("</section>\n</div>\n"
          "<section id=\"step\" hidden>\n<h2></h2>\n"
          "<div class=\"controls\"><input type=\"range\" min=\"0\" aria-label=\"Step\">"
          "<button name=\"peak\">Peak</button>"
          "<button name=\"reveal\">Show module</button></div>\n"
          "<p class=\"node\"></p><p class=\"source\"></p><p class=\"total\"></p>\n"
          "<div class=\"scroll\"><table><tbody></tbody></table></div>\n"
          "<p class=\"quiet\">Click a chart, a box or a tensor to see what is live there.</p>\n"
          "</section>\n</div>\n",
          out);
}

static void put_tensors(FILE *out)
{
    fputs("<section id=\"tensors\" hidden>\n<h2>Tensors</h2>\n"
          "<div class=\"controls\"><input type=\"search\" aria-label=\"Search the tensors\" "
          "placeholder=\"Search by name, type, role or source\"><span class=\"count "
          "quiet\"></span></div>\n"
          "<div class=\"scroll\"><table><thead><tr></tr></thead><tbody></tbody></table></div>\n"
          "<button type=\"button\" class=\"more\">Show more</button>\n</section>\n",
          out);
}

void fp_draw_report(FILE *out, const fp_view *view)
{
    put_head(out, view);
    fputs("<div class=\"cards\">\n", out);
    put_table(out, "totals", fp_totals_table(view));
    put_table(out, "causes", fp_causes_table(view, MOST_ROWS));
    bool is_fold = fp_is_fold(view->plan); /* its verdict is about the fold alone */
    if (!view->diff) {
        put_table(out, is_fold ? "fold" : "strategies",
                  is_fold ? fp_fold_table(view, true) : fp_strategy_table(view));
        put_table(out, "advice", fp_advice_table(view, MOST_ROWS));
    }
    put_table(out, "chunks", fp_chunk_table(view, MOST_ROWS));
    put_table(out, "cache", fp_cache_table(view));
    put_table(out, "doubts", fp_doubts_table(view, MOST_REMARKS));
    fputs("</div>\n", out);
    if (view->plan->sweep.count > 0) {
        fputs("<section id=\"sweep\">\n", out);
        fp_draw_sweep(out, view);
        fputs("</section>\n", out);
    }
    put_explorer(out, view);
    put_tensors(out);
    fputs("<div class=\"cards\">\n", out);
    put_table(out, "phases", fp_phase_table(view));
    put_table(out, "partitions", fp_partition_table(view, MOST_ROWS));
    put_table(out, "run", fp_run_table(view));
    put_table(out, "residents", fp_residents_table(view));
    if (!is_fold)
        put_table(out, "fold", fp_fold_table(view, true));
    put_table(out, "kept", fp_kept_table(view, MOST_ROWS));
    put_table(out, "quantized", fp_quantized_table(view, MOST_ROWS));
    put_table(out, "unconverted", fp_unconverted_table(view, MOST_ROWS));
    put_table(out, "assumptions", fp_assumption_table(view));
    put_table(out, "time", fp_time_table(view));
    fputs("</div>\n", out);
    put_table(out, "folded", fp_folded_table(view, MOST_ROWS));
    fputs("<script type=\"application/json\" id=\"data\">", out);
    fp_report_data(out, view);
    fprintf(out, "</script>\n<script>\n%s</script>\n</body>\n</html>\n", fp_report_script);
}
