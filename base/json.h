/* Reads JSON where it lies. A value is a stretch of checked text, so reading takes no memory (a
 * tree takes about eight times the text), and what we do not understand can be written out again
 * exactly. */
#ifndef FP_BASE_JSON_H
#define FP_BASE_JSON_H

#include <stdbool.h>

#include "base/arena.h"

/* The text from `at` up to `end`. A value that is absent has NULL for both; every function takes
 * one, and treats a value of the wrong kind like it. */
typedef struct {
    const char *at, *end;
} fp_json;

/* Checks the structure of `size` bytes of text, which a NUL follows; numbers and escapes are
 * checked as they are read. Nesting is limited, so walks may recurse. */
FP_MUST_USE fp_status fp_json_parse(const char *text, size_t size, fp_json *json, fp_error *err);

/* Fails with the line and column of `at`, and what stands there. */
FP_MUST_USE fp_status fp_json_fail_at(const char *text, const char *at, const char *problem,
                                      fp_error *err);

/* The value that begins at `start`, in text that has been checked. Absent for NULL. */
fp_json fp_json_at(const char *start);

/* A place among an array's items or an object's members. */
typedef struct {
    fp_json key, value; /* `value` is absent past the end */
    int index;
    bool has_keys;
} fp_json_item;

fp_json_item fp_json_first(fp_json container);
fp_json_item fp_json_next(fp_json_item item);

#define FP_EACH_JSON(item, container) \
    for (fp_json_item item = fp_json_first(container); item.value.at; item = fp_json_next(item))

int fp_json_count(fp_json container);
/* Each lookup passes over the members before it. */
fp_json fp_json_get(fp_json object, const char *key);

/* Several members in one pass. */
typedef struct {
    const char *key;
    fp_json *value;
} fp_json_field;

void fp_json_fields(fp_json object, const fp_json_field *fields, size_t count);

#define FP_JSON_FIELDS(object, ...)                        \
    fp_json_fields(object, (fp_json_field[]){__VA_ARGS__}, \
                   FP_COUNT(((fp_json_field[]){__VA_ARGS__})))

/* Is it this string? */
bool fp_json_is(fp_json json, const char *text);
/* Is it one of these, which a NULL ends? */
bool fp_json_is_among(fp_json json, const char *const *texts);
bool fp_json_is_string(fp_json json);
bool fp_json_is_array(fp_json json);
bool fp_json_is_object(fp_json json);
bool fp_json_is_null(fp_json json);
bool fp_json_is_bool(fp_json json);
bool fp_json_is_true(fp_json json);
/* Are they written alike? */
bool fp_json_same(fp_json a, fp_json b);
/* These leave `value` alone and give false for anything else. A bool reads as an integer; an
 * integer, "Infinity", "-Infinity" and "NaN" as a real. */
bool fp_json_int(fp_json json, int64_t *value);
bool fp_json_real(fp_json json, double *value);
/* Likewise, but no bool; and 4096.0 or 4.096e3 will do, as tools that know only doubles write. */
bool fp_json_whole(fp_json json, int64_t *value);
/* NaN for anything but a finite number. It needs the C locale, which every call has. */
double fp_json_number(fp_json json);
/* NULL if it is not a string, or holds a NUL or half a character. */
const char *fp_json_text(fp_arena *arena, fp_json json);

#endif
