/* ONNX models.
 *
 * The input file is its own record. The reader walks the messages that can be large, unpacks one
 * node, type or tensor header at a time, and leaves a byte range in each `origin`. The writer
 * writes what the IR holds and copies every other field from that range. So metadata and unknown
 * fields cost no memory and are never lost. */
#ifndef FP_IO_ONNX_ONNX_H
#define FP_IO_ONNX_ONNX_H

#include "io/format.h"

extern const fp_model_format fp_onnx_format;

/* The distinct locations of external data that the file at `path` gives, as far as it can be read
 * as ONNX. Builds no graph. */
fp_texts fp_onnx_data_names(fp_arena *arena, const char *path);

#endif
