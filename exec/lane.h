/* A lane: a thread that takes one tile after another from reading to writing. */
#ifndef FP_EXEC_LANE_H
#define FP_EXEC_LANE_H

#include "exec/queue.h"

typedef struct {
    fp_queue *queue;
    int side;
    fp_evaluator evaluator;
    char *memory; /* set by the thread itself */
} fp_worker;

/* The thread's function, given an fp_worker. It ends by counting itself out of `running_lanes`. */
void *fp_run_lane(void *worker);

#endif
