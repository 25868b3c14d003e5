/* What a set of changes makes of the user's options, for a trial and for the advised command. */
#include <string.h>

#include "base/text.h"
#include "driver/advice/adviser.h"
#include "planner/run/program.h"

static void drop(fp_given_options *options, fp_given_option unwanted)
{
    size_t kept = 0;
    FP_EACH (option, *options)
        if (strcmp(option->name, unwanted.name) != 0 ||
            (unwanted.value && strcmp(option->value, unwanted.value) != 0))
            options->items[kept++] = *option;
    options->count = kept;
}

/* Only --runtime is ever continued, and the user may have left it to the default. */
static void add(const fp_adviser *a, fp_given_options *options, fp_given_option added)
{
    if (added.value && *added.value == ',') {
        const char *before = a->study->run.runtime->name;
        FP_EACH (option, *options)
            if (strcmp(option->name, added.name) == 0)
                before = option->value;
        drop(options, (fp_given_option){added.name});
        added.value = fp_format(a->arena, "%s%s", before, added.value);
    }
    FP_PUSH(a->arena, *options, added);
}

/* Without its --sweep, a dimension needs a --dim, unless a change has given it one. */
static void keep_swept_size(const fp_adviser *a, fp_given_options *options, const char *size)
{
    size_t name_length = (size_t)(strrchr(size, '=') - size) + 1;
    FP_EACH (option, *options)
        if (strcmp(option->name, "dim") == 0 && strncmp(option->value, size, name_length) == 0)
            return;
    FP_PUSH(a->arena, *options, (fp_given_option){"dim", size});
}

fp_given_options fp_changed_options(const fp_adviser *a, fp_change_set set, const char *command)
{
    fp_given_options options = {0};
    FP_EACH (option, a->study->job->given)
        if (fp_text_has_word(option->commands, command, strlen(command)))
            FP_PUSH(a->arena, options, *option);
    static const char *const questions[] = {"fit", "sweep", "verbose", "focus", "depth"};
    for (size_t i = 0; i < FP_COUNT(questions); i++)
        drop(&options, (fp_given_option){questions[i]});
    for (size_t i = 0; i < a->changes.count; i++) {
        if (!fp_set_has(set, i))
            continue;
        FP_EACH (option, a->changes.items[i].drops)
            drop(&options, *option);
        FP_EACH (option, a->changes.items[i].adds)
            add(a, &options, *option);
    }
    FP_EACH (size, a->study->swept_sizes)
        keep_swept_size(a, &options, *size);
    return options;
}
