/* A graph cut down to what fits on a screen: a few panels of a few boxes. The first panel is the
 * whole model; each further one opens the box that holds the focus in the one before.
 *
 * A box is a run of nodes in the model's order, so boxes never form a cycle, and modules stay whole
 * when the planned order interleaves them. */
#ifndef FP_VIZ_GRAPH_OUTLINE_H
#define FP_VIZ_GRAPH_OUTLINE_H

#include "viz/facts/live.h"

/* One operator, one module, or neighbouring copies of a module. */
typedef struct {
    int begin, end; /* nodes, with those of their subgraphs */
    /* Its own name is this range of the first node's path; empty for an operator. */
    int name_begin, name_end;
    int copies, last_copy; /* where the last copy begins */
    int node_count;        /* in the main graph */
    double bulk;           /* bytes that it reads from weights and makes: how much it matters */
} fp_part;

/* One part, or several neighbours that there is no room to tell apart. */
typedef struct {
    fp_part first, last, chief; /* the chief has most bulk */
    int part_count, node_count;
    double bulk;
    double standing; /* those with least are merged first */
} fp_panel_box;

typedef struct {
    fp_part whole;
    const char *shared_path; /* the start of its boxes' paths, which their titles leave out */
    int shared;              /* its length, with the separator after it */
    FP_LIST(fp_panel_box) boxes;
} fp_panel;

typedef FP_LIST(fp_panel) fp_outline;

/* Empty for a graph without nodes. `live` is what is alive at the focus. */
fp_outline fp_outline_of(const fp_view *view, const fp_live *live);

/* The box that holds a node, or -1. */
int fp_panel_find(const fp_panel *panel, int node);

/* Printable: "layer.0–11 ×12", "MatMul", "conv1 … maxpool". */
const char *fp_box_title(const fp_view *view, const fp_panel_box *box);
/* Printable: the modules between the panel and the box, or "". */
const char *fp_box_context(const fp_view *view, const fp_panel *panel, const fp_panel_box *box);
/* Printable: the panel's module within that of the panel before, or its range of nodes. */
const char *fp_panel_title(const fp_view *view, const fp_panel *outer, const fp_panel *panel);

/* The part that begins at node `at` and ends by `end`, among modules whose names start `skip`
 * bytes into their paths. With `repeats`, it takes in the copies that follow it. */
fp_part fp_next_part(const fp_view *view, int at, int end, int skip, bool repeats);

#endif
