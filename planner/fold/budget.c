#include "planner/fold/budget.h"

/* A lane's evaluator, and its stack for a recipe of usual depth. Each further level takes more. */
#define LANE_BYTES (256 * FP_KIB)
#define USUAL_DEPTH 8
#define LEVEL_BYTES (2 * FP_KIB)

/* BLAS's code and tables. A product touches little of them, but the page cache may hold a newly
 * installed library in huge pages, which the kernel maps whole, whatever madvise says. */
#define BLAS_BYTES (6 * FP_MIB)

/* CUDA 13 on an H100, rounded up; smaller cards need less. */
static const struct {
    unsigned library;
    int64_t host_bytes, device_bytes;
} runtimes[] = {
    {0, 270 * FP_MIB, 544 * FP_MIB},
    {FP_USES_CUBLAS, 125 * FP_MIB, 80 * FP_MIB},
    {FP_USES_CUDNN, 260 * FP_MIB, 48 * FP_MIB},
};

/* A lane's tiles gain little past the first size, and cannot do with less than the second. */
#define GOOD_LANE_BYTES (20 * FP_MIB)
#define LEAST_LANE_BYTES (256 * FP_KIB)
#define GOOD_DEVICE_LANE_BYTES (256 * FP_MIB)
#define SMALL_DEVICE_LANE_BYTES (32 * FP_MIB)
#define DEVICE_PAGE_BYTES (2 * FP_MIB)

/* Writes to one file take turns, so few lanes keep up with them. Arithmetic can use more. */
enum { WRITING_LANES = 2, ROOMY_WRITING_LANES = 4, DEVICE_LANES = 6, MOST_LANES = 32 };

static fp_peaks runtime_peaks(unsigned libraries)
{
    fp_peaks total = {0};
    for (size_t i = 0; i < FP_COUNT(runtimes); i++)
        if ((runtimes[i].library & libraries) == runtimes[i].library) {
            total.host_bytes += runtimes[i].host_bytes;
            total.device_bytes += runtimes[i].device_bytes;
        }
    return total;
}

int64_t fp_device_runtime_bytes(unsigned libraries)
{
    return runtime_peaks(libraries).device_bytes;
}

static int64_t device_lane_extra(unsigned libraries)
{
    return libraries & FP_USES_CUBLAS ? FP_CUBLAS_BYTES : 0;
}

/* What a lane holds on the host besides its tiles. */
static int64_t lane_overhead(const fp_fold_budget *budget)
{
    return LANE_BYTES + fp_max(budget->depth - USUAL_DEPTH, 0) * LEVEL_BYTES;
}

/* All that the host holds but the lanes on the CPU. */
static int64_t fixed_host_bytes(const fp_fold_budget *budget, int device_lanes, unsigned libraries)
{
    int64_t bytes = FP_PROCESS_BYTES + budget->graph_bytes;
    if (budget->uses_device)
        bytes += runtime_peaks(libraries).host_bytes +
                 device_lanes * (2 * FP_STAGING_BYTES + lane_overhead(budget));
    else if (budget->holds_context)
        bytes += runtime_peaks(0).host_bytes;
    return bytes;
}

static int64_t room(int64_t limit_bytes, int64_t used_bytes)
{
    return limit_bytes == FP_NO_SIZE ? INT64_MAX : limit_bytes - used_bytes;
}

/* At most `count` lanes of `good_bytes`, each costing `extra_bytes` more. Where room is short,
 * lanes shrink to `small_bytes` before they get fewer. */
static fp_lanes divide(int64_t room_bytes, int64_t count, int64_t good_bytes, int64_t small_bytes,
                       int64_t extra_bytes, int64_t unit_bytes)
{
    count = fp_max(1, fp_min(count, room_bytes / (small_bytes + extra_bytes)));
    int64_t each = fp_min(good_bytes, room_bytes / count - extra_bytes);
    return (fp_lanes){(int)count, fp_max(each / unit_bytes, 1) * unit_bytes};
}

static fp_lanes device_lanes(const fp_fold_budget *budget, unsigned libraries)
{
    int64_t host_room = room(budget->host_bytes, fixed_host_bytes(budget, 0, libraries));
    int64_t count = fp_min(budget->threads ? budget->threads : DEVICE_LANES,
                           host_room / 2 / (2 * FP_STAGING_BYTES + lane_overhead(budget)));
    return divide(room(budget->device_bytes, fp_device_runtime_bytes(libraries)), count,
                  GOOD_DEVICE_LANE_BYTES, SMALL_DEVICE_LANE_BYTES, device_lane_extra(libraries),
                  DEVICE_PAGE_BYTES);
}

