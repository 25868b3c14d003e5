/* Totals over a box's nodes, with those of their subgraphs. */
#ifndef FP_VIZ_GRAPH_TALLY_H
#define FP_VIZ_GRAPH_TALLY_H

#include "viz/graph/label.h"

enum { FP_REGIONS_NAMED = 3 };

typedef struct {
    int nodes;
    int first_step, last_step, worst_step;
    int first_partition, last_partition;
    int64_t weight_bytes, workspace_bytes;
    int folded, kept, unknown, bounded;
    bool is_incomplete;  /* at one of its steps, something of unknown size is alive */
    bool has_one_source; /* all of its nodes come from the same line */

    int region_count;              /* chunked regions that lie wholly inside it; the outermost */
    int regions[FP_REGIONS_NAMED]; /* the first of them */
    bool is_one_region;            /* and nothing else */

    int64_t old_bytes; /* in a diff: its worst step before; FP_NO_SIZE if it is all new */
    int64_t weight_growth;
} fp_tally;

fp_tally fp_tally_of(fp_picture *picture, const fp_panel_box *box);

#endif
