/* foldplan diff: reports what grew between two saved plans, and holds it to --fail-above. */
#include "planner/compile/diff.h"
#include "base/text.h"
#include "driver/commands.h"
#include "io/plan/json.h"
#include "viz/facts/changes.h"

enum { MOST_CAUSES = 10 };

typedef struct {
    fp_job *job;
    FP_LIST(char) text;
} report;

static void add_line(report *r, const char *text)
{
    char line[1024];
    fp_text_printable(line, sizeof line, text);
    for (const char *at = line; *at; at++)
        FP_PUSH(r->job->work, r->text, *at);
    FP_PUSH(r->job->work, r->text, '\n');
}

static void add_table(report *r, const char *heading, const fp_size_changes *changes, size_t most)
{
    fp_arena *arena = r->job->work;
    if (!changes->count)
        return;
    add_line(r, "");
    add_line(r, fp_format(arena, "%10s  %10s  %-24s%s", "old", "new", "change", heading));
    for (size_t i = 0; i < changes->count && i < most; i++) {
        const fp_size_change *change = &changes->items[i];
        add_line(r, fp_format(arena, "%10s  %10s  %-24s%s", fp_size_text(change->before).text,
                              fp_size_text(change->after).text,
                              fp_growth_words(arena, change->before, change->after), change->what));
    }
    if (changes->count > most)
        add_line(r, fp_format(arena, "%48sand %zu smaller", "", changes->count - most));
}

static void write_report(report *r, const fp_diff *diff, const char *headline)
{
    add_line(r, headline);
    FP_EACH (note, diff->notes)
        add_line(r, fp_format(r->job->work, "  %s", *note));
    add_table(r, "by phase", &diff->totals, SIZE_MAX);
    add_table(r, "by node and cause", &diff->causes, MOST_CAUSES);
    FP_PUSH(r->job->work, r->text, '\0');
    r->job->report = r->text.items;
}

fp_status fp_command_diff(fp_job *job, fp_operands paths, fp_error *err)
{
    report *r = &(report){job};
    fp_arena *arena = job->work;
    const char *limit = job->settings.fail_above;
    fp_gate gate = {0};
    if (limit)
        FP_TRY(fp_gate_parse(limit, &gate, err));
    fp_plan *before, *after;
    FP_TRY(fp_plan_read_json(arena, paths.input, &before, err));
    FP_TRY(fp_plan_read_json(arena, paths.new_input, &after, err));
    after->was_loaded = true;

    fp_diff diff = fp_diff_plans(arena, before, after);
    job->diff = FP_COPY(arena, &diff, 1);
    fp_job_spare(job, paths.input);
    fp_job_spare(job, paths.new_input);
    const fp_size_change *worst = fp_diff_worst(&diff, gate);
    const char *finding = worst ? fp_format(arena, "%s grew, %s", worst->what,
                                            fp_growth_words(arena, worst->before, worst->after))
                                : diff.regression;
    if (!limit) {
        write_report(r, &diff, finding ? finding : "no total grew");
        return FP_OK;
    }
    const char *headline = finding ? fp_format(arena, "over the limit of %s: %s", limit, finding)
                                   : fp_format(arena, "no total grew by more than %s", limit);
    write_report(r, &diff, headline);
    return finding ? fp_fail(err, FP_OVER_BUDGET, "%s", headline) : FP_OK;
}
