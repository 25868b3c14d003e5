/* Splits CSV into rows and cells. */
#include "io/csv/csv.h"

#include <string.h>

#include "base/size.h"
#include "io/file/text_file.h"

#define MOST_BYTES FP_GIB

fp_status fp_csv_open(fp_arena *arena, const char *path, fp_csv *csv, fp_error *err)
{
    const char *text;
    FP_TRY(fp_text_file_read(arena, path, "a CSV file", MOST_BYTES, &text, err));
    *csv = (fp_csv){arena, text, .next_line = 1, .delimiter = ','};
    return FP_OK;
}

/* The length of the blank at `text`, a no-break space included; 0 if there is none. */
static size_t blank_at(const fp_csv *csv, const char *text)
{
    if (*text == ' ' || (*text == '\t' && csv->delimiter != '\t'))
        return 1;
    return strncmp(text, "\xc2\xa0", 2) == 0 ? 2 : 0;
}

/* NULL if the quote is never closed, and so is only a character. */
static const char *closing_quote(const char *opening)
{
    const char *at = strchr(opening + 1, '"');
    while (at && at[1] == '"')
        at = strchr(at + 2, '"');
    return at;
}

static const char *unquote(fp_csv *csv, const char *opening, const char *closing)
{
    char *cell = FP_NEW(csv->arena, char, closing - opening), *end = cell;
    for (const char *at = opening + 1; at < closing; at += *at == '"' ? 2 : 1) {
        csv->next_line += *at == '\n';
        *end++ = *at;
    }
    return cell;
}

static const char *read_cell(fp_csv *csv)
{
    while (blank_at(csv, csv->at))
        csv->at += blank_at(csv, csv->at);
    const char *start = csv->at, *end = start;
    const char *closing = *start == '"' ? closing_quote(start) : NULL;
    csv->at = closing ? closing + 1 : start;
    while (*csv->at && *csv->at != csv->delimiter && *csv->at != '\r' && *csv->at != '\n') {
        size_t blank = blank_at(csv, csv->at);
        csv->at += blank ? blank : 1;
        end = blank ? end : csv->at;
    }
    if (closing && end == start)
        return unquote(csv, start, closing);
    return fp_strndup(csv->arena, start, (size_t)(end - start));
}

bool fp_csv_next(fp_csv *csv)
{
    bool is_blank = true;
    while (is_blank && *csv->at) {
        csv->line = csv->next_line++;
        csv->cells.count = 0;
        do {
            const char *cell = read_cell(csv);
            FP_PUSH(csv->arena, csv->cells, cell);
            is_blank &= !*cell;
        } while (*csv->at == csv->delimiter && csv->at++);
        csv->at += *csv->at == '\r';
        csv->at += *csv->at == '\n';
    }
    return !is_blank;
}

void fp_csv_write_cell(FILE *out, const char *text)
{
    size_t length = strlen(text);
    if (!strpbrk(text, ",\"\r\n") && (!length || (text[0] != ' ' && text[length - 1] != ' '))) {
        fputs(text, out);
        return;
    }
    fputc('"', out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputc('"', out);
}
