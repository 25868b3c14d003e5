/* Runs `dot` without a shell. Its input and its complaints are files in memory, which leaves one
 * pipe to watch and no SIGPIPE to fear. */
#include "viz/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    int input, errors, pipe[2];
    pid_t pid; /* 0 unless running */
} child;

static int wait_for(child *c)
{
    int status = 0; /* stands if the host program reaps its children itself */
    while (waitpid(c->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    c->pid = 0;
    return status;
}

static void release(void *resource)
{
    child *c = resource;
    if (c->pid > 0) {
        kill(c->pid, SIGKILL);
        wait_for(c);
    }
    int fds[] = {c->input, c->errors, c->pipe[0], c->pipe[1]};
    for (size_t i = 0; i < FP_COUNT(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

static fp_status open_files(child *c, const char *dot, fp_error *err)
{
    size_t size = strlen(dot);
    c->input = memfd_create("dot", MFD_CLOEXEC);
    c->errors = memfd_create("errors", MFD_CLOEXEC);
    if (c->input < 0 || c->errors < 0 || pipe2(c->pipe, O_CLOEXEC) != 0 ||
        pwrite(c->input, dot, size, 0) != (ssize_t)size)
        return fp_fail_errno(err, "cannot prepare to run Graphviz");
    return FP_OK;
}

static fp_status start(fp_arena *arena, child *c, const char *format, fp_error *err)
{
    /* A bitmap of a very tall graph would take gigabytes, so it is scaled down to 100 inches. */
    char *argv[] = {"dot", fp_format(arena, "-T%s", format),
                    strcmp(format, "png") == 0 ? "-Gsize=30,100" : NULL, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, c->input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, c->pipe[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, c->errors, STDERR_FILENO);
    pid_t pid;
    int problem = posix_spawnp(&pid, "dot", &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (problem == ENOENT)
        return fp_fail(err, FP_UNSUPPORTED,
                       "Graphviz's dot is not installed (apt install graphviz)");
    if (problem != 0)
        return fp_fail(err, FP_UNSUPPORTED, "cannot run Graphviz's dot: %s", strerror(problem));
    c->pid = pid;
    close(c->pipe[1]);
    c->pipe[1] = -1;
    return FP_OK;
}

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Copies the child's output until it ends. */
static fp_status drain(const child *c, int limit_ms, FILE *out, size_t *size, fp_error *err)
{
    for (int64_t deadline = now_ms() + limit_ms, left; (left = deadline - now_ms()) > 0;) {
        if (poll(&(struct pollfd){c->pipe[0], POLLIN}, 1, (int)left) <= 0)
            continue;
        char buffer[8192];
        ssize_t got = read(c->pipe[0], buffer, sizeof buffer);
        if (got == 0)
            return FP_OK;
        if (got < 0 && errno != EINTR)
            return fp_fail_errno(err, "cannot read from Graphviz");
        if (got > 0)
            *size += fwrite(buffer, 1, (size_t)got, out);
    }
    return fp_fail(err, FP_UNSUPPORTED, "Graphviz's dot took over %g s; try a smaller --depth",
                   limit_ms / 1000.0);
}

static fp_status finish(child *c, size_t size, fp_error *err)
{
    if (wait_for(c) == 0 && size > 0)
        return FP_OK;
    char complaint[200] = "";
    if (pread(c->errors, complaint, sizeof complaint - 1, 0) <= 0)
        strcpy(complaint, "it gave no reason");
    complaint[strcspn(complaint, "\n")] = '\0';
    return fp_fail(err, FP_UNSUPPORTED, "Graphviz's dot failed: %s", complaint);
}

static fp_status run(fp_arena *arena, const char *dot, const char *format, int limit_ms, FILE *out,
                     fp_error *err)
{
    child *c = FP_NEW(arena, child, 1);
    *c = (child){-1, -1, {-1, -1}};
    fp_arena_defer(arena, release, c);
    size_t size = 0;
    FP_TRY(open_files(c, dot, err));
    FP_TRY(start(arena, c, format, err));
    FP_TRY(drain(c, limit_ms, out, &size, err));
    return finish(c, size, err);
}

fp_status fp_lay_out(fp_arena *arena, const char *dot, const char *format, int limit_ms, FILE *out,
                     fp_error *err)
{
    fp_arena *scratch = fp_arena_child(arena);
    fp_status status = run(scratch, dot, format, limit_ms, out, err);
    fp_arena_free(scratch);
    return status;
}
