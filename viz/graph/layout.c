/* Runs `dot` without a shell. Its input and its complaints are files in memory, which leaves one
 * pipe to watch and no SIGPIPE to fear. */
#include "viz/graph/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/size.h"

enum { LIMIT_MS = 30000, WATCH_MS = 2 };

/* More than `dot` can take between two looks at it. */
#define MARGIN_BYTES (2 * FP_MIB)

/* What `dot` takes, from Graphviz 2.42 with a third to spare: itself, and the layout for each byte
 * of DOT. A bitmap takes more libraries, and four bytes a pixel. */
#define PROGRAM_BYTES (17 * FP_MIB)
#define BITMAP_PROGRAM_BYTES (20 * FP_MIB)
/* This process holds the text twice, and may gather a picture several times its size. */
enum { OWN_BYTES_PER_DOT_BYTE = 12 };
enum { BYTES_PER_DOT_BYTE = 64, BYTES_PER_SQUARE_INCH = 96 * 96 * 4, LEAST_INCHES = 14 };

typedef struct {
    int input, errors, pipe[2];
    pid_t pid; /* 0 unless running */
    int64_t limit_bytes;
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
    bool is_ready = c->input >= 0 && c->errors >= 0 && pipe2(c->pipe, O_CLOEXEC) == 0;
    for (ssize_t done = 0, put; is_ready && done < (ssize_t)size; done += put)
        is_ready = (put = TEMP_FAILURE_RETRY(pwrite(c->input, dot + done, size - done, done))) > 0;
    return is_ready ? FP_OK : fp_fail_errno(err, "cannot prepare to run Graphviz");
}

static fp_status start(child *c, char *const *argv, fp_error *err)
{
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

/* Long edges make a layout far larger than its text foretells, so the child is watched too. */
static bool has_outgrown(const child *c)
{
    char path[40], text[64] = "";
    snprintf(path, sizeof path, "/proc/%d/statm", (int)c->pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const char *resident = read(fd, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close(fd);
    return resident && strtoll(resident, NULL, 10) * getpagesize() > c->limit_bytes - MARGIN_BYTES;
}

/* Copies the child's output until it ends. */
static fp_status drain(const child *c, FILE *out, size_t *size, fp_error *err)
{
    for (int64_t deadline = now_ms() + LIMIT_MS, left; (left = deadline - now_ms()) > 0;) {
        bool is_watched = c->limit_bytes != INT64_MAX;
        if (is_watched && has_outgrown(c))
            return fp_fail(err, FP_UNSUPPORTED,
                           "Graphviz's dot needs more than the %s that the host budget leaves it",
                           fp_size_text(c->limit_bytes).text);
        if (poll(&(struct pollfd){c->pipe[0], POLLIN}, 1, is_watched ? WATCH_MS : (int)left) <= 0)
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
    return fp_fail(err, FP_UNSUPPORTED, "Graphviz's dot took over %d s; try a smaller --depth",
                   LIMIT_MS / 1000);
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

static fp_status run(fp_arena *arena, const char *dot, char *const *argv, int64_t limit_bytes,
                     FILE *out, fp_error *err)
{
    child *c = FP_NEW(arena, child, 1);
    *c = (child){-1, -1, {-1, -1}, .limit_bytes = limit_bytes};
    fp_arena_defer(arena, release, c);
    size_t size = 0;
    FP_TRY(open_files(c, dot, err));
    FP_TRY(start(c, argv, err));
    FP_TRY(drain(c, out, &size, err));
    return finish(c, size, err);
}

/* A bitmap of a very tall graph would take gigabytes, so it is scaled down to 100 inches, or to
 * what `room_bytes` holds. */
static char *bitmap_size(fp_arena *arena, int64_t room_bytes)
{
    int inches = (int)fmin(sqrt((double)room_bytes / BYTES_PER_SQUARE_INCH), 100);
    return fp_format(arena, "-Gsize=%d,%d", (int)fp_min(inches, 30), inches);
}

fp_status fp_lay_out(fp_arena *arena, const char *dot, const char *format, fp_layout_room room,
                     FILE *out, fp_error *err)
{
    bool is_bitmap = strcmp(format, "png") == 0;
    int64_t fixed = (is_bitmap ? BITMAP_PROGRAM_BYTES : PROGRAM_BYTES) +
                    BYTES_PER_DOT_BYTE * (int64_t)strlen(dot);
    int64_t least = fixed + (is_bitmap ? LEAST_INCHES * LEAST_INCHES * BYTES_PER_SQUARE_INCH : 0);
    int64_t held = room.held_bytes + OWN_BYTES_PER_DOT_BYTE * (int64_t)strlen(dot);
    int64_t limit = room.budget_bytes == FP_NO_SIZE ? INT64_MAX : room.budget_bytes - held;
    if (least > limit)
        return fp_fail(
            err, FP_UNSUPPORTED,
            "Graphviz's dot needs about %s beside foldplan's %s, and the host budget is %s",
            fp_size_text(least).text, fp_size_text(held).text,
            fp_size_text(room.budget_bytes).text);

    fp_arena *scratch = fp_arena_child(arena);
    char *argv[] = {"dot", fp_format(scratch, "-T%s", format),
                    is_bitmap ? bitmap_size(scratch, limit - fixed) : NULL, NULL};
    fp_status status = run(scratch, dot, argv, limit, out, err);
    fp_arena_free(scratch);
    return status;
}
