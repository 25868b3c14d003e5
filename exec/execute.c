#include "exec/execute.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#include "base/size.h"
#include "exec/ahead.h"
#include "exec/lane.h"

/* Evaluation recurses at most FP_MAX_TREE deep. Only what is used becomes resident. */
#define STACK_BYTES ((size_t)8 << 20)
#define TICK_NANOSECONDS 100000000

typedef struct {
    void *(*function)(void *context);
    void *context;
    pthread_t id;
} thread;

/* Returns how many have started, with errno set if not all. They block all signals, which are the
 * caller's business. */
static int start_threads(thread *threads, int count)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int started = 0;
    for (; started < count; started++) {
        thread *t = &threads[started];
        if ((errno = pthread_create(&t->id, &attributes, t->function, t->context)) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static void watch(fp_queue *q)
{
    fp_execution *execution = q->execution;
    while (q->running_lanes > 0) {
        struct timespec tick;
        clock_gettime(CLOCK_MONOTONIC, &tick);
        tick.tv_sec += (tick.tv_nsec + TICK_NANOSECONDS) / 1000000000;
        tick.tv_nsec = (tick.tv_nsec + TICK_NANOSECONDS) % 1000000000;
        while (q->running_lanes > 0 && pthread_cond_timedwait(&q->changed, &q->lock, &tick) == 0)
            ;
        fp_queue_sample_device(q);
        int64_t done_bytes = q->done_bytes;
        pthread_mutex_unlock(&q->lock);
        bool cancels =
            execution->progress(execution->context, done_bytes, q->schedule->total_bytes);
        pthread_mutex_lock(&q->lock);
        if (cancels)
            fp_queue_fail(q, &(fp_error){FP_CANCELLED, "cancelled"});
    }
}

/* The lanes come first; the rest are only a help. */
static void run_threads(fp_queue *q, thread *threads, int count, int lane_count)
{
    pthread_mutex_lock(&q->lock);
    int started = start_threads(threads, count);
    q->running_lanes = (int)fp_min(started, lane_count);
    if (started < lane_count)
        fp_error_set_errno(&q->error, "cannot start a thread");
    watch(q);
    pthread_mutex_unlock(&q->lock);
    for (int i = 0; i < started; i++)
        pthread_join(threads[i].id, NULL);
}

fp_status fp_execute(fp_arena *arena, fp_execution *execution, fp_error *err)
{
    const fp_schedule *schedule = execution->schedule;
    fp_arena *scratch = fp_arena_child(arena);
    fp_queue *q = fp_queue_new(scratch, execution);
    FP_LIST(thread) threads = {0};
    for (int side = 0; side < FP_SIDES; side++)
        for (int i = 0; i < schedule->lanes[side].count; i++) {
            fp_worker *worker = FP_NEW(scratch, fp_worker, 1);
            worker->queue = q;
            worker->side = side;
            worker->evaluator = *fp_evaluator_new(scratch, FP_MAX_TREE);
            FP_PUSH(scratch, threads, (thread){fp_run_lane, worker});
        }
    int lane_count = (int)threads.count;
    void *reader = fp_ahead_new(scratch, q);
    if (reader)
        FP_PUSH(scratch, threads, (thread){fp_read_ahead, reader});
    execution->device_peak_bytes = execution->device ? FP_NO_SIZE : 0;

    run_threads(q, threads.items, (int)threads.count, lane_count);

    for (const fp_task_state *task = q->tasks; task < q->tasks + schedule->tasks.count; task++)
        if (task->fault != FP_OK)
            FP_PUSH(arena, execution->refusals,
                    (fp_refusal){task->fault_node,
                                 task->fault == FP_FAULT ? FP_FAULT_REASON : FP_MISFIT_REASON});
    *err = q->error;
    fp_arena_free(scratch);
    return err->status;
}
