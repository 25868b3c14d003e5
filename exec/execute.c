#include "exec/execute.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "ir/size.h"

/* Evaluation recurses at most FP_MAX_TREE deep. Only what is used becomes resident. */
#define STACK_BYTES ((size_t)8 << 20)
#define TICK_NANOSECONDS 100000000

typedef struct {
    int64_t tiles_left;
    int fault_node;
    fp_status fault; /* FP_OK, FP_FAULT or FP_OVER_BUDGET */
} task_state;

/* All below `lock` is guarded by it. */
typedef struct {
    fp_execution *execution;
    const fp_schedule *schedule;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct {
        size_t task;
        int64_t tile;
    } next[FP_SIDES];
    task_state *tasks;
    size_t done_tasks; /* from the first, with no gap */
    int64_t done_bytes;
    int running_lanes;
    bool has_faulted;
    fp_error error;
} run;

typedef struct {
    run *run;
    int side;
    pthread_t thread;
    fp_evaluator *evaluator;
} lane;

static void fail(run *r, const fp_error *error)
{
    if (r->error.status == FP_OK)
        r->error = *error;
    pthread_cond_broadcast(&r->changed);
}

static void finish_tiles(run *r, size_t task, int64_t count)
{
    r->tasks[task].tiles_left -= count;
    size_t before = r->done_tasks;
    while (r->done_tasks < r->schedule->tasks.count && r->tasks[r->done_tasks].tiles_left == 0)
        r->done_tasks++;
    if (r->done_tasks > before && r->schedule->spill_bytes > 0)
        pthread_cond_broadcast(&r->changed);
}

/* Takes the side's next tile, waiting for the spills that it reads. False when there is none. After
 * a fault the rest still runs, to find all faults in one go, but for what would read void spills.
 */
static bool claim(run *r, int side, size_t *index, int64_t *tile)
{
    while (r->error.status == FP_OK && r->next[side].task < r->schedule->tasks.count) {
        *index = r->next[side].task;
        *tile = r->next[side].tile;
        const fp_task *task = &r->schedule->tasks.items[*index];
        bool is_void =
            r->tasks[*index].fault != FP_OK ||
            (r->has_faulted && (task->after > 0 || task->tiling.recipe->primitive == FP_LEAF));
        if (task->side != side || *tile == task->tile_count || is_void) {
            if (task->side == side)
                finish_tiles(r, *index, task->tile_count - *tile);
            r->next[side].task++;
            r->next[side].tile = 0;
        } else if (r->done_tasks < task->after) {
            pthread_cond_wait(&r->changed, &r->lock);
        } else {
            r->next[side].tile++;
            return true;
        }
    }
    return false;
}

/* True if the kernel has copied all of it. Any trouble is left for plain reads and writes to name.
 */
static bool copy_in_kernel(const fp_expr *leaf, const fp_box *box, const fp_sink *sink,
                           int64_t offset)
{
    if (leaf->primitive != FP_LEAF || !leaf->bytes.source || leaf->bytes.source->fd < 0 ||
        sink->fd < 0)
        return false;
    off_t from = leaf->bytes.offset + box->start[0], to = offset + box->start[0];
    for (ssize_t left = box->size[0], copied; left > 0; left -= copied)
        if ((copied = copy_file_range(leaf->bytes.source->fd, &from, sink->fd, &to, (size_t)left,
                                      0)) <= 0)
            return false;
    return true;
}

/* Returns the tile's bytes. A failure is left in the back end. */
static int64_t run_tile(const lane *l, const fp_task *task, int64_t tile, char *memory, bool writes)
{
    const fp_expr *recipe = task->tiling.recipe;
    fp_box whole = fp_box_whole(recipe->dims, recipe->rank);
    fp_box box = fp_grid_cell(&whole, task->tiling.tile.outer, tile);
    fp_box_bytes stretches = fp_box_bytes_of(recipe, &box);
    fp_sink *sink = l->run->execution->sinks[task->file];
    fp_backend *backend = l->evaluator->backend;
    if (!copy_in_kernel(recipe, &box, sink, task->offset)) {
        fp_tile_compute(l->evaluator, &task->tiling, &box, memory,
                        l->run->schedule->lanes[l->side].bytes_each);
        /* A device reports its faults only when it is waited for. */
        if (writes || l->side == FP_ON_DEVICE)
            backend->store(backend, memory, &stretches, sink, task->offset);
    }
    return stretches.count * stretches.bytes_each;
}

/* Starts a finished tensor on its way to the disk, so that the final flush is short. */
static void write_behind(const run *r, const fp_task *task)
{
    int fd = r->execution->sinks[task->file]->fd;
    int64_t bytes = fp_expr_bytes(task->tiling.recipe);
    if (r->execution->will_flush && task->file != FP_SPILL_FILE && fd >= 0 && bytes >= FP_MIB)
        sync_file_range(fd, task->offset, bytes, SYNC_FILE_RANGE_WRITE);
}

