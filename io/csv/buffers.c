/* Reads and writes tables of buffers. */
#include "io/csv/buffers.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "io/csv/csv.h"

/* Sizes and times stay far enough below INT64_MAX to be added up. */
#define MOST_NUMBER (INT64_C(1) << 60)

enum { MOST_TITLE_ROWS = 50, MOST_COLUMNS = 256 };

typedef enum { ID, LOWER, UPPER, SIZE, ALIGNMENT, OFFSET, KNOWN_COLUMNS } column;

static const char *const column_names[] = {"id", "lower", "upper", "size", "alignment", "offset"};

typedef struct {
    fp_csv csv;
    fp_buffer_table *table;
    int place[KNOWN_COLUMNS]; /* in a row, from 1; 0 if it is not there */
    fp_ids others;
    size_t width;
    int64_t total_size;
    fp_error *err;
} reader;

fp_status fp_write_buffers_csv(FILE *out, const fp_plan *plan, fp_error *err)
{
    fputs("id,lower,upper,size\n", out);
    FP_EACH (buffer, plan->run.buffers)
        if (buffer->size_bytes != FP_NO_SIZE)
            fprintf(out, "%td,%d,%" PRId64 ",%" PRId64 "\n", buffer - plan->run.buffers.items,
                    buffer->first, (int64_t)buffer->last + 1, buffer->size_bytes);
    return ferror(out) ? fp_fail_errno(err, "cannot write the buffers") : FP_OK;
}

static column column_named(const char *name)
{
    column c = 0;
    while (c < KNOWN_COLUMNS && strcasecmp(name, column_names[c]) != 0)
        c++;
    return c;
}

/* How many of id, lower, upper and size the row names. */
static int count_names(const fp_csv *csv)
{
    unsigned named = 0;
    FP_EACH (cell, csv->cells)
        named |= 1U << column_named(*cell);
    return __builtin_popcount(named & ((1U << ALIGNMENT) - 1));
}

/* The header is the early row that names most columns, under whichever delimiter does best. */
static bool find_header(fp_csv *csv)
{
    const fp_csv start = *csv;
    int most = 1;
    for (const char *delimiter = ",;\t|"; *delimiter && most < ALIGNMENT; delimiter++) {
        fp_csv trial = start;
        trial.delimiter = *delimiter;
        for (int row = 0; row < MOST_TITLE_ROWS && fp_csv_next(&trial); row++) {
            if (count_names(&trial) > most) {
                most = count_names(&trial);
                *csv = trial;
                trial.cells = start.cells;
            }
        }
    }
    return most > 1;
}

static fp_status read_header(reader *r)
{
    fp_csv *csv = &r->csv;
    if (!find_header(csv))
        return fp_fail(r->err, FP_INVALID, "there is no header such as id,lower,upper,size");
    r->width = csv->cells.count;
    if (r->width > MOST_COLUMNS)
        return fp_fail(r->err, FP_INVALID, "the header has over %d columns", MOST_COLUMNS);
    for (int i = 0; i < (int)r->width; i++) {
        const char *name = csv->cells.items[i];
        column c = column_named(name);
        if (c != KNOWN_COLUMNS && r->place[c])
            return fp_fail(r->err, FP_INVALID, "the header names '%s' twice", column_names[c]);
        if (c != KNOWN_COLUMNS)
            r->place[c] = i + 1;
        if (c == ALIGNMENT || (c == KNOWN_COLUMNS && *name)) {
            FP_PUSH(csv->arena, r->others, i);
            FP_PUSH(csv->arena, r->table->other_names, name);
        }
    }
    for (column c = ID; c <= SIZE; c++)
        if (!r->place[c])
            return fp_fail(r->err, FP_INVALID, "the header has no column '%s'", column_names[c]);
    return FP_OK;
}

static const char *cell_at(const reader *r, int index)
{
    return index >= 0 && (size_t)index < r->csv.cells.count ? r->csv.cells.items[index] : "";
}

/* "1024.0" is 1024, but "1.000" and "1,024" could each mean two things. */
static fp_status read_number(reader *r, column c, int64_t *number)
{
    const char *text = cell_at(r, r->place[c] - 1), *digits = text + (*text == '-' || *text == '+');
    const char *at = digits;
    for (*number = 0; isdigit((unsigned char)*at); at++)
        *number = fp_add_sat(fp_mul_sat(*number, 10), *at - '0');
    size_t zeros = *at == '.' || *at == ',' ? strspn(at + 1, "0") : 0;
    if (at == digits || (*at && (!zeros || zeros == 3 || at[1 + zeros])))
        return fp_fail(r->err, FP_INVALID, "%s is '%.60s'; write a whole number in plain digits",
                       column_names[c], text);
    if (*number > MOST_NUMBER)
        return fp_fail(r->err, FP_INVALID, "%s %.60s is too large", column_names[c], text);
    *number *= *text == '-' ? -1 : 1;
    if (*number < 0 && c != LOWER && c != UPPER)
        return fp_fail(r->err, FP_INVALID, "%s %s is negative", column_names[c], text);
    return FP_OK;
}

