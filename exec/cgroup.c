#include "exec/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/size.h"
#include "exec/kernel_file.h"

/* Reads what one group allows from its folder. */
typedef int64_t allowance(const char *folder);

/* `list` has commas between its names. That of version 2 is empty, and so has the name "". */
static bool lists(char *list, const char *controller)
{
    for (const char *name; (name = strsep(&list, ","));)
        if (strcmp(name, controller) == 0)
            return true;
    return false;
}

/* Our group's path, from lines such as "4:cpu,cpuacct:/jobs/7". */
static const char *group_of(char *lines, const char *controller)
{
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        if (lists(strsep(&line, ":"), controller))
            return line;
    }
    return NULL;
}

/* The least that our group and its ancestors allow. */
static int64_t least(const char *root, const char *controller, allowance *allowed_by)
{
    fp_kernel_file groups = fp_kernel_file_read(root, "proc/self/cgroup");
    const char *group = group_of(groups.text, controller);
    char folder[PATH_MAX];
    int mount = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s", root, controller);
    /* A container mounts a group of its own, so the start of the path may be out of sight. */
    for (; group && *group; group = strchrnul(group + 1, '/')) {
        snprintf(folder + mount, sizeof folder - (size_t)mount, "%s", group);
        if (access(folder, F_OK) == 0)
            break;
        folder[mount] = '\0';
    }
    int64_t allowed = allowed_by(folder);
    for (char *slash; (slash = strrchr(folder + mount, '/'));) {
        *slash = '\0';
        allowed = fp_min(allowed, allowed_by(folder));
    }
    return allowed;
}

static int64_t limit(const char *folder, const char *name, const char *label)
{
    int64_t figure = fp_kernel_figure(folder, name, label);
    return figure < 0 ? INT64_MAX : figure;
}

/* Cached files count as free, since the kernel can drop them; files in tmpfs do not. */
static int64_t left_of(int64_t bytes, const char *folder, const char *private, const char *shared)
{
    if (bytes == INT64_MAX)
        return bytes;
    int64_t held = fp_add_sat(fp_max(fp_kernel_figure(folder, "memory.stat", private), 0),
                              fp_max(fp_kernel_figure(folder, "memory.stat", shared), 0));
    return fp_max(bytes - held, 0);
}

/* The hierarchical limit tells of ancestors that are out of sight. */
static int64_t free_bytes_v1(const char *folder)
{
    int64_t bytes = fp_min(limit(folder, "memory.limit_in_bytes", ""),
                           limit(folder, "memory.stat", "hierarchical_memory_limit "));
    return left_of(bytes, folder, "total_rss ", "total_shmem ");
}

static int64_t free_bytes_v2(const char *folder)
{
    int64_t bytes = fp_min(limit(folder, "memory.max", ""), limit(folder, "memory.high", ""));
    return left_of(bytes, folder, "anon ", "shmem ");
}

int64_t fp_cgroup_free_bytes(const char *root)
{
    return fp_min(least(root, "memory", free_bytes_v1), least(root, "", free_bytes_v2));
}

static int64_t cores_of(int64_t quota, int64_t period)
{
    return quota > 0 && period > 0 ? fp_ceil_div(quota, period) : INT64_MAX;
}

static int64_t cores_v1(const char *folder)
{
    return cores_of(fp_kernel_figure(folder, "cpu.cfs_quota_us", ""),
                    fp_kernel_figure(folder, "cpu.cfs_period_us", ""));
}

/* The file holds "QUOTA PERIOD". */
static int64_t cores_v2(const char *folder)
{
    return cores_of(fp_kernel_figure(folder, "cpu.max", ""),
                    fp_kernel_figure(folder, "cpu.max", " "));
}

int64_t fp_cgroup_cores(const char *root)
{
    return fp_min(least(root, "cpu", cores_v1), least(root, "", cores_v2));
}
