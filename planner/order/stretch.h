/* A stretch of an order whose tasks are being rearranged, and the two searches that do it. */
#ifndef FP_PLANNER_ORDER_STRETCH_H
#define FP_PLANNER_ORDER_STRETCH_H

#include "planner/order/flow.h"

typedef struct {
    fp_walk walk;
    const int *step_of; /* by task, in the order as it was */
    int from, to;       /* steps; `to` is not included */
    int *waits;         /* by task: earlier ones yet to run */
    int *ready, ready_count;
    int *slot;     /* by task: its place in `ready`, or the place that it had */
    uint64_t hash; /* of the set of tasks run */
    int64_t effort;
} fp_stretch;

typedef struct {
    int task;
    int64_t during_bytes, after_bytes; /* alive in all */
} fp_move;
typedef FP_LIST(fp_move) fp_moves;

/* With the walk at step `from`, makes `ready` hold what can run of order[from..to). */
void fp_stretch_open(fp_stretch *stretch, const int *order, int from, int to);
void fp_stretch_run(fp_stretch *stretch, int task);
void fp_stretch_undo(fp_stretch *stretch, int task);
uint64_t fp_task_hash(int task);

/* Appends the tasks worth running next. If one stays within `free_bytes` and leaves no more alive
 * than before, some best order runs it now, and it is the only one. */
void fp_stretch_moves(fp_arena *arena, fp_stretch *stretch, int64_t free_bytes, fp_moves *moves);

typedef enum { FP_FOUND, FP_IMPOSSIBLE, FP_GAVE_UP } fp_outcome;

/* Both searches leave the stretch where it began, and fill `order` only on success. */

/* Looks for an order within `*limit_bytes`, and sets that to the peak found or, where there is
 * none, to a higher figure that no order goes below. */
fp_outcome fp_search_exactly(fp_arena *arena, fp_stretch *stretch, int64_t *limit_bytes,
                             int *order);

/* Follows the `width` best partial orders. Returns the peak; or `peak_bytes`, having found nothing
 * below that. Peaks under `bound_bytes` count as equal. */
int64_t fp_search_beam(fp_arena *arena, fp_stretch *stretch, int width, int64_t bound_bytes,
                       int64_t peak_bytes, int *order);

#endif
