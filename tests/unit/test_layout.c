/* The child that lays a graph out is stopped at its time limit. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/size.h"
#include "viz/graph/layout.h"

/* In place of the C library's: an hour passes between any two looks. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *now)
{
    static time_t seconds;
    (void)clock;
    *now = (struct timespec){seconds += 3600};
    return 0;
}

static void a_slow_dot_is_killed(void **state)
{
    (void)state;
    fp_arena *arena = fp_arena_new();
    char folder[] = "/tmp/foldplan-layout-XXXXXX";
    assert_non_null(mkdtemp(folder));
    const char *path = fp_format(arena, "%s/dot", folder);
    FILE *script = fopen(path, "w");
    fputs("#!/bin/sh\nexec sleep 600\n", script);
    fclose(script);
    chmod(path, 0700);
    setenv("PATH", fp_format(arena, "%s:/usr/bin:/bin", folder), 1);

    fp_error err;
    assert_int_equal(
        fp_lay_out(arena, "digraph {}", "svg", (fp_layout_room){FP_NO_SIZE}, stdout, &err),
        FP_UNSUPPORTED);
    assert_non_null(strstr(err.message, "took over"));
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);

    unlink(path);
    rmdir(folder);
    fp_arena_free(arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_slow_dot_is_killed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
