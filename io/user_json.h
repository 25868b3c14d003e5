/* The small JSON files that people write or keep: hints and targets. */
#ifndef FP_IO_USER_JSON_H
#define FP_IO_USER_JSON_H

#include <stdio.h>

#include "planner/run/hints.h"
#include "planner/run/target.h"

/* Messages begin with the path. */
FP_MUST_USE fp_status fp_read_hints(fp_arena *arena, const char *path, fp_hints *hints,
                                    fp_error *err);
/* What the file leaves out is as in fp_target_default. */
FP_MUST_USE fp_status fp_read_target(fp_arena *arena, const char *path, fp_target *target,
                                     fp_error *err);

/* For fp_write_report: `target` is an fp_target. */
FP_MUST_USE fp_status fp_write_target(FILE *out, const void *target, fp_error *err);

#endif
