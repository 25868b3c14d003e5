/* The graph as DOT. Each panel is a cluster, and each box a card in its column. Users' text goes
 * only into labels, which escape it; ids and tooltips are ours.
 *
 * Graphviz's own library is not used to write it: that keeps its state in globals, which the
 * calling program may be using too. */
#include "base/size.h"
#include "viz/facts/words.h"
#include "viz/graph/arrows.h"
#include "viz/graph/label.h"
#include "viz/theme.h"
#include "viz/viz.h"

/* Writes a node up to its other attributes, and returns its id. Panels count from 1. */
static const char *begin_node(FILE *out, const fp_view *view, size_t panel, const char *name)
{
    const char *id = fp_format(view->arena, "p%zu_%s", panel, name);
    fprintf(out, "\t\t\t%s [id=%s, group=p%zu, ", id, id, panel);
    return id;
}

static void put_arrow(FILE *out, const char *const *ids, const fp_arrow *arrow)
{
    fprintf(out, "\t\t\t%s -> %s [", ids[arrow->tail], ids[arrow->head]);
    if (arrow->head == arrow->tail + 1)
        fputs("weight=100, ", out); /* to keep the column straight */
    if (arrow->flow.exists && arrow->flow.is_live)
        fputs("color=\"" FP_PEAK_COLOUR "\", penwidth=2, ", out);
    if (arrow->flow.exists)
        fprintf(out, "tooltip=\"%s\"];\n", fp_size_text(arrow->flow.bytes).text);
    else
        fputs("style=invis];\n", out);
}

static void put_outputs(FILE *out, const fp_view *view, const char *last_id)
{
    const char *id = begin_node(out, view, 1, "exit");
    fputs("label=<", out);
    fp_label_text(out, FP_GREY, 10, false,
                  fp_format(view->arena, "out: %s", fp_ends_words(view, true)));
    fprintf(out, ">];\n\t\t\t%s -> %s [weight=100];\n", last_id, id);
}

/* A card's id holds its range of places. */
static void put_column(FILE *out, fp_picture *picture, size_t index)
{
    const fp_view *view = picture->view;
    const fp_panel *panel = &picture->outline.items[index];
    const char **ids = FP_NEW(view->arena, const char *, panel->boxes.count + 1);
    ids[0] = begin_node(out, view, index + 1, "entry");
    fputs("label=<", out);
    fp_label_entry(out, picture, index);
    fputs(">];\n", out);

    const fp_box_card *cards = fp_label_cards(picture, index);
    for (size_t i = 0; i < panel->boxes.count; i++) {
        const fp_panel_box *box = &panel->boxes.items[i];
        const char *name = fp_format(view->arena, "box_%d_%d", box->first.begin, box->last.end);
        ids[i + 1] = begin_node(out, view, index + 1, name);
        fprintf(out, "tooltip=\"%s\", label=<%s>];\n", cards[i].tooltip, cards[i].label);
    }
    fp_arrows arrows = fp_arrows_of(view, picture->is_live, panel);
    FP_EACH (arrow, arrows)
        put_arrow(out, ids, arrow);
    if (index == 0)
        put_outputs(out, view, ids[panel->boxes.count]);
}

/* Its wide border is in the body's white, and serves as a gutter. */
static void put_panel(FILE *out, fp_picture *picture, size_t index)
{
    const fp_panel *panel = &picture->outline.items[index];
    const char *title = index ? fp_panel_title(picture->view, panel - 1, panel) : "The whole model";
    fprintf(out, "\t\tsubgraph cluster_%zu {\n", index + 1);
    fputs("\t\t\tgraph [style=filled, color=white, fillcolor=\"" FP_WASH
          "\", penwidth=8, margin=10, "
          "label=<<table border=\"0\" cellspacing=\"0\" cellpadding=\"4\"><tr><td>",
          out);
    fp_label_text(out, FP_INK, 13, true,
                  fp_format(picture->view->arena, "%zu. %s", index + 1, title));
    fputs("</td></tr></table>>];\n", out);
    put_column(out, picture, index);
    fputs("\t\t}\n", out);
}

/* `dot` sets clusters side by side in any order. Hanging them from an unseen row of pegs makes
 * every order but ours cross an edge. */
static void put_body(FILE *out, fp_picture *picture)
{
    fputs("\tsubgraph cluster_body {\n\t\tsubgraph pegs {\n\t\t\tgraph [rank=same];\n", out);
    for (size_t panel = 1; panel <= picture->outline.count; panel++) {
        begin_node(out, picture->view, panel, "peg");
        fputs("style=invis, shape=point, width=0];\n", out);
        if (panel > 1)
            fprintf(out, "\t\t\tp%zu_peg -> p%zu_peg [style=invis];\n", panel - 1, panel);
    }
    fputs("\t\t}\n", out);
    for (size_t panel = 1; panel <= picture->outline.count; panel++) {
        put_panel(out, picture, panel - 1);
        fprintf(out, "\t\tp%zu_peg -> p%zu_entry [style=invis];\n", panel, panel);
    }
    /* The legend comes last, as it explains only what the cards have shown. */
    fputs("\t\tgraph [labelloc=b, color=white, margin=0, label=<", out);
    fp_label_legend(out, picture);
    fputs(">];\n\t}\n", out);
}

static fp_picture picture_of(const fp_view *view)
{
    fp_picture picture = {view, fp_live_at(view, view->focus_step, FP_MOST_LIVE)};
    picture.outline = fp_outline_of(view, &picture.live);
    picture.counted_in = FP_NEW(view->arena, int, view->plan->graph.values.count);
    bool *is_live = FP_NEW(view->arena, bool, view->plan->graph.values.count);
    for (int i = 0; i < picture.live.count; i++)
        FP_EACH (value, picture.live.items[i].values)
            is_live[*value] = true;
    picture.is_live = is_live;
    const fp_plan_compile *compile = &view->plan->compile;
    if (compile->partitions.count > 1) {
        int *partition_of = FP_NEW(view->arena, int, view->node_count);
        for (size_t i = 0; i < compile->partitions.count; i++)
            FP_EACH (node, compile->partitions.items[i].nodes)
                partition_of[*node] = (int)i;
        picture.partition_of = partition_of;
    }
    return picture;
}

void fp_draw_dot(FILE *out, const fp_view *view)
{
    fp_picture picture = picture_of(view);
    fputs("digraph plan {\n"
          "\tgraph [fontname=\"" FP_FONT "\", bgcolor=white, labelloc=t, labeljust=l, "
          "ranksep=0.15, nodesep=0.12, pad=0.15, tooltip=\" \"];\n"
          "\tnode [fontname=\"" FP_FONT "\", shape=plain, label=\"\"];\n"
          "\tedge [color=\"#8894a3\", arrowsize=0.55];\n",
          out);
    if (picture.outline.count > 0)
        put_body(out, &picture);
    fputs("\tlabel=<", out);
    fp_label_facts(out, &picture);
    fputs(">;\n}\n", out);
}
