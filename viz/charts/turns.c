/* Weights that take turns: each partition is a block in the slot that holds it, as high as its
 * weights and as long as they stay. The block is pale while they are being copied in. */
#include <string.h>

#include "planner/compile/stream.h"
#include "viz/charts/chart.h"
#include "viz/facts/words.h"
#include "viz/theme.h"

bool fp_takes_turns(const fp_view *view)
{
    const fp_plan_compile *compile = &view->plan->compile;
    return compile->partitions.count > 1 && compile->residency &&
           strcmp(compile->residency, "in_turn") == 0;
}

static int slot_count(const fp_plan_compile *compile)
{
    return compile->stream && compile->stream->slots > 1 ? FP_STREAM_SLOTS : 1;
}

static int64_t slot_bytes(const fp_plan_compile *compile)
{
    if (compile->stream)
        return fp_max(compile->stream->slot_bytes, 0);
    int64_t most = 0;
    FP_EACH (partition, compile->partitions)
        most = fp_max(most, partition->resident ? 0 : partition->weight_bytes);
    return most;
}

/* In the stretched part of the plot, where x counts steps. */
static void put_block(const fp_plot *plot, int begin, int end, fp_plot_span extent,
                      const char *colour, const char *title)
{
    double top = fp_plot_y(plot, extent.high);
    if (end > begin)
        fprintf(plot->out,
                "<rect x=\"%d\" y=\"%.1f\" width=\"%d\" height=\"%.1f\" fill=\"%s\">"
                "<title>%s</title></rect>\n",
                begin, top, end - begin, fp_plot_y(plot, extent.low) - top, colour, title);
}

static void put_blocks(const fp_plot *plot)
{
    const fp_plan_compile *compile = &plot->view->plan->compile;
    int64_t slot = slot_bytes(compile);
    fp_slots slots = {0};
    int first = 0;
    FP_EACH (partition, compile->partitions) {
        int begin = first, end = first += (int)partition->nodes.count;
        if (partition->resident)
            continue;
        slots = fp_next_slots(slots, slot_count(compile), partition->weight_bytes > slot);
        int64_t low = fp_mul_sat(slots.first, slot);
        fp_plot_span extent = {low, fp_add_sat(low, fp_max(partition->weight_bytes, 0))};
        const char *title =
            fp_format(plot->view->arena, "P%td, %s", partition - compile->partitions.items + 1,
                      fp_size_text(partition->weight_bytes).text);
        if (partition->arrives_at >= 0)
            put_block(plot, partition->arrives_at, begin, extent, FP_ARRIVING_COLOUR, title);
        put_block(plot, begin, end, extent, FP_PARTITION_COLOUR, title);
    }
}

void fp_plot_turns(FILE *out, const fp_view *view, int top, int height)
{
    const fp_plan_compile *compile = &view->plan->compile;
    fp_plot plot = {out, view, top, height, fp_mul_sat(slot_count(compile), slot_bytes(compile))};
    const char *title =
        fp_format(view->arena, "Weights that take turns: %s a call, through %s of %s",
                  fp_size_text(compile->moved_bytes).text,
                  fp_plural(view->arena, slot_count(compile), "slot"),
                  fp_size_text(slot_bytes(compile)).text);
    fp_chart_text(out, FP_PLOT_LEFT, top - 7, "start", FP_INK, title);
    double x = FP_PLOT_LEFT + FP_PLOT_WIDTH - 150;
    if (slot_count(compile) > 1)
        fp_chart_key(out, &x, top - 7, FP_ARRIVING_COLOUR, "arriving");
    fp_chart_key(out, &x, top - 7, FP_PARTITION_COLOUR, "in use");
    fp_plot_grid(&plot);
    fprintf(out,
            "<svg class=\"stretched\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 %d %d %d\" preserveAspectRatio=\"none\">\n",
            FP_PLOT_LEFT, top, FP_PLOT_WIDTH, height, top, view->step_count, height);
    put_blocks(&plot);
    fputs("</svg>\n", out);
    fp_plot_frame(&plot);
}
