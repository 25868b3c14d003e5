/* The schedule: every payload as tasks of tiles that fit the lanes. The executor runs exactly this.
 */
#ifndef FP_PLANNER_FOLD_SCHEDULE_H
#define FP_PLANNER_FOLD_SCHEDULE_H

#include "ir/graph.h"
#include "recipe/payload.h"
#include "recipe/tile.h"

enum { FP_SPILL_FILE = FP_OUTPUT_FILES, FP_SCHEDULE_FILES };
enum { FP_ON_CPU, FP_ON_DEVICE, FP_SIDES };

/* The libraries that tasks on the device need. */
enum { FP_USES_CUBLAS = 1, FP_USES_CUDNN = 2 };

/* Threads that each take a tile from reading to writing, in memory of their own. */
typedef struct {
    int count;
    int64_t bytes_each;
} fp_lanes;

typedef struct {
    fp_tiling tiling;
    int64_t tile_count;
    int64_t memory_bytes; /* of a lane, for one tile */
    int side;
    int file;
    int64_t offset;
    size_t after; /* it reads spills, and waits until this many tasks from the first are done */
} fp_tile_task;

/* What recipes read spills from. The executor points it at the scratch file. */
typedef struct {
    fp_source source;
    const fp_source *file;
} fp_spill_source;

typedef struct {
    FP_LIST(fp_tile_task) tasks;
    fp_lanes lanes[FP_SIDES]; /* no more and no larger than the tasks can use */
    int64_t tile_count[FP_SIDES];
    int64_t blas_bytes; /* that each CPU lane touches inside BLAS */
    unsigned libraries;
    fp_spill_source *spills;
    int64_t spill_bytes, total_bytes;
} fp_schedule;

/* A recipe that fits no lane. */
typedef struct {
    int node;
    int64_t lane_bytes; /* that it would need */
    double seconds;     /* that it would take, if that is why it does not fit; else 0 */
} fp_misfit;
typedef FP_LIST(fp_misfit) fp_misfits;

typedef struct {
    fp_lanes lanes[FP_SIDES];
    /* A device with lanes takes the recipes that it does faster; or with this, all that it can. */
    bool prefer_device;
    int64_t tile_bytes; /* to stay under where a recipe allows; or FP_NO_SIZE */
} fp_schedule_limits;

/* The schedule is whole only if no misfit is appended. */
void fp_schedule_payloads(fp_arena *arena, const fp_payloads *payloads,
                          const fp_schedule_limits *limits, fp_schedule *schedule,
                          fp_misfits *misfits);

#endif
