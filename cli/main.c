/* The foldplan command. Results go to standard output; progress and errors to standard error. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

static foldplan_status run_fold(foldplan_job *job, const request *r)
{
    return foldplan_fold(job, r->operands[0], r->output);
}

static foldplan_status run_plan(foldplan_job *job, const request *r)
{
    return foldplan_plan(job, r->operands[0]);
}

static foldplan_status run_split(foldplan_job *job, const request *r)
{
    return foldplan_split(job, r->operands[0], r->output);
}

static foldplan_status run_render(foldplan_job *job, const request *r)
{
    foldplan_status status = foldplan_load(job, r->operands[0]);
    return status == FOLDPLAN_OK && r->output ? foldplan_write(job, NULL, r->output) : status;
}

static foldplan_status run_diff(foldplan_job *job, const request *r)
{
    return foldplan_diff(job, r->operands[0], r->operands[1]);
}

static foldplan_status run_pack(foldplan_job *job, const request *r)
{
    return foldplan_pack(job, r->operands[0], r->output);
}

static foldplan_status run_probe(foldplan_job *job, const request *r)
{
    return foldplan_probe(job, r->output);
}

static const command commands[] = {
    {"fold", "MODEL", 1, "OUT", run_fold, "fold constants; OUT has MODEL's format", true},
    {"plan", "MODEL", 1, NULL, run_plan, "simulate fold, compile and run; write no model", true},
    {"split", "MODEL", 1, "DIR", run_split, "fold, then write partitions that fit", true},
    {"render", "PLAN.json", 1, "FILE", run_render, "draw a saved plan (.svg .png .pdf .dot .html)"},
    {"diff", "OLD.json NEW.json", 2, NULL, run_diff, "show what grew between two plans, and where",
     true},
    {"pack", "BUFFERS.csv", 1, "OUT.csv", run_pack, "give any allocator's buffers their offsets"},
    {"probe", "", 0, "FILE", run_probe, "save this GPU's figures, for --target"},
    {"verify", "ORIGINAL RESULT", 2, NULL, NULL, "run both, and compare; needs the Python package"},
};

static volatile sig_atomic_t interruption;

/* Some tiles, such as a long sort, cannot be cut short. No new file has a name once a
 * cancellation has been heard, so we wait for only so many more reports of progress. */
static int patience = 5;

static void on_signal(int number)
{
    interruption = number;
}

/* While files are being made, the first signal cancels in good order; a second kills. Before that
 * there is nothing to clean up, and signals do as they always do. */
static void catch_signals(void)
{
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction before,
        action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
}

static int on_progress(void *bar, const char *phase, int64_t done_bytes, int64_t total_bytes)
{
    if (!interruption && total_bytes == 0 && strcmp(phase, "fold") == 0)
        catch_signals();
    if (interruption && total_bytes > 0 && --patience == 0) {
        progress_clear(bar);
        raise(interruption);
    }
    progress_show(bar, phase, done_bytes, total_bytes);
    return interruption;
}

static void on_warning(void *bar, const char *text)
{
    progress_clear(bar);
    complain("warning: %s", text);
}

/* Do standard output and standard error go to one terminal, pipe or file? */
static bool outputs_are_joined(void)
{
    struct stat out, err;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

static foldplan_status run(foldplan_job *job, const command *c, char **arguments)
{
    request r = {c};
    if (!c->run && !(arguments[0] && asks_for_help(arguments[0])))
        return MISTAKE("%s runs models in onnxruntime or PyTorch, so it comes with the Python "
                       "package: `pip install .` in foldplan's source, or install its wheel; then "
                       "`python -m foldplan %s`",
                       c->name, c->name);
    foldplan_status status = parse_arguments(arguments, job, &r);
    if (status == FOLDPLAN_OK && r.wants_help)
        print_help(stdout, c);
    if (status != FOLDPLAN_OK || r.wants_help)
        return status;

    progress bar = progress_begin(r.is_quiet);
    foldplan_on_progress(job, on_progress, &bar);
    foldplan_on_warning(job, on_warning, &bar);
    status = c->run(job, &r);
    progress_clear(&bar);
    bool has_result = status != FOLDPLAN_FAILED && status != FOLDPLAN_USAGE;
    /* The summary's first line would only say it again. */
    bool is_in_summary = has_result && c->has_verdict && shows_summary(&r) && outputs_are_joined();
    if (status != FOLDPLAN_OK && !is_in_summary)
        complain("%s", foldplan_message(job));
    foldplan_status reported = has_result && !interruption ? write_reports(job, &r) : FOLDPLAN_OK;
    foldplan_on_progress(job, NULL, NULL);
    foldplan_on_warning(job, NULL, NULL);
    return reported == FOLDPLAN_OK ? status : reported;
}

static const command *find_command(const char *name)
{
    for (const command *c = commands; name && c < commands + COUNT(commands); c++)
        if (strcmp(c->name, name) == 0)
            return c;
    return NULL;
}

/* `foldplan`, `foldplan --help`, `foldplan help fold`, `foldplan --version`, or a mistake. */
static foldplan_status answer_without_command(char **words)
{
    if (!words[0]) {
        print_overview(stderr, commands, COUNT(commands));
        return FOLDPLAN_USAGE;
    }
    if (strcmp(words[0], "--version") == 0 || strcmp(words[0], "-V") == 0) {
        printf("foldplan %s\n", foldplan_version());
    } else if (!asks_for_help(words[0]) && strcmp(words[0], "help") != 0) {
        if (access(words[0], F_OK) == 0)
            return MISTAKE("a command comes first, as in `foldplan plan %.200s`", words[0]);
        return MISTAKE("there is no command '%.200s'; try fold, plan or `foldplan --help`",
                       words[0]);
    } else if (find_command(words[1])) {
        print_help(stdout, find_command(words[1]));
    } else {
        print_overview(stdout, commands, COUNT(commands));
    }
    if (fflush(stdout) == 0)
        return FOLDPLAN_OK;
    complain("standard output: cannot write: %s", strerror(errno));
    return FOLDPLAN_FAILED;
}

int main(int argc, char **argv)
{
    const command *c = argc > 1 ? find_command(argv[1]) : NULL;
    if (!c)
        return (int)answer_without_command(argv + (argc > 0));
    /* A closed pipe or a file size limit should be a failed write, with its message. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    foldplan_job *job = foldplan_job_new();
    if (!job) {
        complain("out of memory");
        return FOLDPLAN_FAILED;
    }
    foldplan_status status = run(job, c, argv + 2);
    foldplan_job_free(job);
    if (interruption)
        raise(interruption); /* so that the shell sees how it ended */
    return (int)status;
}