static fp_status read_alignment(reader *r)
{
    int64_t alignment = 1, divisor = r->table->alignment;
    if (*cell_at(r, r->place[ALIGNMENT] - 1))
        FP_TRY(read_number(r, ALIGNMENT, &alignment));
    for (int64_t other = alignment = fp_max(alignment, 1); other;) {
        int64_t rest = divisor % other;
        divisor = other;
        other = rest;
    }
    r->table->alignment = fp_mul_sat(r->table->alignment / divisor, alignment);
    if (r->table->alignment > FP_GIB)
        return fp_fail(r->err, FP_INVALID, "the alignments have no common multiple up to 1 GiB");
    return FP_OK;
}

static fp_status read_row(reader *r)
{
    fp_arena *arena = r->csv.arena;
    fp_block block = {0};
    for (size_t i = r->width; i < r->csv.cells.count; i++)
        if (*r->csv.cells.items[i])
            return fp_fail(r->err, FP_INVALID, "it has more cells than the header");
    FP_TRY(read_number(r, LOWER, &block.lower));
    FP_TRY(read_number(r, UPPER, &block.upper));
    FP_TRY(read_number(r, SIZE, &block.size));
    FP_TRY(read_alignment(r));
    if (block.upper < block.lower)
        return fp_fail(r->err, FP_INVALID, "upper %" PRId64 " is before lower %" PRId64,
                       block.upper, block.lower);
    if ((r->total_size += block.size) > MOST_NUMBER)
        return fp_fail(r->err, FP_INVALID, "the sizes add up to more than can be counted");
    r->table->had_offsets |= *cell_at(r, r->place[OFFSET] - 1) != '\0';
    FP_PUSH(arena, r->table->blocks, block);
    FP_PUSH(arena, r->table->ids, cell_at(r, r->place[ID] - 1));
    FP_EACH (other, r->others)
        FP_PUSH(arena, r->table->other_cells, cell_at(r, *other));
    return FP_OK;
}

/* A spreadsheet's last row may add up the others. If it has times, it could be a buffer that is
 * only called "sum", so it takes a name and two other rows to tell. */
static bool is_total(reader *r)
{
    const char *id = cell_at(r, r->place[ID] - 1);
    bool is_named = strcasecmp(id, "total") == 0 || strcasecmp(id, "sum") == 0;
    bool has_times = *cell_at(r, r->place[LOWER] - 1) || *cell_at(r, r->place[UPPER] - 1);
    if (has_times ? !is_named || r->table->blocks.count < 2 : !is_named && *id)
        return false;
    int64_t size;
    fp_csv rest = r->csv;
    rest.cells = (fp_texts){0};
    return read_number(r, SIZE, &size) == FP_OK && size == r->total_size && !fp_csv_next(&rest);
}

fp_status fp_read_buffer_table(fp_arena *arena, const char *path, fp_buffer_table *table,
                               fp_error *err)
{
    reader r = {.table = table, .err = err};
    *table = (fp_buffer_table){.alignment = 1};
    FP_TRY(fp_csv_open(arena, path, &r.csv, err));
    if (read_header(&r) != FP_OK)
        return fp_wrap(err, "%s", path);
    while (fp_csv_next(&r.csv)) {
        if (is_total(&r))
            table->total_line = r.csv.line;
        else if (count_names(&r.csv) < ALIGNMENT && read_row(&r) != FP_OK)
            return fp_wrap(err, "%s: line %d", path, r.csv.line);
    }
    return FP_OK;
}

static void write_cells(FILE *out, const fp_texts *cells, size_t from, size_t count)
{
    for (size_t i = from; i < from + count; i++) {
        fputc(',', out);
        fp_csv_write_cell(out, cells->items[i]);
    }
}

fp_status fp_write_buffer_table(FILE *out, const void *table, fp_error *err)
{
    const fp_buffer_table *t = table;
    size_t others = t->other_names.count;
    fputs("id,lower,upper,size", out);
    write_cells(out, &t->other_names, 0, others);
    fputs(",offset\n", out);
    for (size_t i = 0; i < t->blocks.count; i++) {
        const fp_block *b = &t->blocks.items[i];
        fp_csv_write_cell(out, t->ids.items[i]);
        fprintf(out, ",%" PRId64 ",%" PRId64 ",%" PRId64, b->lower, b->upper, b->size);
        write_cells(out, &t->other_cells, i * others, others);
        fprintf(out, ",%" PRId64 "\n", b->offset);
    }
    return ferror(out) ? fp_fail_errno(err, "cannot write the buffers") : FP_OK;
}
