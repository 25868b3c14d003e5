/* Divides the fold's budgets among lanes, and predicts the peaks that a schedule will reach. */
#ifndef FP_PLANNER_FOLD_BUDGET_H
#define FP_PLANNER_FOLD_BUDGET_H

#include "base/size.h"
#include "planner/fold/schedule.h"
#include "planner/fold/workload.h"

/* Resident before any model is read: code, libraries, the main stack, and the buffers of stdio and
 * of the writers. */
#define FP_PROCESS_BYTES (7 * FP_MIB)

/* Two of these for each lane on the device, pinned on the host. */
#define FP_STAGING_BYTES (2 * 1024 * 1024)
/* cuBLAS's workspace, for each such lane. */
#define FP_CUBLAS_BYTES (4 * 1024 * 1024)

/* Sizes are FP_NO_SIZE where there is no limit. */
typedef struct {
    int64_t host_bytes, device_bytes;
    int threads; /* 0 to choose by the work */
    int cores;   /* 0 to assume no machine, and so as many as the work can use */
    bool uses_device;
    bool holds_context;        /* a card has been opened, even if the fold then does without it */
    int64_t graph_bytes;       /* what the arenas hold while tiles run */
    int64_t graph_peak_bytes;  /* and at most, before or after */
    int64_t needed_lane_bytes; /* by a recipe that usual lanes cannot hold; or 0 */
    int depth;                 /* of the deepest recipe, which each lane's stack must hold */
} fp_fold_budget;

/* The most lanes, and the largest, that are worth having and fit. Where not even one small lane
 * fits, that is what it gives; fp_fold_peaks then shows by how much the budget falls short. */
void fp_choose_lanes(const fp_fold_budget *budget, const fp_workload *work,
                     fp_lanes limits[FP_SIDES]);

typedef struct {
    int64_t host_bytes, device_bytes;
} fp_peaks;

/* For the whole process, as /usr/bin/time and NVML see it. */
fp_peaks fp_fold_peaks(const fp_fold_budget *budget, const fp_schedule *schedule);
/* The smallest budgets that the work can start in. */
fp_peaks fp_least_peaks(const fp_fold_budget *budget, const fp_workload *work);
/* A host budget that gives the CPU a lane of that size. */
int64_t fp_budget_for_lane(const fp_fold_budget *budget, int64_t lane_bytes);

/* What the CUDA context and these libraries take on the device. */
int64_t fp_device_runtime_bytes(unsigned libraries);

#endif
