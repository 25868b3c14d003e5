/* Streams a plan as JSON. Building jansson's tree first would take ten times the memory of the
 * plan, inside the fold's budget. Each object of a list gets one line, which suits grep and diff.
 */
#include <string.h>

#include "base/text.h"
#include "io/plan/fields.h"
#include "io/plan/json.h"

/* A place in the output. */
typedef struct {
    FILE *out;
    int depth;
    bool is_inline; /* inside a list's item, so on one line */
    size_t position;
} cursor;

static void write_typed(cursor c, const fp_schema_type *type, const void *at);

static void put(FILE *out, const char *text)
{
    for (; *text; text++)
        putc_unlocked(*text, out);
}

static void put_integer(FILE *out, int64_t number)
{
    char digits[24] = {0}, *first = digits + sizeof digits - 1;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--first = '-';
    put(out, first);
}

static void put_natural(FILE *out, int64_t number)
{
    if (number < 0)
        put(out, "null");
    else
        put_integer(out, number);
}

/* To six places, whatever the locale. */
static void put_real(FILE *out, double number)
{
    int64_t millionths = number > 0 && number < 1e12 ? (int64_t)(number * 1e6 + 0.5) : 0;
    put_integer(out, millionths / 1000000);
    fprintf(out, ".%06d", (int)(millionths % 1000000));
}

static unsigned code_point(const char *text, size_t length)
{
    unsigned code = (unsigned char)text[0] & (length == 1 ? 0x7f : 0xff >> (length + 1));
    for (size_t i = 1; i < length; i++)
        code = code << 6 | (text[i] & 0x3f);
    return code;
}

/* Escapes all but printable ASCII, so that the output is safe on any terminal. */
static void put_string(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    while (*text) {
        if (*text >= ' ' && *text <= '~') {
            if (*text == '"' || *text == '\\')
                putc_unlocked('\\', out);
            putc_unlocked(*text++, out);
            continue;
        }
        size_t length = fp_utf8_length(text);
        unsigned code = length ? code_point(text, length) : 0xfffd;
        if (code > 0xffff)
            fprintf(out, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
        else
            fprintf(out, "\\u%04x", code);
        text += length ? length : 1;
    }
    putc_unlocked('"', out);
}

static void put_text(FILE *out, const char *text, bool is_nullable)
{
    if (!text && is_nullable)
        put(out, "null");
    else
        put_string(out, text ? text : "");
}

static void new_line(cursor c)
{
    if (c.is_inline)
        return;
    putc_unlocked('\n', c.out);
    for (int i = 0; i < c.depth; i++)
        put(c.out, "  ");
}

static void separate(cursor c, bool *is_first)
{
    if (!*is_first)
        put(c.out, c.is_inline ? ", " : ",");
    *is_first = false;
    new_line(c);
}

static void write_fields(cursor c, const fp_schema_field *field, const char *at, bool *is_first)
{
    for (; field->type; field++) {
        if (!field->key) {
            write_fields(c, field->type->fields, at + field->offset, is_first);
            continue;
        }
        separate(c, is_first);
        put_string(c.out, field->key);
        put(c.out, ": ");
        write_typed(c, field->type, at + field->offset);
    }
}

static void write_object(cursor c, const fp_schema_type *type, const void *at)
{
    cursor inner = c;
    inner.depth++;
    bool is_first = true;
    put(c.out, "{");
    write_fields(inner, type->fields, at, &is_first);
    new_line(c);
    put(c.out, "}");
}

static void write_list(cursor c, const fp_schema_type *item, const void *at)
{
    fp_schema_list list;
    memcpy(&list, at, sizeof list);
    c.is_inline |=
        list.count == 0 || (item->kind != FP_SCHEMA_OBJECT && item->kind != FP_SCHEMA_TEXT);
    cursor inner = c;
    inner.depth++;
    bool is_first = true;
    put(c.out, "[");
    for (size_t i = 0; i < list.count; i++) {
        separate(inner, &is_first);
        write_typed((cursor){c.out, .is_inline = true, .position = i}, item,
                    list.items + i * item->size);
    }
    new_line(c);
    put(c.out, "]");
}

static void write_shape(FILE *out, const fp_plan_value *value)
{
    if (value->rank == FP_NO_RANK) {
        put(out, "null");
        return;
    }
    put(out, "[");
    for (int axis = 0; axis < value->rank; axis++) {
        put(out, axis ? ", " : "");
        put_natural(out, value->dims[axis]);
    }
    put(out, "]");
}

static void write_assumed(FILE *out, const fp_plan *plan)
{
    bool is_first = true;
    put(out, "{");
    FP_EACH (dim, plan->dims) {
        if (!dim->is_assumed)
            continue;
        separate((cursor){out, .is_inline = true}, &is_first);
        put_string(out, dim->name);
        put(out, ": ");
        put_integer(out, dim->value);
    }
    put(out, "}");
}

static void write_typed(cursor c, const fp_schema_type *type, const void *at)
{
    static const char *const verdicts[] = {
        [FP_UNDECIDED] = "null", [FP_FITS] = "true", [FP_DOES_NOT_FIT] = "false"};

    switch (type->kind) {
    case FP_SCHEMA_INTEGER:
        put_natural(c.out, *(const int64_t *)at);
        break;
    case FP_SCHEMA_SIGNED:
        put_integer(c.out, *(const int64_t *)at);
        break;
    case FP_SCHEMA_REAL:
        put_real(c.out, *(const double *)at);
        break;
    case FP_SCHEMA_BOOL:
        put(c.out, *(const bool *)at ? "true" : "false");
        break;
    case FP_SCHEMA_VERDICT:
        put(c.out, verdicts[*(const fp_verdict *)at]);
        break;
    case FP_SCHEMA_TEXT:
        put_text(c.out, *(const char *const *)at, type->is_nullable);
        break;
    case FP_SCHEMA_INDEX:
        put_natural(c.out, *(const int *)at);
        break;
    case FP_SCHEMA_ENUM:
        put_string(c.out, type->names[*(const int *)at]);
        break;
    case FP_SCHEMA_DTYPE: {
        fp_dtype dtype = *(const fp_dtype *)at;
        put_text(c.out, dtype == FP_NO_DTYPE ? NULL : fp_dtype_name(dtype), true);
        break;
    }
    case FP_SCHEMA_OBJECT:
        write_object(c, type, at);
        break;
    case FP_SCHEMA_POINTER:
        if (*(const void *const *)at)
            write_typed(c, type->item, *(const void *const *)at);
        else
            put(c.out, "null");
        break;
    case FP_SCHEMA_LIST:
        write_list(c, type->item, at);
        break;
    case FP_SCHEMA_VERSION:
        put_integer(c.out, FP_PLAN_FORMAT_VERSION);
        break;
    case FP_SCHEMA_ID:
        put_integer(c.out, (int64_t)c.position);
        break;
    case FP_SCHEMA_SHAPE:
        write_shape(c.out, at);
        break;
    case FP_SCHEMA_ASSUMED:
        write_assumed(c.out, at);
        break;
    }
}

fp_status fp_plan_write_json(FILE *out, const fp_plan *plan, fp_error *err)
{
    flockfile(out);
    write_typed((cursor){out}, &fp_schema_plan, plan);
    put(out, "\n");
    funlockfile(out);
    return ferror(out) ? fp_fail_errno(err, "cannot write the plan") : FP_OK;
}
