/* What a command works with: the user's settings, a place for its result, and someone to tell. */
#ifndef FP_DRIVER_JOB_H
#define FP_DRIVER_JOB_H

#include "io/file/loans.h"
#include "ir/settings.h"
#include "planner/compile/diff.h"

/* Hears how a command is going, on the command's thread. */
typedef struct {
    /* True cancels. */
    bool (*progress)(void *context, const char *phase, int64_t done_bytes, int64_t total_bytes);
    void (*warn)(void *context, const char *printable); /* or NULL */
    void *context;
} fp_listener;

/* An option as it was set, for advice to repeat. */
typedef struct {
    const char *name, *value; /* a switch has no value */
    const char *commands;     /* those that take it, with spaces between; only in `given` */
} fp_given_option;

typedef FP_LIST(fp_given_option) fp_given_options;

typedef struct fp_job {
    fp_arena *arena; /* holds the settings, for the job's whole life */
    fp_settings settings;
    fp_listener listener;
    fp_loans loans;         /* for the next command that reads a model */
    fp_arena *loan_arena;   /* holds them; or NULL */
    fp_given_options given; /* what made the settings, in order */
    /* Gives a new job its settings: the defaults, and then these, by the table of options. */
    fp_status (*configure)(struct fp_job *job, const fp_given_options *options, fp_error *err);

    fp_arena *work;      /* the last command's, holding its result */
    fp_plan *plan;       /* or NULL */
    const char *report;  /* the result of a command that makes no plan, or NULL */
    const fp_diff *diff; /* what `diff` found, to be drawn; or NULL */
    const char *phase;   /* or NULL */
    fp_texts spared;     /* files that the last command read or made, which no report may replace */
    double began, phase_began;
    int64_t resident_bytes, peak_resident_bytes; /* of the process, when the command began */
} fp_job;

/* Before a command: drops the last result, makes `work`, and starts measuring. */
void fp_job_begin(fp_job *job);
/* Closes the last command's files too, and removes its drafts. */
void fp_job_drop_result(fp_job *job);

void fp_job_borrow(fp_job *job, fp_loan loan);
void fp_job_end_loans(fp_job *job);

/* Ends the current phase, timing it in the plan, and begins another unless `name` is NULL. Fails if
 * the listener cancels. */
FP_MUST_USE fp_status fp_job_phase(fp_job *job, const char *name, fp_error *err);
/* Tells the listener how far the phase has come. True if it cancels. */
bool fp_job_progress(fp_job *job, int64_t done_bytes, int64_t total_bytes);
/* Adds to `spared`, unless `path` is NULL. */
void fp_job_spare(fp_job *job, const char *path);
/* Tells the listener, and notes it in the plan. */
void fp_job_warn(fp_job *job, const char *format, ...) FP_PRINTF(2, 3);

#endif
