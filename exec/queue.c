#include "exec/queue.h"

#include <time.h>

#include "base/size.h"

static void end_queue(void *queue)
{
    pthread_cond_destroy(&((fp_queue *)queue)->changed);
}

fp_queue *fp_queue_new(fp_arena *arena, fp_execution *execution)
{
    const fp_schedule *schedule = execution->schedule;
    fp_queue *q = FP_NEW(arena, fp_queue, 1);
    *q = (fp_queue){execution, schedule, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (int file = 0; file < FP_SCHEDULE_FILES; file++)
        q->turns[file] = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    q->tasks = FP_NEW(arena, fp_task_state, schedule->tasks.count);
    for (size_t i = 0; i < schedule->tasks.count; i++)
        q->tasks[i].tiles_left = schedule->tasks.items[i].tile_count;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&q->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    fp_arena_defer(arena, end_queue, q);
    return q;
}

void fp_queue_fail(fp_queue *q, const fp_error *error)
{
    if (q->error.status == FP_OK)
        q->error = *error;
    q->has_failed = true;
    pthread_cond_broadcast(&q->changed);
}

void fp_queue_sample_device(fp_queue *q)
{
    const fp_device *device = q->execution->device;
    if (device)
        q->execution->device_peak_bytes =
            fp_max(q->execution->device_peak_bytes, device->cuda->held_bytes(device->card));
}

static void wait_for_tiles(fp_queue *q)
{
    q->waiters++;
    pthread_cond_wait(&q->changed, &q->lock);
    q->waiters--;
}

static void count_tiles(fp_queue *q, size_t task, int64_t count)
{
    q->tasks[task].tiles_left -= count;
    while (q->done_tasks < q->schedule->tasks.count && q->tasks[q->done_tasks].tiles_left == 0)
        q->done_tasks++;
    if (q->waiters > 0)
        pthread_cond_broadcast(&q->changed);
}

/* After a fault the rest still runs, to find all faults in one go; but not what cannot fault, or
 * would read spills that were never written. */
static bool is_skipped(const fp_queue *q, size_t index)
{
    const fp_tile_task *task = &q->schedule->tasks.items[index];
    return q->tasks[index].fault != FP_OK ||
           (q->has_faulted && (task->after > 0 || task->tiling.recipe->primitive == FP_LEAF));
}

bool fp_queue_claim(fp_queue *q, int side, fp_claim *claim)
{
    bool is_claimed = false;
    pthread_mutex_lock(&q->lock);
    while (!is_claimed && q->error.status == FP_OK &&
           q->next[side].task < q->schedule->tasks.count) {
        size_t index = q->next[side].task;
        const fp_tile_task *task = &q->schedule->tasks.items[index];
        *claim = (fp_claim){task, q->next[side].tile, !q->has_faulted};
        if (task->side != side || claim->tile == task->tile_count || is_skipped(q, index)) {
            if (task->side == side)
                count_tiles(q, index, task->tile_count - claim->tile);
            q->next[side].task++;
            q->next[side].tile = 0;
        } else if (q->done_tasks < task->after) {
            wait_for_tiles(q);
        } else {
            q->next[side].tile++;
            is_claimed = true;
        }
    }
    pthread_mutex_unlock(&q->lock);
    return is_claimed;
}

bool fp_queue_await(fp_queue *q, double done_bytes)
{
    pthread_mutex_lock(&q->lock);
    while (q->running_lanes > 0 && (double)q->done_bytes < done_bytes)
        wait_for_tiles(q);
    bool goes_on = q->running_lanes > 0;
    pthread_mutex_unlock(&q->lock);
    return goes_on;
}

void fp_queue_advance(fp_queue *q, int64_t bytes)
{
    pthread_mutex_lock(&q->lock);
    q->done_bytes += bytes;
    if (q->waiters > 0)
        pthread_cond_broadcast(&q->changed);
    pthread_mutex_unlock(&q->lock);
}

bool fp_queue_finish(fp_queue *q, const fp_claim *claim, fp_backend *backend)
{
    size_t index = (size_t)(claim->task - q->schedule->tasks.items);
    fp_status status = backend->error.status;
    pthread_mutex_lock(&q->lock);
    if (status == FP_FAULT || status == FP_OVER_BUDGET) {
        q->has_faulted = true;
        q->tasks[index].fault = status;
        q->tasks[index].fault_node = backend->fault_node;
        backend->error.status = FP_OK;
    } else if (status != FP_OK) {
        fp_queue_fail(q, &backend->error);
    }
    q->execution->tile_count[claim->task->side]++;
    count_tiles(q, index, 1);
    bool is_last = q->tasks[index].tiles_left == 0;
    pthread_mutex_unlock(&q->lock);
    return is_last;
}
