#include "exec/lane.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/size.h"
#include "recipe/carry.h"

/* True if the kernel has copied all of it. Any trouble is left for plain reads and writes to name.
 */
static bool copy_in_kernel(const fp_expr *leaf, const fp_box *box, const fp_sink *sink,
                           int64_t offset)
{
    if (leaf->primitive != FP_LEAF || !leaf->bytes.source || leaf->bytes.source->fd < 0 ||
        sink->fd < 0 || (sink->must_see && sink->must_see(sink, offset)))
        return false;
    off_t from = leaf->bytes.offset + box->start[0], to = offset + box->start[0];
    for (ssize_t left = box->size[0], copied; left > 0; left -= copied)
        if ((copied = copy_file_range(leaf->bytes.source->fd, &from, sink->fd, &to, (size_t)left,
                                      0)) <= 0)
            return false;
    return true;
}

static void compute(fp_worker *w, const fp_tile_task *task, const fp_box *box)
{
    fp_backend *backend = w->evaluator.backend;
    int64_t lane_bytes = w->queue->schedule->lanes[w->side].bytes_each;
    bool carries = fp_carrier_of(task->tiling.recipe); /* and so has only one try */
    fp_tile_compute(&w->evaluator, &task->tiling, box, w->memory,
                    carries ? lane_bytes : task->memory_bytes);
    /* The planner sized the tile by samples, and some element needs more than they did. */
    if (backend->error.status == FP_OVER_BUDGET && !carries) {
        backend->error.status = FP_OK;
        fp_tile_compute(&w->evaluator, &task->tiling, box, w->memory, lane_bytes);
    }
    if (backend->wait)
        backend->wait(backend);
}

static void run_tile(fp_worker *w, const fp_claim *claim, const fp_box *box)
{
    const fp_tile_task *task = claim->task;
    fp_sink *sink = w->queue->execution->sinks[task->file];
    if (copy_in_kernel(task->tiling.recipe, box, sink, task->offset))
        return;
    compute(w, task, box);
    if (!claim->is_wanted)
        return;

    fp_box_bytes stretches = fp_box_bytes_of(task->tiling.recipe, box);
    if (!sink->computes)
        pthread_mutex_lock(&w->queue->turns[task->file]);
    w->evaluator.backend->store(w->evaluator.backend, w->memory, &stretches, sink, task->offset);
    if (!sink->computes)
        pthread_mutex_unlock(&w->queue->turns[task->file]);
}

/* A failure is left in the back end. */
static void run_claim(fp_worker *w, const fp_claim *claim)
{
    const fp_tiling *tiling = &claim->task->tiling;
    fp_box whole = fp_box_whole(tiling->recipe->dims, tiling->recipe->rank);
    fp_box turn = fp_grid_cell(&whole, fp_tiling_turn(tiling).outer, claim->tile);
    int64_t tiles = fp_grid_count(&turn, tiling->tile.outer);
    for (int64_t i = 0; i < tiles && !w->evaluator.backend->error.status && !w->queue->has_failed;
         i++) {
        fp_box box = fp_grid_cell(&turn, tiling->tile.outer, i);
        run_tile(w, claim, &box);
        fp_queue_advance(w->queue, fp_box_count(&box) * fp_dtype_size(tiling->recipe->dtype));
    }
}

/* Starts a finished tensor on its way to the disk, so that the final flush is short. */
static void write_behind(const fp_execution *execution, const fp_tile_task *task)
{
    int fd = execution->sinks[task->file]->fd;
    int64_t bytes = fp_expr_bytes(task->tiling.recipe);
    if (execution->will_flush && task->file != FP_SPILL_FILE && fd >= 0 && bytes >= FP_MIB)
        sync_file_range(fd, task->offset, bytes, SYNC_FILE_RANGE_WRITE);
}

static void run_tiles(fp_worker *w)
{
    w->evaluator.backend->is_abandoned = &w->queue->has_failed;
    for (fp_claim claim; fp_queue_claim(w->queue, w->side, &claim);) {
        run_claim(w, &claim);
        if (fp_queue_finish(w->queue, &claim, w->evaluator.backend))
            write_behind(w->queue->execution, claim.task);
    }
}

static fp_status run_on_cpu(fp_worker *w, size_t bytes, fp_error *err)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return fp_fail(err, FP_NO_MEMORY, "out of memory for a tile of %s",
                       fp_size_text((int64_t)bytes).text);
    /* Transposes stride across a tile, and would miss the TLB at every step with small pages. */
    madvise(memory, bytes, MADV_HUGEPAGE);
    /* Taking all of it now makes the peak what the plan says, whichever tiles this lane gets. */
    for (size_t at = 0; at < bytes; at += 4096)
        ((volatile char *)memory)[at] = 0;
    fp_backend cpu = fp_cpu_backend();
    w->evaluator.backend = &cpu;
    w->memory = memory;
    run_tiles(w);
    w->evaluator.backend = NULL;
    munmap(memory, bytes);
    return FP_OK;
}

static fp_status run_on_device(fp_worker *w, int64_t bytes, fp_error *err)
{
    const fp_device *device = w->queue->execution->device;
    FP_TRY(device->cuda->open_lane(device->card, bytes, &w->evaluator.backend, &w->memory, err));
    w->evaluator.is_device = true;
    run_tiles(w);
    pthread_mutex_lock(&w->queue->lock);
    fp_queue_sample_device(w->queue);
    pthread_mutex_unlock(&w->queue->lock);
    device->cuda->close_lane(w->evaluator.backend);
    return FP_OK;
}

void *fp_run_lane(void *worker)
{
    fp_worker *w = worker;
    fp_queue *q = w->queue;
    int64_t bytes = q->schedule->lanes[w->side].bytes_each;
    fp_error error;
    fp_status status = w->side == FP_ON_CPU ? run_on_cpu(w, (size_t)bytes, &error)
                                            : run_on_device(w, bytes, &error);
    pthread_mutex_lock(&q->lock);
    if (status != FP_OK)
        fp_queue_fail(q, &error);
    q->running_lanes--;
    pthread_cond_broadcast(&q->changed);
    pthread_mutex_unlock(&q->lock);
    return NULL;
}
