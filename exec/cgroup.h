/* The limits that control groups, of version 1 or 2, put on this process. Every ancestor's limit
 * holds too. `root` goes before each path that is read, and is "" except in tests. */
#ifndef FP_EXEC_CGROUP_H
#define FP_EXEC_CGROUP_H

#include <stdint.h>

/* What can still be taken before a group is throttled or killed; INT64_MAX with no limit. */
int64_t fp_cgroup_free_bytes(const char *root);
/* The CPU quota in cores, rounded up; INT64_MAX with none. */
int64_t fp_cgroup_cores(const char *root);

#endif
