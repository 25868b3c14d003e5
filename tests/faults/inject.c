/* A library to preload, which makes chosen calls to the C library go wrong.
 *
 * FAULTS holds rules such as "pread,pwrite 3 5 28": the third to the fifth of these calls fail with
 * errno 28. An effect below 0 raises that signal before the call, and 0 halves a read or write.
 * At exit, a line on standard error says how many calls the first rule met, and how many
 * descriptors were left open. */
#undef _FORTIFY_SOURCE /* whose inline functions would clash with ours */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_RULES = 4, DESCRIPTORS = 256 };

static struct rule {
    char calls[400]; /* with a comma at each end */
    long first, last;
    int effect;
    atomic_long count;
} rules[MOST_RULES];
static int rule_count, descriptors_before;

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

__attribute__((constructor)) static void begin(void)
{
    int count = 0;
    for (char *at = getenv("FAULTS"); at && *at && count < MOST_RULES; count++) {
        struct rule *rule = &rules[count];
        int length = (int)strcspn(at, " ");
        snprintf(rule->calls, sizeof rule->calls, ",%.*s,", length, at);
        rule->first = strtol(at + length, &at, 10);
        rule->last = strtol(at, &at, 10);
        rule->effect = (int)strtol(at, &at, 10);
        at += strspn(at, " ");
    }
    setlocale(LC_ALL, "");  /* as a program that embeds foldplan may */
    unsetenv("LD_PRELOAD"); /* children are spared */
    descriptors_before = count_descriptors();
    rule_count = count;
}

__attribute__((destructor)) static void end(void)
{
    rule_count = 0;
    dprintf(STDERR_FILENO, "injected: %ld %d\n", (long)rules[0].count,
            count_descriptors() - descriptors_before);
}

/* True, with errno set, if the call must fail. `size` is that of its transfer, or NULL. */
static bool fails(const char *call, size_t *size)
{
    for (struct rule *rule = rules; rule < rules + rule_count; rule++) {
        long turn = strstr(rule->calls, call) ? ++rule->count : -1;
        if (turn < rule->first || turn > rule->last)
            continue;
        if (rule->effect > 0) {
            errno = rule->effect;
            return true;
        }
        if (rule->effect < 0)
            kill(getpid(), -rule->effect);
        else if (size)
            *size = (*size + 1) / 2;
    }
    return false;
}

#define PASS_ON(name, failure, size, ...)  \
    static __typeof__(name) *_Atomic next; \
    if (!next)                             \
        next = dlsym(RTLD_NEXT, #name);    \
    return fails("," #name ",", size) ? (failure) : next(__VA_ARGS__)
#define ALLOCATE(name, ...) PASS_ON(name, NULL, NULL, __VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
// clang-format off
void *malloc(size_t n) { ALLOCATE(malloc, n); }
void *calloc(size_t n, size_t each) { ALLOCATE(calloc, n, each); }
void *realloc(void *old, size_t n) { ALLOCATE(realloc, old, n); }
void *mmap(void *at, size_t n, int mode, int flags, int fd, off_t from)
{ PASS_ON(mmap, MAP_FAILED, NULL, at, n, mode, flags, fd, from); }
int pthread_create(pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *with)
{ PASS_ON(pthread_create, errno, NULL, thread, how, run, with); }

ssize_t pread(int fd, void *to, size_t n, off_t at) { PASS_ON(pread, -1, &n, fd, to, n, at); }
ssize_t pwrite(int fd, const void *from, size_t n, off_t at)
{ PASS_ON(pwrite, -1, &n, fd, from, n, at); }
ssize_t copy_file_range(int in, off_t *from, int out, off_t *to, size_t n, unsigned flags)
{ PASS_ON(copy_file_range, -1, &n, in, from, out, to, n, flags); }
int fallocate(int fd, int mode, off_t at, off_t n) { PASS_ON(fallocate, -1, NULL, fd, mode, at, n); }
int fsync(int fd) { PASS_ON(fsync, -1, NULL, fd); }
int fflush(FILE *stream) { PASS_ON(fflush, EOF, NULL, stream); }

int stat(const char *path, struct stat *about) { PASS_ON(stat, -1, NULL, path, about); }
int fstat(int fd, struct stat *about) { PASS_ON(fstat, -1, NULL, fd, about); }
int fstatat(int in, const char *name, struct stat *about, int flags)
{ PASS_ON(fstatat, -1, NULL, in, name, about, flags); }
int mkdir(const char *path, mode_t mode) { PASS_ON(mkdir, -1, NULL, path, mode); }
int linkat(int in, const char *name, int to, const char *as, int flags)
{ PASS_ON(linkat, -1, NULL, in, name, to, as, flags); }
int renameat(int in, const char *name, int to, const char *as)
{ PASS_ON(renameat, -1, NULL, in, name, to, as); }
int unlinkat(int in, const char *name, int flags) { PASS_ON(unlinkat, -1, NULL, in, name, flags); }
/* foldplan creates every file with this mode. */
int open(const char *path, int flags, ...) { PASS_ON(open, -1, NULL, path, flags, 0666); }
int openat(int in, const char *name, int flags, ...)
{ PASS_ON(openat, -1, NULL, in, name, flags, 0666); }
// clang-format on
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
