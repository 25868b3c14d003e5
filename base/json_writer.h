/* Writes JSON from first to last, placing the commas and indentation itself.
 *
 *     fp_json_writer w = {.out = stdout};
 *     fp_json_begin_object(&w, NULL);
 *     fp_json_put_int(&w, "size", 3);
 *     fp_json_end_object(&w);
 *
 * Each value is given with its key, which is NULL in an array and at the top. Nothing fails here:
 * ask the stream afterwards. */
#ifndef FP_BASE_JSON_WRITER_H
#define FP_BASE_JSON_WRITER_H

#include <stdio.h>

#include "base/bytes.h"
#include "base/json.h"

typedef enum {
    FP_JSON_ONE_LINE,
    FP_JSON_INDENTED, /* a line for each item, and a newline at the end */
    FP_JSON_IN_HTML,  /* as short as can be, and safe in a script element */
} fp_json_style;

typedef struct {
    /* With a stream, nothing is allocated. Without, the text gathers in `arena`. */
    FILE *out;
    fp_json_style style;
    fp_arena *arena;
    int64_t size_bytes; /* so far */

    /* Private. */
    FP_LIST(fp_json) stretches;
    char *spare, *spare_end;
    int depth, one_line_depth;
    bool follows_item, follows_key;
} fp_json_writer;

void fp_json_begin_object(fp_json_writer *w, const char *key);
void fp_json_end_object(fp_json_writer *w);
void fp_json_begin_array(fp_json_writer *w, const char *key);
void fp_json_end_array(fp_json_writer *w);
/* Keeps the object or array that has just begun on one line, whatever the style. */
void fp_json_keep_on_line(fp_json_writer *w);

void fp_json_put_null(fp_json_writer *w, const char *key);
void fp_json_put_bool(fp_json_writer *w, const char *key, bool value);
void fp_json_put_int(fp_json_writer *w, const char *key, int64_t value);
/* A size or index, which is null if it is negative. */
void fp_json_put_natural(fp_json_writer *w, const char *key, int64_t value);
/* Reads back exactly, in the C locale. Infinity, -Infinity and NaN are written as strings. */
void fp_json_put_real(fp_json_writer *w, const char *key, double value);
/* NULL is null. All but printable ASCII is escaped, so that any terminal can show it. Bytes that
 * are not UTF-8 become U+FFFD. */
void fp_json_put_text(fp_json_writer *w, const char *key, const char *text);

/* These copy what was read, exactly, and borrow it. An absent value is null. */
void fp_json_put_verbatim(fp_json_writer *w, const char *key, fp_json value);
/* The value follows, with NULL for its key. */
void fp_json_put_verbatim_key(fp_json_writer *w, fp_json key);
/* The value that another writer has gathered. */
void fp_json_put_gathered(fp_json_writer *w, const char *key, const fp_json_writer *value);

/* Writes the `size_bytes` that have gathered. */
FP_MUST_USE fp_status fp_json_save(const fp_json_writer *w, fp_sink *sink, int64_t offset,
                                   fp_error *err);

#endif
