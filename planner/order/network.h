/* Minimum cuts of a directed network, by Dinic's algorithm. */
#ifndef FP_PLANNER_ORDER_NETWORK_H
#define FP_PLANNER_ORDER_NETWORK_H

#include "planner/order/flow.h"

#define FP_UNCUTTABLE (INT64_MAX / 2)

enum { FP_SOURCE, FP_SINK, FP_FIRST_VERTEX };

typedef struct {
    int to, next;
    int64_t capacity;
} fp_arc;

typedef struct {
    fp_arena *arena;
    int vertex_count;
    int *first_arc;       /* by vertex */
    FP_LIST(fp_arc) arcs; /* each beside its reverse */
} fp_network;

fp_network fp_network_new(fp_arena *arena, int vertex_count);
void fp_network_add(fp_network *network, int from, int to, int64_t capacity);

/* The capacity of a minimum cut; or less, if it costs more than `most_steps`. Adds to `steps`. */
int64_t fp_network_cut(fp_network *network, int64_t most_steps, int64_t *steps);

/* After a cut: by vertex, is it on the side of `end` (FP_SOURCE or FP_SINK) in every minimum cut?
 */
const bool *fp_network_side(const fp_network *network, int end);

#endif
