/* Folds a model through the C API, inside 256 MiB, and prints the summary. It is C11 and C++:
 *
 *     cc fold.c $(pkg-config --cflags --libs foldplan) -o fold
 *     ./fold model.onnx folded.onnx
 */
#include <foldplan.h>
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t is_interrupted;

static void on_interrupt(int number)
{
    (void)number;
    is_interrupted = 1;
}

/* Returning nonzero cancels the fold, which then leaves no output. */
static int show_progress(void *stream, const char *phase, int64_t done_bytes, int64_t total_bytes)
{
    if (total_bytes > 0)
        fprintf((FILE *)stream, "%s: %d%%\n", phase, (int)(100 * done_bytes / total_bytes));
    return is_interrupted;
}

static void show_warning(void *stream, const char *text)
{
    fprintf((FILE *)stream, "warning: %s\n", text);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: fold MODEL OUT\n");
        return FOLDPLAN_USAGE;
    }
    foldplan_job *job = foldplan_job_new();
    if (!job)
        return FOLDPLAN_FAILED;
    signal(SIGINT, on_interrupt);
    foldplan_on_progress(job, show_progress, stderr);
    foldplan_on_warning(job, show_warning, stderr);

    foldplan_status status = foldplan_set(job, "host-budget", "256MiB");
    if (status == FOLDPLAN_OK)
        status = foldplan_fold(job, argv[1], argv[2]);
    if (status == FOLDPLAN_OK)
        status = foldplan_write(job, "text", "-");
    if (status != FOLDPLAN_OK)
        fprintf(stderr, "%s\n", foldplan_message(job));
    foldplan_job_free(job);
    return (int)status;
}
