/* Hands a schedule's tiles to the threads that work on it, and keeps count. */
#ifndef FP_EXEC_QUEUE_H
#define FP_EXEC_QUEUE_H

#include <pthread.h>

#include "exec/execute.h"

typedef struct {
    int64_t tiles_left;
    int fault_node;
    fp_status fault; /* FP_OK, FP_FAULT or FP_OVER_BUDGET */
} fp_task_state;

typedef struct {
    fp_execution *execution;
    const fp_schedule *schedule;
    /* The kernel takes one write to a file at a time. Lanes that shared it out write by write would
     * fall into step, all reading and then all writing; so each holds the file for a whole tile. */
    pthread_mutex_t turns[FP_SCHEDULE_FILES];

    pthread_mutex_t lock; /* guards the rest, and the execution's results */
    pthread_cond_t changed;
    struct {
        size_t task;
        int64_t tile;
    } next[FP_SIDES];
    fp_task_state *tasks;
    size_t done_tasks; /* from the first, with no gap */
    int64_t done_bytes;
    int running_lanes, waiters;
    bool has_faulted;
    _Atomic bool has_failed; /* lanes look at this one within a tile too, without the lock */
    fp_error error;
} fp_queue;

/* The arena ends it. */
fp_queue *fp_queue_new(fp_arena *arena, fp_execution *execution);

typedef struct {
    const fp_tile_task *task;
    int64_t tile;
    bool is_wanted; /* false after a fault, when tiles are computed only to find the others */
} fp_claim;

/* Takes the side's next tile, waiting for the spills that it reads. False when there is none. */
bool fp_queue_claim(fp_queue *q, int side, fp_claim *claim);
void fp_queue_advance(fp_queue *q, int64_t bytes);
/* Notes the tile as done, with the back end's error if it has one. True if its task is done too. */
bool fp_queue_finish(fp_queue *q, const fp_claim *claim, fp_backend *backend);

/* Waits until this many bytes are done. False if the lanes have ended. */
bool fp_queue_await(fp_queue *q, double done_bytes);

/* These two are called with the lock held. */
void fp_queue_fail(fp_queue *q, const fp_error *error);
void fp_queue_sample_device(fp_queue *q);

#endif
