/* Gathers stretches of JSON, and writes them through a small buffer. */
#include "io/pt2/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/json_writer.h"
#include "base/size.h"

enum { BUFFER_BYTES = 64 * 1024 };

void fp_text_json(fp_text *text, fp_json json)
{
    if (json.at == json.end)
        return;
    text->size_bytes += json.end - json.at;
    text->last = json.end[-1];
    if (text->stretches.count && text->stretches.items[text->stretches.count - 1].end == json.at)
        text->stretches.items[text->stretches.count - 1].end = json.end;
    else
        FP_PUSH(text->arena, text->stretches, json);
}

void fp_text_add(fp_text *text, const char *literal)
{
    fp_text_json(text, (fp_json){literal, literal + strlen(literal)});
}

void fp_text_format(fp_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *formatted = FP_NEW(text->arena, char, size);
    va_start(arguments, format);
    vsnprintf(formatted, size, format, arguments);
    va_end(arguments);
    fp_text_add(text, formatted);
}

void fp_text_append(fp_text *text, const fp_text *more)
{
    FP_EACH (stretch, more->stretches)
        fp_text_json(text, *stretch);
}

void fp_text_comma(fp_text *text)
{
    if (text->last != '[' && text->last != '{')
        fp_text_add(text, ", ");
}

static bool needs_escape(char c)
{
    return c == '"' || c == '\\' || (unsigned char)c < ' ';
}

const char *fp_json_quote(fp_arena *arena, const char *string)
{
    size_t size = sizeof "\"\"", escape = strlen("\\u0000");
    for (const char *c = string; *c; c++)
        size += needs_escape(*c) ? escape : 1;
    char *quoted = FP_NEW(arena, char, size), *at = quoted;
    *at++ = '"';
    for (const char *c = string; *c; c++) {
        if (needs_escape(*c))
            at += snprintf(at, escape + 1, "\\u%04x", (unsigned)*c);
        else
            *at++ = *c;
    }
    *at = '"';
    return quoted;
}

const char *fp_json_spell_real(fp_arena *arena, double value)
{
    fp_json_writer w = {.arena = arena};
    fp_json_put_real(&w, NULL, value);
    return w.stretches.items[0].at;
}

void fp_text_cut(fp_text *text, fp_json *rest, fp_json part)
{
    fp_text_json(text, (fp_json){rest->at, part.at});
    rest->at = part.end;
}

fp_status fp_text_write(const fp_text *text, fp_sink *sink, int64_t offset, fp_error *err)
{
    char buffer[BUFFER_BYTES];
    size_t used = 0;
    FP_EACH (stretch, text->stretches) {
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