static void run_tiles(const lane *l, char *memory)
{
    run *r = l->run;
    fp_backend *backend = l->evaluator->backend;
    size_t index;
    int64_t tile;
    pthread_mutex_lock(&r->lock);
    while (claim(r, l->side, &index, &tile)) {
        const fp_task *task = &r->schedule->tasks.items[index];
        bool writes = !r->has_faulted;
        pthread_mutex_unlock(&r->lock);
        int64_t bytes = run_tile(l, task, tile, memory, writes);
        pthread_mutex_lock(&r->lock);

        fp_status status = backend->error.status;
        if (status == FP_FAULT || status == FP_OVER_BUDGET) {
            r->has_faulted = true;
            r->tasks[index].fault = status;
            r->tasks[index].fault_node = backend->fault_node;
            backend->error.status = FP_OK;
        } else if (status != FP_OK) {
            fail(r, &backend->error);
        }
        r->done_bytes += bytes;
        r->execution->tile_count[l->side]++;
        finish_tiles(r, index, 1);
        if (r->tasks[index].tiles_left == 0) {
            pthread_mutex_unlock(&r->lock);
            write_behind(r, task);
            pthread_mutex_lock(&r->lock);
        }
    }
    pthread_mutex_unlock(&r->lock);
}

static fp_status run_on_cpu(const lane *l, size_t bytes, fp_error *err)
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
    l->evaluator->backend = &cpu;
    run_tiles(l, memory);
    munmap(memory, bytes);
    return FP_OK;
}

static void sample_device(run *r)
{
    const fp_device *device = r->execution->device;
    if (device)
        r->execution->device_peak_bytes =
            fp_max(r->execution->device_peak_bytes, device->cuda->held_bytes(device->card));
}

static fp_status run_on_device(const lane *l, int64_t bytes, fp_error *err)
{
    const fp_device *device = l->run->execution->device;
    char *memory;
    FP_TRY(device->cuda->open_lane(device->card, bytes, &l->evaluator->backend, &memory, err));
    l->evaluator->is_device = true;
    run_tiles(l, memory);
    pthread_mutex_lock(&l->run->lock);
    sample_device(l->run);
    pthread_mutex_unlock(&l->run->lock);
    device->cuda->close_lane(l->evaluator->backend);
    return FP_OK;
}

static void *run_lane(void *context)
{
    const lane *l = context;
    run *r = l->run;
    int64_t bytes = r->schedule->lanes[l->side].bytes_each;
    fp_error error;
    fp_status status = l->side == FP_ON_CPU ? run_on_cpu(l, (size_t)bytes, &error)
                                            : run_on_device(l, bytes, &error);
    pthread_mutex_lock(&r->lock);
    if (status != FP_OK)
        fail(r, &error);
    r->running_lanes--;
    pthread_cond_broadcast(&r->changed);
    pthread_mutex_unlock(&r->lock);
    return NULL;
}

/* Returns how many have started. They block all signals, which are the caller's business. */
static int start_lanes(run *r, lane *lanes, int count)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int started = 0;
    while (started < count && (errno = pthread_create(&lanes[started].thread, &attributes, run_lane,
                                                      &lanes[started])) == 0)
        started++;
    if (started < count)
        fp_error_set_errno(&r->error, "cannot start a thread");
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return r->running_lanes = started;
}

static void watch(run *r)
{
    fp_execution *execution = r->execution;
    while (r->running_lanes > 0) {
        struct timespec tick;
        clock_gettime(CLOCK_MONOTONIC, &tick);
        tick.tv_sec += (tick.tv_nsec + TICK_NANOSECONDS) / 1000000000;
        tick.tv_nsec = (tick.tv_nsec + TICK_NANOSECONDS) % 1000000000;
        while (r->running_lanes > 0 && pthread_cond_timedwait(&r->changed, &r->lock, &tick) == 0)
            ;
        sample_device(r);
        int64_t done_bytes = r->done_bytes;
        pthread_mutex_unlock(&r->lock);
        bool cancels =
            execution->progress(execution->context, done_bytes, r->schedule->total_bytes);
        pthread_mutex_lock(&r->lock);
        if (cancels)
            fail(r, &(fp_error){FP_CANCELLED, "cancelled"});
    }
}

static void run_all(run *r, lane *lanes, int count)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&r->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_lock(&r->lock);
    int started = start_lanes(r, lanes, count);
    watch(r);
    pthread_mutex_unlock(&r->lock);
    for (int i = 0; i < started; i++)
        pthread_join(lanes[i].thread, NULL);
    pthread_cond_destroy(&r->changed);
}

fp_status fp_execute(fp_arena *arena, fp_execution *execution, fp_error *err)
{
    const fp_schedule *schedule = execution->schedule;
    fp_arena *scratch = fp_arena_child(arena);
    run r = {execution, schedule, PTHREAD_MUTEX_INITIALIZER};
    r.tasks = FP_NEW(scratch, task_state, schedule->tasks.count);
    for (size_t i = 0; i < schedule->tasks.count; i++)
        r.tasks[i].tiles_left = schedule->tasks.items[i].tile_count;
    int cpu_count = schedule->lanes[FP_ON_CPU].count;
    int count = cpu_count + schedule->lanes[FP_ON_DEVICE].count;
    lane *lanes = FP_NEW(scratch, lane, count);
    for (int i = 0; i < count; i++)
        lanes[i] = (lane){&r, i < cpu_count ? FP_ON_CPU : FP_ON_DEVICE,
                          .evaluator = FP_NEW(scratch, fp_evaluator, 1)};
    execution->device_peak_bytes = execution->device ? FP_NO_SIZE : 0;

    run_all(&r, lanes, count);

    for (const task_state *task = r.tasks; task < r.tasks + schedule->tasks.count; task++)
        if (task->fault != FP_OK)
            FP_PUSH(arena, execution->refusals,
                    (fp_refusal){task->fault_node,
                                 task->fault == FP_FAULT ? FP_FAULT_REASON : FP_MISFIT_REASON});
    fp_arena_free(scratch);
    *err = r.error;
    return r.error.status;
}
