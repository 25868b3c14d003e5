/* Stack traces and other long strings that foldplan never looks at stay in the file. In the
 * program's text a short mark takes the place of each, and is copied like any string until the text
 * is saved. */
#ifndef FP_IO_PT2_LONG_TEXTS_H
#define FP_IO_PT2_LONG_TEXTS_H

#include "base/json_writer.h"
#include "io/zip/zip.h"

/* Loads and checks an entry's JSON, with marks if `leaves_texts`. */
FP_MUST_USE fp_status fp_pt2_load_json(fp_arena *arena, const fp_zip *zip,
                                       const fp_zip_entry *entry, bool leaves_texts, fp_json *json,
                                       fp_error *err);

/* The size of a gathered text once its marks are replaced. */
int64_t fp_pt2_text_bytes(const fp_json_writer *text);

/* Writes it, with what its marks stand for in `entry`. */
FP_MUST_USE fp_status fp_pt2_save_text(fp_arena *arena, const fp_zip *zip,
                                       const fp_zip_entry *entry, const fp_json_writer *text,
                                       fp_sink *sink, int64_t offset, fp_error *err);

#endif
