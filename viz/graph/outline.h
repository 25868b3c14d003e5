/* A graph cut down to what fits on a screen: a few panels of a few boxes. The first panel is the
 * whole model; each further one opens the box that holds the focus in the one before.
 *
 * A box is a run of places, so boxes never form a cycle, and modules stay whole when the planned
 * order interleaves them. */
#ifndef FP_VIZ_GRAPH_OUTLINE_H
#define FP_VIZ_GRAPH_OUTLINE_H

#include "viz/facts/live.h"
#include "viz/modules/parts.h"

/* One part, or several neighbours that there is no room to tell apart. */
typedef struct {
    fp_part first, last, chief; /* the chief has most bulk */
    int part_count;
    double bulk;
    double importance; /* those with least are merged first */
} fp_panel_box;

static inline int fp_box_size(const fp_panel_box *box)
{
    return box->last.end - box->first.begin;
}

static inline bool fp_box_holds(const fp_panel_box *box, int place)
{
    return place >= box->first.begin && place < box->last.end;
}

typedef struct {
    fp_part whole;
    fp_path shared; /* the start of its boxes' paths, which their titles leave out */
    FP_LIST(fp_panel_box) boxes;
} fp_panel;

typedef FP_LIST(fp_panel) fp_outline;

/* Empty for a graph without nodes. `live` is what is alive at the focus. */
fp_outline fp_outline_of(const fp_view *view, const fp_live *live);

/* The box that holds a place, or -1. */
int fp_panel_find(const fp_panel *panel, int place);

/* titles.c; all are printable. */

/* "layer.0–11 ×12", "MatMul", "conv1 … maxpool". */
const char *fp_box_title(const fp_view *view, const fp_panel *panel, const fp_panel_box *box);
/* The modules between the panel and the box, or "". */
const char *fp_box_context(const fp_view *view, const fp_panel *panel, const fp_panel_box *box);
/* What a panel opens of the one before. */
const char *fp_panel_title(const fp_view *view, const fp_panel *outer, const fp_panel *panel);

#endif
