/* JSON to write, as a list of stretches: most lie in the text that was read, and cost nothing. */
#ifndef FP_IO_PT2_TEXT_H
#define FP_IO_PT2_TEXT_H

#include "base/bytes.h"
#include "base/json.h"

typedef struct {
    fp_arena *arena;
    FP_LIST(fp_json) stretches;
    int64_t size_bytes;
    char last; /* character so far */
} fp_text;

/* These two borrow what they are given. */
void fp_text_json(fp_text *text, fp_json json);
void fp_text_add(fp_text *text, const char *literal);
void fp_text_format(fp_text *text, const char *format, ...) FP_PRINTF(2, 3);
void fp_text_append(fp_text *text, const fp_text *more);
/* A comma, unless an array or object has just begun. */
void fp_text_comma(fp_text *text);
/* As a JSON string. */
const char *fp_json_quote(fp_arena *arena, const char *string);
/* As a JSON real that reads back exactly, whatever the locale. It must be finite. */
const char *fp_json_spell_real(fp_arena *arena, double value);

/* For copying JSON with some parts replaced: adds what `rest` has before `part`, and leaves it with
 * what follows. Add the replacement next, and at last what remains of `rest`. */
void fp_text_cut(fp_text *text, fp_json *rest, fp_json part);

FP_MUST_USE fp_status fp_text_write(const fp_text *text, fp_sink *sink, int64_t offset,
                                    fp_error *err);

#endif
