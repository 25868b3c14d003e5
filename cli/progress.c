/* Progress on standard error. Quick runs show none. */
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/cli.h"

#define QUIET_SECONDS 0.3
#define PLAIN_LINE_SECONDS 5.0
enum { BAR_WIDTH = 24 };

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

progress progress_begin(bool is_quiet)
{
    return (progress){is_quiet, isatty(STDERR_FILENO), .began = now(), .last_shown = now()};
}

void progress_clear(progress *p)
{
    if (p->is_drawn)
        fputs("\r\033[K", stderr);
    p->is_drawn = false;
}

/* "1.2 of 5.0 GiB, 0:14 left". */
static void describe(char *text, size_t size, int64_t done_bytes, int64_t total_bytes,
                     double seconds)
{
    bool is_large = total_bytes >= 1 << 30;
    double unit = is_large ? 1 << 30 : 1 << 20, done = (double)done_bytes,
           total = (double)total_bytes;
    int used = snprintf(text, size, "%.1f of %.1f %s", done / unit, total / unit,
                        is_large ? "GiB" : "MiB");
    double left = done > 0 ? seconds * (total - done) / done + 0.5 : -1;
    if (left >= 0 && left < 1e9)
        snprintf(text + used, size - (size_t)used, ", %ld:%02ld left", (long)left / 60,
                 (long)left % 60);
}

static void draw(progress *p, const char *figures, double fraction)
{
    char bar[BAR_WIDTH + 4] = "", line[160];
    if (*figures) {
        int filled = (int)(fraction * BAR_WIDTH);
        snprintf(bar, sizeof bar, "[%*s] ", BAR_WIDTH, "");
        memset(bar + 1, '#', (size_t)(filled < BAR_WIDTH ? filled : BAR_WIDTH));
    }
    struct winsize window;
    int width =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    snprintf(line, sizeof line, "%s %s%s", p->phase, width > 64 ? bar : "",
             *figures ? figures : "...");
    fprintf(stderr, "\r%.*s\033[K", width - 1, line);
    p->is_drawn = true;
}

void progress_show(progress *p, const char *phase, int64_t done_bytes, int64_t total_bytes)
{
    double time = now();
    if (phase != p->phase) {
        p->phase = phase;
        p->phase_began = time;
    }
    if (p->is_quiet || time - p->began < QUIET_SECONDS)
        return;
    char figures[96] = "";
    if (total_bytes > 0)
        describe(figures, sizeof figures, done_bytes, total_bytes, time - p->phase_began);
    if (p->is_terminal) {
        draw(p, figures, total_bytes > 0 ? (double)done_bytes / (double)total_bytes : 0);
    } else if (time - p->last_shown >= PLAIN_LINE_SECONDS) {
        fprintf(stderr, "%s%s%s\n", phase, *figures ? ": " : "...", figures);
        p->last_shown = time;
    }
}
