/* foldplan: fold a model's constants inside memory budgets, and plan its compile and run.
 *
 * A job carries options in and results out. Jobs share nothing, so threads may each run their own.
 *
 *     foldplan_job *job = foldplan_job_new();
 *     if (foldplan_set(job, "host-budget", "1GiB") || foldplan_fold(job, "in.onnx", "out.onnx"))
 *         fprintf(stderr, "%s\n", foldplan_message(job));
 *     foldplan_job_free(job);
 */
#ifndef FOLDPLAN_H
#define FOLDPLAN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FOLDPLAN_VERSION "0.2.0"
#define FOLDPLAN_API __attribute__((visibility("default")))

/* These are also the command's exit codes. */
typedef enum {
    FOLDPLAN_OK = 0,
    FOLDPLAN_FAILED = 1,      /* bad input, a failed operation, or cancelled */
    FOLDPLAN_USAGE = 2,       /* a wrong option */
    FOLDPLAN_OVER_BUDGET = 3, /* the job still has its plan */
    FOLDPLAN_UNDECIDED = 4    /* there is a budget, but a size is unknown or assumed; likewise */
} foldplan_status;

typedef struct foldplan_job foldplan_job;

FOLDPLAN_API const char *foldplan_version(void);

/* NULL when out of memory. */
FOLDPLAN_API foldplan_job *foldplan_job_new(void);
FOLDPLAN_API void foldplan_job_free(foldplan_job *job);

/* Why the last call did not return FOLDPLAN_OK: one line, safe to print, good until the job's next
 * call. */
FOLDPLAN_API const char *foldplan_message(const foldplan_job *job);

/* Sets an option by its command-line name without the dashes. A switch takes NULL, "true" or
 * "false". Those that the command lets one repeat add up. Options stay set for all later calls, and
 * have no effect on a command that does not take them. Reports such as "json" are foldplan_write's.
 */
FOLDPLAN_API foldplan_status foldplan_set(foldplan_job *job, const char *name, const char *value);

/* Lists the options: 0 past the last. `value` names the argument, and is NULL for a switch;
 * `commands` lists, with spaces between, those that it applies to. The strings are static. An
 * option's index may differ between releases. */
FOLDPLAN_API int foldplan_option(int index, const char **name, const char **value,
                                 const char **commands, const char **help);

/* Called on the calling thread as phases begin, and some ten times a second while bytes are written
 * (`total_bytes` is 0 otherwise). Return nonzero to cancel, which leaves no output. Phases are
 * names to show, and may differ between releases. No callback may call a function on its job. */
typedef int foldplan_progress(void *user, const char *phase, int64_t done_bytes,
                              int64_t total_bytes);
FOLDPLAN_API void foldplan_on_progress(foldplan_job *job, foldplan_progress *callback, void *user);

/* Called with each warning: one line, safe to print. */
typedef void foldplan_warning(void *user, const char *text);
FOLDPLAN_API void foldplan_on_warning(foldplan_job *job, foldplan_warning *callback, void *user);

/* Lends the bytes of a data file that the model names, so that weights need not be saved first.
 * `name` is a location of ONNX external data, or a path_name in the configs of a .pt2 archive. The
 * loan stands in for any such file. It ends when the job's next fold, plan or split returns; until
 * then the bytes must stay as they are. A plan reads no loan of more than 1 KiB.
 *
 * Pages of `memory` that are mapped from a file and were never written to are read from that file,
 * so they do not become resident. */
FOLDPLAN_API foldplan_status foldplan_lend(foldplan_job *job, const char *name, const void *memory,
                                           int64_t size_bytes);

/* The same for bytes that lie elsewhere, such as on a GPU. The reader fills `buffer` from `offset`
 * and returns 0, or else the call fails. It is called on any thread, and on several at once. */
typedef int foldplan_reader(void *user, int64_t offset, void *buffer, int64_t size_bytes);
FOLDPLAN_API foldplan_status foldplan_lend_reader(foldplan_job *job, const char *name,
                                                  int64_t size_bytes, foldplan_reader *reader,
                                                  void *user);

/* Each of these four leaves its plan in the job, in place of any earlier one. */
FOLDPLAN_API foldplan_status foldplan_fold(foldplan_job *job, const char *model,
                                           const char *output);
FOLDPLAN_API foldplan_status foldplan_plan(foldplan_job *job, const char *model);
FOLDPLAN_API foldplan_status foldplan_split(foldplan_job *job, const char *model,
                                            const char *folder);
FOLDPLAN_API foldplan_status foldplan_load(foldplan_job *job, const char *plan_json);

/* Writes the job's result to `path`, or to standard output for "-". `format` is "text", "json",
 * "csv", "dot", "svg", "png", "pdf", "html", or "timeline", "arena" or "sweep" (all SVG); NULL
 * takes it from the extension. */
FOLDPLAN_API foldplan_status foldplan_write(foldplan_job *job, const char *format,
                                            const char *path);

/* These three leave a short report in the job, for foldplan_write as "text". A diff can also be
 * written as any picture, which then shows the new plan with what changed marked. */
FOLDPLAN_API foldplan_status foldplan_diff(foldplan_job *job, const char *old_json,
                                           const char *new_json);
FOLDPLAN_API foldplan_status foldplan_pack(foldplan_job *job, const char *buffers_csv,
                                           const char *output_csv);
FOLDPLAN_API foldplan_status foldplan_probe(foldplan_job *job, const char *output_json);

#ifdef __cplusplus
}
#endif

#endif
