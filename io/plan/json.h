/* The plan as JSON. */
#ifndef FP_IO_PLAN_JSON_H
#define FP_IO_PLAN_JSON_H

#include <stdio.h>

#include "planner/plan/plan.h"

/* Allocates nothing. Bytes that are not UTF-8 become U+FFFD. */
void fp_plan_write_json(FILE *out, const fp_plan *plan);

/* Reads a saved plan. Every index in the result is in range, no node runs twice, and there is one
 * step for each node of the order. Messages begin with the path. */
FP_MUST_USE fp_status fp_plan_read_json(fp_arena *arena, const char *path, fp_plan **plan,
                                        fp_error *err);

/* The JSON Schema of what the first writes and the second reads. */
void fp_plan_write_schema(FILE *out);

#endif
