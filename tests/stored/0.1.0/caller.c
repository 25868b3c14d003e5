/* Calls every function of release 0.1.0. Run it in a copy of tests/stored/0.1.0/. */
#include <foldplan.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition)

static void expect(int holds, const char *text)
{
    if (holds)
        return;
    fprintf(stderr, "failed: %s\n", text);
    exit(1);
}

static int cancel(void *user, const char *phase, int64_t done_bytes, int64_t total_bytes)
{
    *(int *)user += *phase && done_bytes >= 0 && total_bytes >= 0;
    return 1;
}

static void count_warning(void *user, const char *text)
{
    *(int *)user += *text != '\0';
}

static int lists(const char *wanted, const char *command)
{
    const char *name, *value, *commands, *help;
    for (int i = 0; foldplan_option(i, &name, &value, &commands, &help); i++)
        if (strcmp(name, wanted) == 0)
            return value && *help && strstr(commands, command);
    return 0;
}

static void run_commands(foldplan_job *job)
{
    EXPECT(foldplan_set(job, "device-budget", "8GiB") == FOLDPLAN_OK);
    EXPECT(foldplan_plan(job, "model.onnx") == FOLDPLAN_UNDECIDED);
    EXPECT(foldplan_set(job, "dim", "batch=8") == FOLDPLAN_OK);
    EXPECT(foldplan_set(job, "no-sync", NULL) == FOLDPLAN_OK);
    EXPECT(foldplan_fold(job, "model.onnx", "out.onnx") == FOLDPLAN_OK);
    EXPECT(foldplan_split(job, "model.onnx", "pieces") == FOLDPLAN_OK);
    EXPECT(foldplan_write(job, NULL, "new.json") == FOLDPLAN_OK);
    EXPECT(foldplan_load(job, "plan.json") == FOLDPLAN_OK);
    EXPECT(foldplan_write(job, "csv", "buffers") == FOLDPLAN_OK);
    EXPECT(foldplan_pack(job, "buffers", "placed.csv") == FOLDPLAN_OK);
    EXPECT(foldplan_diff(job, "plan.json", "new.json") == FOLDPLAN_OK);
    EXPECT(foldplan_write(job, "text", "-") == FOLDPLAN_OK);
}

static void fail(foldplan_job *job)
{
    EXPECT(foldplan_set(job, "no-such-option", "1") == FOLDPLAN_USAGE);
    EXPECT(foldplan_plan(job, "absent.onnx") == FOLDPLAN_FAILED);
    EXPECT(strstr(foldplan_message(job), "absent.onnx") != NULL);
    EXPECT(foldplan_set(job, "device-budget", "1KiB") == FOLDPLAN_OK);
    EXPECT(foldplan_plan(job, "model.onnx") == FOLDPLAN_OVER_BUDGET);
    EXPECT(foldplan_set(job, "device", "cuda:999") == FOLDPLAN_OK);
    EXPECT(foldplan_probe(job, "card.json") == FOLDPLAN_FAILED);
}

static void call_back(foldplan_job *job)
{
    int warnings = 0, phases = 0;
    foldplan_on_warning(job, count_warning, &warnings);
    EXPECT(foldplan_set(job, "freeze-shapes", "true") == FOLDPLAN_OK);
    EXPECT(foldplan_plan(job, "model.onnx") == FOLDPLAN_OK && warnings > 0);
    foldplan_on_progress(job, cancel, &phases);
    EXPECT(foldplan_fold(job, "model.onnx", "never.onnx") == FOLDPLAN_FAILED && phases > 0);
}

int main(void)
{
    EXPECT(*foldplan_version() != '\0');
    EXPECT(lists("host-budget", "fold"));
    void (*const parts[])(foldplan_job *) = {run_commands, fail, call_back};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        foldplan_job *job = foldplan_job_new();
        parts[i](job);
        foldplan_job_free(job);
    }
    return 0;
}
