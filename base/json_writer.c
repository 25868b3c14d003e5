#include "base/json_writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "base/text.h"

enum { CHUNK_BYTES = 8 * 1024, SHORTEST_BORROWED = 64 };

static void gather(fp_json_writer *w, const char *at, size_t size)
{
    fp_json *last = w->stretches.count ? &w->stretches.items[w->stretches.count - 1] : NULL;
    if (last && last->end == at)
        last->end += size;
    else
        FP_PUSH(w->arena, w->stretches, (fp_json){at, at + size});
}

static void add_bytes(fp_json_writer *w, const char *at, size_t size)
{
    w->size_bytes += (int64_t)size;
    if (w->out) {
        fwrite_unlocked(at, 1, size, w->out);
        return;
    }
    if (!w->spare || size > (size_t)(w->spare_end - w->spare)) {
        w->spare = FP_NEW(w->arena, char, size + CHUNK_BYTES);
        w->spare_end = w->spare + size + CHUNK_BYTES;
    }
    gather(w, memcpy(w->spare, at, size), size);
    w->spare += size;
}

static void add(fp_json_writer *w, const char *text)
{
    add_bytes(w, text, strlen(text));
}

static void add_borrowed(fp_json_writer *w, fp_json json)
{
    size_t size = (size_t)(json.end - json.at);
    if (w->out || size < SHORTEST_BORROWED) {
        add_bytes(w, json.at, size);
        return;
    }
    gather(w, json.at, size);
    w->size_bytes += (int64_t)size;
}

/* The length of the character at `text` if it needs no escape, or 0. */
static size_t plain_length(const fp_json_writer *w, const char *text)
{
    if (w->style == FP_JSON_IN_HTML && (*text == '<' || *text & 0x80))
        return *text == '<' ? 0 : fp_utf8_length(text);
    return *text >= ' ' && *text <= '~' && *text != '"' && *text != '\\';
}

static void add_escape(fp_json_writer *w, unsigned code)
{
    char escape[32];
    if (code == '"' || code == '\\' || code == '\n')
        snprintf(escape, sizeof escape, "\\%c", code == '\n' ? 'n' : (int)code);
    else if (code <= 0xFFFF)
        snprintf(escape, sizeof escape, "\\u%04x", code);
    else
        snprintf(escape, sizeof escape, "\\u%04x\\u%04x", 0xD7C0 + (code >> 10),
                 0xDC00 + (code & 0x3FF));
    add(w, escape);
}

static void add_string(fp_json_writer *w, const char *text)
{
    add(w, "\"");
    while (*text) {
        size_t length = 0;
        for (size_t more; (more = plain_length(w, text + length));)
            length += more;
        if (length) {
            add_bytes(w, text, length);
        } else {
            length = fp_utf8_length(text);
            add_escape(w, length ? fp_utf8_decode(text) : 0xFFFD);
        }
        text += length ? length : 1;
    }
    add(w, "\"");
}

static bool breaks_lines(const fp_json_writer *w)
{
    return w->style == FP_JSON_INDENTED && !w->one_line_depth;
}

static void new_line(fp_json_writer *w)
{
    add(w, "\n");
    for (int i = 0; i < w->depth; i++)
        add(w, "  ");
}

/* Writes what comes before a value. */
static void begin_item(fp_json_writer *w, const char *key)
{
    bool is_tight = w->style == FP_JSON_IN_HTML;
    if (w->follows_item && !w->follows_key)
        add(w, is_tight || breaks_lines(w) ? "," : ", ");
    if (breaks_lines(w) && w->depth > 0 && !w->follows_key)
        new_line(w);
    if (key)
        add_string(w, key);
    if (key || w->follows_key)
        add(w, is_tight ? ":" : ": ");
    w->follows_item = true;
    w->follows_key = false;
}

static void put_word(fp_json_writer *w, const char *key, const char *word)
{
    begin_item(w, key);
    add(w, word);
}

