/* Stack traces and other long strings that foldplan has no further use for stay in the file. In the
 * program's text a short mark takes the place of each, and is copied like any string until the text
 * is saved. */
#ifndef FP_IO_PT2_LONG_TEXTS_H
#define FP_IO_PT2_LONG_TEXTS_H

#include "base/json_writer.h"
#include "io/zip/zip.h"
#include "ir/site.h"

/* The distinct lines that a program's stack traces point to. */
typedef FP_LIST(const fp_source_line *) fp_pt2_sources;

/* Loads and checks an entry's JSON, with marks unless `sources` is NULL. */
FP_MUST_USE fp_status fp_pt2_load_json(fp_arena *arena, const fp_zip *zip,
                                       const fp_zip_entry *entry, fp_pt2_sources *sources,
                                       fp_json *json, fp_error *err);

/* The line that a stack trace's mark points to, or NULL. */
const fp_source_line *fp_pt2_source_of(const fp_pt2_sources *sources, fp_json trace);

/* The size of a gathered text once its marks are replaced. */
int64_t fp_pt2_text_bytes(const fp_json_writer *text);

/* Writes it, with what its marks stand for in `entry`. */
FP_MUST_USE fp_status fp_pt2_save_text(fp_arena *arena, const fp_zip *zip,
                                       const fp_zip_entry *entry, const fp_json_writer *text,
                                       fp_sink *sink, int64_t offset, fp_error *err);

#endif
