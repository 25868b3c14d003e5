/* The model as modules within modules, which is how the pictures divide it up.
 *
 * Every node has a path. A file may interleave its modules, so the main graph's nodes are put in an
 * order that keeps each module together where the flow of data allows. A node's position in that
 * order is its *place*, and a module is a run of places. */
#ifndef FP_VIZ_MODULES_MODULES_H
#define FP_VIZ_MODULES_MODULES_H

#include "viz/facts/view.h"

/* The modules around a node, outermost first. It does not end in a NUL, and may be empty. */
typedef struct {
    const char *text;
    int length;
    char separator;
} fp_path;

/* Where a chunked region lies. Its texts are printable. */
typedef struct {
    const char *home; /* the module that holds most of it, or "" */
    const char *span; /* what it covers there: "norm2 to conv2" */
    int begin, end;   /* places; both -1 if no node is in it */
} fp_region_place;

struct fp_modules {
    fp_path *paths;           /* by node */
    int *node_at;             /* by place */
    int *place_of;            /* by node; in a subgraph, that of the node that holds it */
    fp_region_place *regions; /* as in fold.chunks */
};

/* Sets `view->modules`, unless that has been done. */
void fp_find_modules(fp_view *view);

/* Moves the focus to "peak", a node by name or id, or the worst step of a module. */
FP_MUST_USE fp_status fp_view_focus(fp_view *view, const char *name, fp_error *err);

static inline int fp_place_of_step(const fp_view *view, int step)
{
    return view->modules->place_of[view->plan->run.order.items[step]];
}

static inline int fp_step_at(const fp_view *view, int place)
{
    return view->step_of[view->modules->node_at[place]];
}

/* The place of the node that makes a value, or -1. */
static inline int fp_place_of_maker(const fp_view *view, int value)
{
    return view->producer[value] < 0 ? -1 : view->modules->place_of[view->producer[value]];
}

static inline fp_path fp_path_at(const fp_view *view, int place)
{
    return view->modules->paths[view->modules->node_at[place]];
}

/* Where the level that starts at `skip` ends. An index stays with its list: "layer.3". */
int fp_level_end(fp_path path, int skip);
/* The whole levels that both begin with. */
fp_path fp_shared_path(fp_path a, fp_path b);
/* Printable: a range of the path's bytes, in at most `limit` characters. */
const char *fp_path_words(fp_arena *arena, fp_path path, int begin, int end, size_t limit);

/* A node's piece of the innermost region that it lies in, and then the piece that holds that
 * region, and so on. NULL past the outermost. */
const fp_chunk_piece *fp_first_piece(const fp_view *view, int node);
const fp_chunk_piece *fp_outer_piece(const fp_view *view, const fp_chunk_piece *piece);

/* The steps of fp_find_modules, in order. */

/* In a model whose nodes mostly have no module, finds stretches of nodes that repeat, and gives
 * each copy the path "block.N". */
void fp_name_blocks(const fp_view *view, fp_path *paths);
/* Makes each chunked region a module, "R1", and each of its pieces a module in that, "piece.0". */
fp_region_place *fp_name_regions(const fp_view *view, fp_path *paths);
/* The main graph's nodes by place. */
int *fp_gather_modules(const fp_view *view, const fp_path *paths);

#endif
