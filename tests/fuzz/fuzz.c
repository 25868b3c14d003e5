/* The libFuzzer entry point. It hands each input to the public interface as a file.
 *
 * FUZZ_KIND says which: a model of either format, a plan, or a list of buffers. Seeds decide
 * whether the models are ONNX or torch.export ones. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api/foldplan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void fold(foldplan_job *job, const char *path, const char *output)
{
    foldplan_set(job, "device", "cpu");
    foldplan_set(job, "threads", "1");
    foldplan_set(job, "no-sync", NULL);
    foldplan_set(job, "fold-host-budget", "256MiB");
    if (foldplan_fold(job, path, output) != FOLDPLAN_OK)
        return;
    foldplan_write(job, "json", "/dev/null");
    /* What we write, we must be able to read. */
    if (foldplan_plan(job, output) == FOLDPLAN_FAILED && strstr(foldplan_message(job), "define")) {
        fprintf(stderr, "%s\n", foldplan_message(job));
        abort();
    }
}

static void render(foldplan_job *job, const char *path)
{
    static const char *const formats[] = {"text", "json", "dot", "timeline", "arena"};
    if (foldplan_load(job, path) == FOLDPLAN_FAILED)
        return;
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        foldplan_write(job, formats[i], "/dev/null");
    foldplan_diff(job, path, path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *kind = getenv("FUZZ_KIND"), *output = getenv("FUZZ_OUTPUT");
    int fd = memfd_create("input", 0);
    if (!kind || !output || fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    foldplan_job *job = foldplan_job_new();
    if (!strcmp(kind, "plan"))
        render(job, path);
    else if (!strcmp(kind, "buffers"))
        foldplan_pack(job, path, output);
    else
        fold(job, path, output);
    foldplan_job_free(job);
    close(fd);
    return 0;
}
