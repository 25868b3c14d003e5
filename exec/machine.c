#include "exec/machine.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/size.h"

enum { TEXT_BYTES = 4096 };

/* What follows `label` in a small file; NULL if either is missing. */
static char *after_label(const char *path, const char *label, char text[TEXT_BYTES])
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    ssize_t length = read(fd, text, TEXT_BYTES - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    char *found = strstr(text, label);
    return found ? found + strlen(label) : NULL;
}

static int64_t figure(const char *path, const char *label, int64_t unit)
{
    char text[TEXT_BYTES], *start = after_label(path, label, text), *end = NULL;
    int64_t number = start ? strtoll(start, &end, 10) : 0;
    return start && end != start ? fp_mul_sat(number, unit) : FP_NO_SIZE;
}

int fp_machine_cores(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

/* A cgroup's limit less what it cannot give back, since file pages can be dropped. */
static int64_t cgroup_room(const char *group, const char *limit_file, const char *held_label)
{
    char path[TEXT_BYTES + 64];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, limit_file);
    int64_t limit = figure(path, "", 1);
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/memory.stat", group);
    return limit < 0 ? INT64_MAX : fp_max(limit - fp_max(figure(path, held_label, 1), 0), 0);
}

int64_t fp_machine_free_bytes(void)
{
    int64_t bytes = figure("/proc/meminfo", "MemAvailable:", FP_KIB);
    bytes = fp_min(bytes, cgroup_room("/memory", "memory.limit_in_bytes", "total_rss "));
    char text[TEXT_BYTES], *group = after_label("/proc/self/cgroup", "0::", text);
    if (!group)
        return bytes;
    /* Every ancestor's limit holds too. */
    for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
        *end = '\0';
        bytes = fp_min(bytes, cgroup_room(group, "memory.max", "anon "));
    }
    return bytes;
}

int64_t fp_resident_bytes(void)
{
    return figure("/proc/self/status", "VmRSS:", FP_KIB);
}

int64_t fp_peak_resident_bytes(void)
{
    return figure("/proc/self/status", "VmHWM:", FP_KIB);
}

double fp_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
