/* The arrows worth drawing between a panel's boxes. */
#ifndef FP_VIZ_GRAPH_ARROWS_H
#define FP_VIZ_GRAPH_ARROWS_H

#include "viz/graph/outline.h"

/* What passes from one box to another. */
typedef struct {
    bool exists, is_live;
    int64_t bytes; /* of the largest tensor */
} fp_traffic;

/* Its ends are positions: 0 is what enters the panel, and box i is i + 1. */
typedef struct {
    size_t tail, head;
    fp_traffic flow;
    bool is_left; /* the side on which it passes boxes by */
} fp_arrow;

typedef FP_LIST(fp_arrow) fp_arrows;

/* Neighbours always get one, even if nothing flows between them. `is_live` is by value. */
fp_arrows fp_arrows_of(const fp_view *view, const bool *is_live, const fp_panel *panel);

#endif
