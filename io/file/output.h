/* Output that appears whole or not at all. */
#ifndef FP_IO_FILE_OUTPUT_H
#define FP_IO_FILE_OUTPUT_H

#include <stdio.h>

#include "io/file/place.h"
#include "io/format.h"

/* A model on its way to `path`. Unless committed, it leaves nothing when its arena is freed. */
typedef struct fp_output fp_output;

/* Checks that `path` can be written without harm to `input`'s files, and chooses a free name for
 * the data file. */
FP_MUST_USE fp_status fp_output_begin(fp_arena *arena, const char *path, const fp_model *input,
                                      fp_output **output, fp_error *err);
const char *fp_output_data_name(const fp_output *output);
const char *fp_output_data_path(const fp_output *output);

/* Makes the image's files, unnamed as yet, with their disk space reserved. */
FP_MUST_USE fp_status fp_output_create(fp_output *output, const fp_image *image,
                                       fp_file *files[FP_OUTPUT_FILES], fp_error *err);
/* An unnamed file beside the output, for spills. */
FP_MUST_USE fp_status fp_output_scratch(fp_output *output, int64_t size_bytes, fp_file **file,
                                        fp_error *err);

/* Flushes if asked, names the data file, and renames the model into place. Only then removes the
 * data file of the model that it replaced. */
FP_MUST_USE fp_status fp_output_commit(fp_output *output, bool sync, fp_error *err);

/* The names of the data files that will be of no use once the model at `model` is gone, but for
 * those of `spared`, which may be NULL. A model that is a link, or has another, lives on elsewhere
 * and keeps its files. */
fp_texts fp_output_owned_data(fp_arena *arena, const fp_place *model, const fp_model *spared);

/* A report, written by `write` to a temporary file and renamed to `path`. "-" is standard output;
 * a device or pipe is written directly. */
FP_MUST_USE fp_status fp_write_report(fp_arena *arena, const char *path,
                                      fp_status (*write)(FILE *, const void *context, fp_error *),
                                      const void *context, fp_error *err);

#endif
