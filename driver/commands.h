/* The commands, each in the file of its name. They leave their result in the job, and expect
 * fp_job_begin to have been called. */
#ifndef FP_DRIVER_COMMANDS_H
#define FP_DRIVER_COMMANDS_H

#include "driver/job.h"

/* The paths that a command is given. */
typedef struct {
    const char *input, *output;
    const char *new_input; /* what `diff` compares the input with */
} fp_operands;

typedef fp_status fp_command(fp_job *job, fp_operands paths, fp_error *err);

/* A model that does not fit is no failure of these three: see plan->fits. */
fp_command fp_command_fold, fp_command_plan, fp_command_split;
fp_command fp_command_diff, fp_command_pack, fp_command_probe;

/* reports.c: reads a saved plan. */
fp_command fp_command_load;
/* Writes the job's result in the format of that name; with NULL, in that of the path's extension.
 * `arena` is for this call alone. */
FP_MUST_USE fp_status fp_write_result(fp_job *job, fp_arena *arena, const char *format,
                                      const char *path, fp_error *err);

#endif
