/* Buffers as MiniMalloc's CSV: id, lower, upper and size, and in a solution also offset. */
#ifndef FP_IO_BUFFERS_CSV_H
#define FP_IO_BUFFERS_CSV_H

#include <stdio.h>

#include "planner/plan.h"

/* The run's buffers, but for those of unknown size. `id` is the index in run.buffers. */
FP_MUST_USE fp_status fp_write_buffers_csv(FILE *out, const fp_plan *plan, fp_error *err);

#endif