static int64_t useful_cpu_lanes(const fp_fold_budget *budget, const fp_workload *work,
                                int64_t room_bytes)
{
    if (budget->threads)
        return budget->threads;
    bool is_roomy = budget->host_bytes != FP_NO_SIZE && room_bytes > 8 * GOOD_LANE_BYTES;
    int64_t lanes = is_roomy ? ROOMY_WRITING_LANES : WRITING_LANES;
    /* Enough that arithmetic keeps up with writing, but none for less than a moment's work. */
    double keeping_up = fp_arithmetic_seconds(work) / (fp_writing_seconds(work) + 0.1);
    if (!budget->uses_device)
        lanes += keeping_up < MOST_LANES ? (int64_t)(2 * keeping_up) : MOST_LANES;
    if (budget->cores) /* lanes that wait for the disk may share cores, but not a single one */
        lanes = fp_min(lanes, budget->cores == 1 ? 1 : fp_max(budget->cores, ROOMY_WRITING_LANES));
    return fp_min(fp_min(lanes, MOST_LANES), 1 + (int64_t)(work->bytes / FP_MIB + keeping_up));
}

void fp_choose_lanes(const fp_fold_budget *budget, const fp_workload *work,
                     fp_lanes limits[FP_SIDES])
{
    unsigned libraries = work->libraries;
    limits[FP_ON_DEVICE] = budget->uses_device ? device_lanes(budget, libraries) : (fp_lanes){0};
    int64_t fixed = fixed_host_bytes(budget, limits[FP_ON_DEVICE].count, libraries) +
                    (work->blas_bytes ? BLAS_BYTES : 0);
    if (budget->host_bytes != FP_NO_SIZE) /* peaks are rounded up to a whole MiB */
        fixed += budget->host_bytes % FP_MIB;
    int64_t room_bytes = room(budget->host_bytes, fixed);
    int64_t count = useful_cpu_lanes(budget, work, room_bytes);
    int64_t small = budget->threads         ? LEAST_LANE_BYTES
                    : count > WRITING_LANES ? 8 * FP_MIB
                                            : FP_MIB;
    int64_t needed = fp_round_up(budget->needed_lane_bytes, LEAST_LANE_BYTES);
    limits[FP_ON_CPU] =
        divide(room_bytes, count, fp_max(GOOD_LANE_BYTES, needed), fp_max(small, needed),
               lane_overhead(budget) + work->blas_bytes, LEAST_LANE_BYTES);
}

static fp_peaks peaks_of(const fp_fold_budget *budget, const fp_lanes lanes[FP_SIDES],
                         int64_t blas_bytes, unsigned libraries)
{
    const fp_lanes *cpu = &lanes[FP_ON_CPU], *device = &lanes[FP_ON_DEVICE];
    int64_t lane_bytes = fp_add_sat(cpu->bytes_each, lane_overhead(budget) + blas_bytes);
    int64_t host = fp_add_sat(fp_mul_sat(cpu->count, lane_bytes),
                              fixed_host_bytes(budget, device->count, libraries) +
                                  (blas_bytes ? BLAS_BYTES : 0));
    fp_peaks peaks = {
        fp_round_up(fp_max(host, FP_PROCESS_BYTES + budget->graph_peak_bytes), FP_MIB)};
    if (budget->uses_device)
        peaks.device_bytes = fp_device_runtime_bytes(libraries) +
                             device->count * (fp_round_up(device->bytes_each, DEVICE_PAGE_BYTES) +
                                              device_lane_extra(libraries));
    return peaks;
}

fp_peaks fp_fold_peaks(const fp_fold_budget *budget, const fp_schedule *schedule)
{
    return peaks_of(budget, schedule->lanes, schedule->blas_bytes, schedule->libraries);
}

fp_peaks fp_least_peaks(const fp_fold_budget *budget, const fp_workload *work)
{
    const fp_lanes least[FP_SIDES] = {{1, LEAST_LANE_BYTES},
                                      {budget->uses_device, DEVICE_PAGE_BYTES}};
    return peaks_of(budget, least, work->blas_bytes, work->libraries);
}

int64_t fp_budget_for_lane(const fp_fold_budget *budget, int64_t lane_bytes)
{
    /* With a little over for BLAS, and for the longer schedule. */
    const fp_lanes one[FP_SIDES] = {{1, lane_bytes}};
    return peaks_of(budget, one, 6 * FP_MIB, 0).host_bytes;
}
