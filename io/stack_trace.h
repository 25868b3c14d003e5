/* Finds the line that made a node in the stack trace that an exporter recorded. */
#ifndef FP_IO_STACK_TRACE_H
#define FP_IO_STACK_TRACE_H

#include "base/map.h"
#include "ir/site.h"

/* Only this much of a trace is needed, from its innermost end. */
enum { FP_TRACE_BYTES = 2048 };

/* The innermost frame that is neither PyTorch's own nor a decorator's, or else the innermost; NULL
 * if the text has no frame. It reads Python's tracebacks, and TorchScript's lists of "file(line):
 * function". `seen` keeps one copy of each line in `arena`. */
const fp_source_line *fp_trace_source(fp_arena *arena, fp_map *seen, const char *trace);

#endif
