/* The limits of control groups, read from trees of files laid out as the kernel's are. */
#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "exec/cgroup.h"

#define GROUPS "proc/self/cgroup"
#define MOUNT "sys/fs/cgroup/"
#define NO_V1_LIMIT "9223372036854771712\n"

static char root[32];

static int make_root(void **state)
{
    (void)state;
    strcpy(root, "/tmp/cgroups-XXXXXX");
    return !mkdtemp(root);
}

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void nothing_limits_a_process_outside_any_group(void **state)
{
    (void)state;
    assert_int_equal(fp_cgroup_free_bytes(root), INT64_MAX);
    assert_int_equal(fp_cgroup_cores(root), INT64_MAX);
}

static void v1_memory_is_the_least_that_an_ancestor_has_left(void **state)
{
    (void)state;
    put(GROUPS, "9:name=systemd:/other\n4:memory:/jobs/7/step\n0::/\n");
    put(MOUNT "memory/memory.limit_in_bytes", NO_V1_LIMIT);
    put(MOUNT "memory/other/memory.limit_in_bytes", "1\n");
    put(MOUNT "memory/jobs/7/step/memory.limit_in_bytes", NO_V1_LIMIT);
    put(MOUNT "memory/jobs/7/memory.limit_in_bytes", "5000\n");
    assert_int_equal(fp_cgroup_free_bytes(root), 5000);
    put(MOUNT "memory/jobs/memory.limit_in_bytes", "9000\n");
    put(MOUNT "memory/jobs/memory.stat", "rss 1\ntotal_cache 2500\ntotal_rss 6000\n"
                                         "total_rss_huge 0\ntotal_shmem 500\n");
    assert_int_equal(fp_cgroup_free_bytes(root), 2500);
}

static void a_container_sees_only_the_end_of_its_path(void **state)
{
    (void)state;
    put(GROUPS, "4:memory:/docker/abc/worker\n");
    put(MOUNT "memory/memory.limit_in_bytes", "8000\n");
    assert_int_equal(fp_cgroup_free_bytes(root), 8000);
    put(MOUNT "memory/worker/memory.limit_in_bytes", "4000\n");
    assert_int_equal(fp_cgroup_free_bytes(root), 4000);
    put(MOUNT "memory/memory.stat", "hierarchical_memory_limit 3000\ntotal_rss 100\n");
    assert_int_equal(fp_cgroup_free_bytes(root), 2900);
}

static void v2_memory_heeds_high_as_well_as_max(void **state)
{
    (void)state;
    put(GROUPS, "0::/user.slice/run:1.scope\n");
    put(MOUNT "user.slice/run:1.scope/memory.high", "max\n");
    put(MOUNT "user.slice/run:1.scope/memory.max", "7000\n");
    assert_int_equal(fp_cgroup_free_bytes(root), 7000);
    put(MOUNT "user.slice/memory.max", "max\n");
    put(MOUNT "user.slice/memory.high", "6000\n");
    put(MOUNT "user.slice/memory.stat", "anon 1000\nfile 4000\nshmem 200\nactive_anon 900\n");
    assert_int_equal(fp_cgroup_free_bytes(root), 4800);
    put(MOUNT "user.slice/memory.high", "1000\n");
    assert_int_equal(fp_cgroup_free_bytes(root), 0);
}

static void v1_quotas_round_up_to_cores(void **state)
{
    (void)state;
    put(GROUPS, "5:cpuset:/\n3:cpuacct,cpu:/pod/box\n");
    put(MOUNT "cpu/pod/box/cpu.cfs_quota_us", "-1\n");
    put(MOUNT "cpu/pod/box/cpu.cfs_period_us", "100000\n");
    assert_int_equal(fp_cgroup_cores(root), INT64_MAX);
    put(MOUNT "cpu/pod/cpu.cfs_quota_us", "125000\n");
    put(MOUNT "cpu/pod/cpu.cfs_period_us", "50000\n");
    assert_int_equal(fp_cgroup_cores(root), 3);
}

static void v2_quotas_round_up_to_cores(void **state)
{
    (void)state;
    put(GROUPS, "0::/pod/box\n");
    put(MOUNT "pod/box/cpu.max", "max 100000\n");
    assert_int_equal(fp_cgroup_cores(root), INT64_MAX);
    put(MOUNT "pod/cpu.max", "400000 100000\n");
    assert_int_equal(fp_cgroup_cores(root), 4);
    put(MOUNT "cpu.max", "10000 100000\n");
    assert_int_equal(fp_cgroup_cores(root), 1);
}

#define IN_A_TREE(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_TREE(nothing_limits_a_process_outside_any_group),
        IN_A_TREE(v1_memory_is_the_least_that_an_ancestor_has_left),
        IN_A_TREE(a_container_sees_only_the_end_of_its_path),
        IN_A_TREE(v2_memory_heeds_high_as_well_as_max),
        IN_A_TREE(v1_quotas_round_up_to_cores),
        IN_A_TREE(v2_quotas_round_up_to_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
