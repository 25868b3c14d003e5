/* Runs a schedule. Each lane is a thread that takes the next tile and reads, computes and writes it
 * in memory of its own, so the three overlap across lanes and nothing is allocated on the way. */
#ifndef FP_EXEC_EXECUTE_H
#define FP_EXEC_EXECUTE_H

#include "exec/device.h"
#include "passes/select.h"
#include "planner/fold/schedule.h"

typedef struct {
    const fp_schedule *schedule;
    fp_sink *sinks[FP_SCHEDULE_FILES];
    const fp_device *device; /* or NULL */
    bool will_flush;         /* so writing to the disk may as well begin early */
    /* Called on the calling thread, some ten times a second. True cancels. */
    bool (*progress)(void *context, int64_t done_bytes, int64_t total_bytes);
    void *context;

    /* Results. */
    int64_t tile_count[FP_SIDES];
    int64_t device_peak_bytes; /* FP_NO_SIZE if it cannot be measured */
    fp_refusals refusals;      /* nodes whose tiles faulted; if there are any, the output is void */
} fp_execution;

FP_MUST_USE fp_status fp_execute(fp_arena *arena, fp_execution *execution, fp_error *err);

#endif
