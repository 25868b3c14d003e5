/* Buffers as MiniMalloc's CSV: id, lower, upper and size, and in a solution also offset. */
#ifndef FP_IO_CSV_BUFFERS_H
#define FP_IO_CSV_BUFFERS_H

#include <stdio.h>

#include "ir/settings.h"
#include "planner/pack/pack.h"
#include "planner/plan/plan.h"

/* The run's buffers, but for those of unknown size. `id` is the index in run.buffers. */
FP_MUST_USE fp_status fp_write_buffers_csv(FILE *out, const fp_plan *plan, fp_error *err);

typedef struct {
    FP_LIST(fp_block) blocks;
    fp_texts ids;
    int64_t alignment;    /* a multiple of every buffer's; 1 without such a column */
    bool had_offsets;     /* which are not kept */
    int total_line;       /* of a row of totals that was left out, or 0 */
    fp_texts other_names; /* of the columns that only pass through */
    fp_texts other_cells; /* theirs, row after row */
} fp_buffer_table;

/* Messages give the path and the line. */
FP_MUST_USE fp_status fp_read_buffer_table(fp_arena *arena, const char *path,
                                           fp_buffer_table *table, fp_error *err);

/* For fp_write_report: `table` is an fp_buffer_table, which is written with its offsets. */
FP_MUST_USE fp_status fp_write_buffer_table(FILE *out, const void *table, fp_error *err);

#endif
