#include "exec/machine.h"

#include <sched.h>
#include <time.h>

#include "base/size.h"
#include "exec/cgroup.h"
#include "exec/kernel_file.h"

static int64_t proc_bytes(const char *name, const char *label)
{
    int64_t kib = fp_kernel_figure("/proc", name, label);
    return kib < 0 ? FP_NO_SIZE : fp_mul_sat(kib, FP_KIB);
}

int fp_machine_cores(void)
{
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return (int)fp_min(cores, fp_cgroup_cores(""));
}

int64_t fp_machine_free_bytes(void)
{
    return fp_min(proc_bytes("meminfo", "MemAvailable:"), fp_cgroup_free_bytes(""));
}

int64_t fp_resident_bytes(void)
{
    return proc_bytes("self/status", "VmRSS:");
}

int64_t fp_peak_resident_bytes(void)
{
    return proc_bytes("self/status", "VmHWM:");
}

double fp_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
