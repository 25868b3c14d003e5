/* The table of runtimes, and the text of --runtime. */
#include "planner/runtimes/runtimes.h"

#include <string.h>
#include <strings.h>

#include "planner/run/program.h"

static const fp_runtime_model *const runtimes[] = {
    &fp_arena_runtime,    &fp_onnxruntime,   &fp_onnxruntime_cpu,
    &fp_onnxruntime_cuda, &fp_torch_runtime, &fp_inductor_runtime,
};

const fp_runtime_model *fp_default_runtime(fp_dialect dialect)
{
    return dialect == FP_PT2 ? &fp_torch_runtime : &fp_arena_runtime;
}

static const char *listed(fp_arena *arena, const char *list, const char *item)
{
    return list ? fp_format(arena, "%s, %s", list, item) : item;
}

static fp_status set_runtime(fp_arena *arena, const char *name, fp_run_options *options,
                             fp_error *err)
{
    const char *names = NULL;
    for (size_t i = 0; i < FP_COUNT(runtimes); i++) {
        if (strcasecmp(name, runtimes[i]->name) == 0) {
            options->runtime = runtimes[i];
            options->changed_keys = 0;
            return FP_OK;
        }
        names = listed(arena, names, runtimes[i]->name);
    }
    return fp_fail(err, FP_USAGE, "--runtime: '%.200s' is not one of %s", name, names);
}

static fp_status set_key(fp_arena *arena, const char *setting, fp_run_options *options,
                         fp_error *err)
{
    const fp_runtime_model *runtime = options->runtime;
    const char *choices = NULL;
    for (int i = 0; i < runtime->key_count; i++) {
        const fp_runtime_key *key = &runtime->keys[i];
        if (strcasecmp(setting, fp_format(arena, "%s=%s", key->name, key->usual)) == 0) {
            options->changed_keys &= ~(1U << i);
            return FP_OK;
        }
        if (strcasecmp(setting, fp_format(arena, "%s=%s", key->name, key->changed)) == 0) {
            options->changed_keys |= 1U << i;
            return FP_OK;
        }
        choices = listed(arena, choices,
                         fp_format(arena, "%s=%s|%s", key->name, key->usual, key->changed));
    }
    return fp_fail(err, FP_USAGE, "--runtime: %s has no setting '%.200s'; it takes %s",
                   runtime->name, setting, choices ? choices : "none");
}

fp_status fp_runtime_parse(fp_arena *arena, const char *text, fp_run_options *options,
                           fp_error *err)
{
    size_t length = strcspn(text, ",");
    FP_TRY(set_runtime(arena, fp_strndup(arena, text, length), options, err));
    while (text[length]) {
        text += length + 1;
        length = strcspn(text, ",");
        FP_TRY(set_key(arena, fp_strndup(arena, text, length), options, err));
    }
    return FP_OK;
}
