/* The parts of the foldplan command, which uses nothing of the library but its public header. */
#ifndef FP_CLI_CLI_H
#define FP_CLI_CLI_H

#include <stdbool.h>
#include <stdio.h>

#include "api/foldplan.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { MOST_OPERANDS = 2, MOST_REPORTS = 32 };

typedef struct request request;

typedef struct {
    const char *name;
    const char *operands; /* as the help shows them */
    int operand_count;
    const char *output; /* what -o names, or NULL if it takes none */
    foldplan_status (*run)(foldplan_job *job, const request *r); /* NULL: Python has it */
    const char *help;
    bool has_verdict; /* it studies a model or plans, and its summary leads with the outcome */
} command;

/* A file to write from the result. A NULL format goes by the extension. */
typedef struct {
    const char *format, *path;
} report;

struct request {
    const command *command;
    const char *operands[MOST_OPERANDS], *output;
    int operand_count, report_count;
    report reports[MOST_REPORTS];
    bool is_quiet, wants_help;
};

/* One of the library's options, or of the command's own. */
typedef struct {
    const char *name, *value, *commands, *help;
    const char *format; /* of the report, if it asks for one */
} option;

/* Options of both kinds in turn; false past the last. */
bool option_at(int index, option *found);
bool option_applies(const option *o, const command *c);
bool asks_for_help(const char *word);

/* Sorts the arguments after the command's name into the request and the job. On a mistake it says
 * what is wrong, and returns the exit code. */
foldplan_status parse_arguments(char **arguments, foldplan_job *job, request *r);

/* Likewise for the names of the reports. */
foldplan_status check_reports(const request *r);
/* Not when something else takes standard output. */
bool shows_summary(const request *r);
/* Writes every report that it can, then the summary. The status is the last failure's. */
foldplan_status write_reports(foldplan_job *job, const request *r);

/* Prints "foldplan: " and one line to standard error, with control characters made harmless. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define MISTAKE(...) (complain(__VA_ARGS__), FOLDPLAN_USAGE)

void print_overview(FILE *out, const command *commands, size_t count);
void print_help(FILE *out, const command *c);

/* A bar on a terminal; otherwise a plain line now and then. */
typedef struct {
    bool is_quiet, is_terminal, is_drawn;
    const char *phase;
    double began, phase_began, last_shown;
} progress;

progress progress_begin(bool is_quiet);
void progress_show(progress *p, const char *phase, int64_t done_bytes, int64_t total_bytes);
/* Takes the bar off the screen, before something else is printed. */
void progress_clear(progress *p);

#endif