static void begin(fp_json_writer *w, const char *key, const char *bracket)
{
    put_word(w, key, bracket);
    w->depth++;
    w->follows_item = false;
}

static void end(fp_json_writer *w, const char *bracket)
{
    w->depth--;
    if (breaks_lines(w) && w->follows_item)
        new_line(w);
    add(w, bracket);
    if (w->depth < w->one_line_depth)
        w->one_line_depth = 0;
    if (w->depth == 0 && w->style == FP_JSON_INDENTED)
        add(w, "\n");
    w->follows_item = true;
}

void fp_json_begin_object(fp_json_writer *w, const char *key)
{
    begin(w, key, "{");
}

void fp_json_end_object(fp_json_writer *w)
{
    end(w, "}");
}

void fp_json_begin_array(fp_json_writer *w, const char *key)
{
    begin(w, key, "[");
}

void fp_json_end_array(fp_json_writer *w)
{
    end(w, "]");
}

void fp_json_keep_on_line(fp_json_writer *w)
{
    if (!w->one_line_depth)
        w->one_line_depth = w->depth;
}

void fp_json_put_null(fp_json_writer *w, const char *key)
{
    put_word(w, key, "null");
}

void fp_json_put_bool(fp_json_writer *w, const char *key, bool value)
{
    put_word(w, key, value ? "true" : "false");
}

/* Plans are mostly integers, and printf would double the time that they take. */
void fp_json_put_int(fp_json_writer *w, const char *key, int64_t value)
{
    char digits[24] = {0}, *first = digits + sizeof digits - 1;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--first = '-';
    put_word(w, key, first);
}

void fp_json_put_natural(fp_json_writer *w, const char *key, int64_t value)
{
    if (value < 0)
        fp_json_put_null(w, key);
    else
        fp_json_put_int(w, key, value);
}

void fp_json_put_real(fp_json_writer *w, const char *key, double value)
{
    if (!isfinite(value)) {
        fp_json_put_text(w, key, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
        return;
    }
    char spelling[32];
    int digits = 15;
    do
        snprintf(spelling, sizeof spelling, "%.*g", digits++, value);
    while (digits <= 17 && strtod(spelling, NULL) != value);
    put_word(w, key, spelling);
    if (!strpbrk(spelling, ".e"))
        add(w, ".0");
}

void fp_json_put_text(fp_json_writer *w, const char *key, const char *text)
{
    begin_item(w, key);
    if (text)
        add_string(w, text);
    else
        add(w, "null");
}

void fp_json_put_verbatim(fp_json_writer *w, const char *key, fp_json value)
{
    begin_item(w, key);
    if (value.at)
        add_borrowed(w, value);
    else
        add(w, "null");
}

void fp_json_put_verbatim_key(fp_json_writer *w, fp_json key)
{
    fp_json_put_verbatim(w, NULL, key);
    w->follows_key = true;
}

void fp_json_put_gathered(fp_json_writer *w, const char *key, const fp_json_writer *value)
{
    begin_item(w, key);
    FP_EACH (stretch, value->stretches)
        add_borrowed(w, *stretch);
}

fp_status fp_json_save(const fp_json_writer *w, fp_sink *sink, int64_t offset, fp_error *err)
{
    enum { BUFFER_BYTES = 32 * 1024 };
    char buffer[BUFFER_BYTES];
    size_t used = 0;
    FP_EACH (stretch, w->stretches) {
        for (const char *at = stretch->at; at < stretch->end;) {
            size_t size = (size_t)fp_min(stretch->end - at, BUFFER_BYTES - (int64_t)used);
            memcpy(buffer + used, at, size);
            at += size;
            used += size;
            if (used == BUFFER_BYTES) {
                FP_TRY(sink->write(sink, offset, buffer, used, err));
                offset += BUFFER_BYTES;
                used = 0;
            }
        }
    }
    return sink->write(sink, offset, buffer, used, err);
}
