/* Reads a zip's directory. Sizes come from there alone: PyTorch leaves the local ones at 0. */
#include <string.h>
#include <zlib.h>

#include "base/size.h"
#include "io/zip/records.h"
#include "io/zip/zip.h"

#define LARGEST_LOAD (2 * FP_GIB)
#define SCAN_BYTES (64 * FP_KIB)
/* An entry may take so many times its size in memory, and so much more. */
#define MOST_INFLATION 256
#define FREE_INFLATION_BYTES (16 * FP_MIB)

/* A number too large for int64_t comes out negative, which every range check refuses. */
static int64_t number(const uint8_t *at, int size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | at[size];
    return (int64_t)value;
}

static fp_status damaged(fp_error *err, const char *what)
{
    return fp_fail(err, FP_INVALID, "the zip archive is cut short or damaged: %s", what);
}

static bool is_inside(const fp_file *file, int64_t offset, int64_t size)
{
    return offset >= 0 && size >= 0 && size <= file->size_bytes - offset;
}

static fp_status read_at(const fp_file *file, int64_t offset, void *buffer, int64_t size,
                         fp_error *err)
{
    if (!is_inside(file, offset, size))
        return damaged(err, "a record lies outside the file");
    return file->source.read(&file->source, offset, buffer, (size_t)size, err);
}

static fp_status find_directory(fp_arena *scratch, const fp_file *file, int64_t *offset,
                                int64_t *size, fp_error *err)
{
    int64_t length = fp_min(file->size_bytes, LOCATOR_BYTES + END_BYTES + UINT16_MAX);
    uint8_t *tail = FP_NEW(scratch, uint8_t, length);
    FP_TRY(read_at(file, file->size_bytes - length, tail, length, err));
    int64_t end = length - END_BYTES;
    while (end >= 0 && number(tail + end, 4) != END_MAGIC)
        end--;
    if (end < 0)
        return damaged(err, "it has no directory");
    *size = number(tail + end + 12, 4);
    *offset = number(tail + end + 16, 4);

    if (end >= LOCATOR_BYTES && number(tail + end - LOCATOR_BYTES, 4) == LOCATOR_MAGIC) {
        uint8_t end64[END64_BYTES];
        FP_TRY(read_at(file, number(tail + end - LOCATOR_BYTES + 8, 8), end64, END64_BYTES, err));
        if (number(end64, 4) != END64_MAGIC)
            return damaged(err, "its zip64 record is missing");
        *size = number(end64 + 40, 8);
        *offset = number(end64 + 48, 8);
    }
    return is_inside(file, *offset, *size) ? FP_OK
                                           : damaged(err, "its directory lies outside the file");
}

/* The zip64 field holds just those numbers that did not fit, in a fixed order. */
static void read_zip64(fp_zip_entry *entry, const uint8_t *extra, int64_t length)
{
    while (length >= 4) {
        int64_t size = fp_min(number(extra + 2, 2), length - 4), used = 0;
        int64_t *wide[] = {&entry->size_bytes, &entry->stored_bytes, &entry->header};
        for (size_t i = 0; number(extra, 2) == ZIP64_FIELD && i < FP_COUNT(wide); i++)
            if (*wide[i] == SEE_ZIP64 && used + 8 <= size) {
                *wide[i] = number(extra + 4 + used, 8);
                used += 8;
            }
        extra += 4 + size;
        length -= 4 + size;
    }
}

static fp_status find_data(const fp_file *file, fp_zip_entry *entry, fp_error *err)
{
    uint8_t local[LOCAL_BYTES];
    FP_TRY(read_at(file, entry->header, local, LOCAL_BYTES, err));
    if (number(local, 4) != LOCAL_MAGIC)
        return damaged(err, "an entry's header is missing");
    entry->data = entry->header + LOCAL_BYTES + number(local + 26, 2) + number(local + 28, 2);
    if (!is_inside(file, entry->data, entry->stored_bytes))
        return damaged(err, "an entry lies outside the file");
    if (entry->method == FP_ZIP_STORED ? entry->size_bytes != entry->stored_bytes
                                       : entry->size_bytes < 0)
        return damaged(err, "an entry's sizes disagree");
    return FP_OK;
}

/* Reads the directory's record at `*cursor` and steps over it. */
static fp_status read_entry(fp_arena *arena, fp_zip *zip, const uint8_t **cursor,
                            const uint8_t *end, fp_error *err)
{
    const uint8_t *at = *cursor;
    if (end - at < CENTRAL_BYTES || number(at, 4) != CENTRAL_MAGIC)
        return damaged(err, "its directory is unreadable");
    int64_t name = number(at + 28, 2), extra = number(at + 30, 2), comment = number(at + 32, 2);
    if (end - at < CENTRAL_BYTES + name + extra + comment)
        return damaged(err, "its directory is unreadable");
    *cursor = at + CENTRAL_BYTES + name + extra + comment;
    if (name == 0 || at[CENTRAL_BYTES + name - 1] == '/')
        return FP_OK;

    fp_zip_entry entry = {
        .name = fp_strndup(arena, (const char *)at + CENTRAL_BYTES, (size_t)name),
        .method = (int)number(at + 10, 2),
        .crc = (uint32_t)number(at + 16, 4),
        .stored_bytes = number(at + 20, 4),
        .size_bytes = number(at + 24, 4),
        .header = number(at + 42, 4),
    };
    if (number(at + 8, 2) & 1)
        return fp_fail(err, FP_UNSUPPORTED, "zip entry '%.200s' is encrypted", entry.name);
    read_zip64(&entry, at + CENTRAL_BYTES + name, extra);
    FP_TRY(find_data(zip->file, &entry, err));
    FP_PUSH(arena, zip->entries, entry);
    return FP_OK;
}

static fp_status index_entries(fp_zip *zip, fp_error *err)
{
    int64_t total_bytes = 0;
    FP_EACH (entry, zip->entries) {
        void **slot = fp_map_slot_text(zip->by_name, entry->name);
        if (*slot)
            return fp_fail(err, FP_INVALID, "zip entry '%.200s' occurs twice", entry->name);
        *slot = entry;
        total_bytes = fp_add_sat(total_bytes, entry->stored_bytes);
    }
    return total_bytes <= zip->file->size_bytes ? FP_OK : damaged(err, "its entries overlap");
}

fp_status fp_zip_open(fp_arena *arena, const fp_file *file, fp_zip *zip, fp_error *err)
{
    *zip = (fp_zip){.file = file, .by_name = fp_map_new(arena)};
    fp_arena *scratch = fp_arena_child(arena);
    int64_t offset, size;
    FP_TRY(find_directory(scratch, file, &offset, &size, err));
    uint8_t *directory = FP_NEW(scratch, uint8_t, size);
    FP_TRY(read_at(file, offset, directory, size, err));
    for (const uint8_t *cursor = directory; cursor < directory + size;)
        FP_TRY(read_entry(arena, zip, &cursor, directory + size, err));
    fp_arena_free(scratch);
    return index_entries(zip, err);
}

const fp_zip_entry *fp_zip_find(const fp_zip *zip, const char *name)
{
    return fp_map_get_text(zip->by_name, name);
}

static voidpf allocate(voidpf arena, uInt count, uInt size)
{
    return fp_alloc(arena, count, size);
}

static void leave_to_arena(voidpf arena, voidpf memory)
{
    (void)arena, (void)memory;
}

/* An entry being read from front to back. */
typedef struct {
    const fp_zip *zip;
    const fp_zip_entry *entry;
    z_stream stream;
    Bytef *deflated;
    int64_t taken_bytes; /* of those */
} scan;

static fp_status inflate_next(scan *s, char *bytes, int64_t size, fp_error *err)
{
    s->stream.next_out = (Bytef *)bytes;
    s->stream.avail_out = (uInt)size;
    while (s->stream.avail_out > 0) {
        if (s->stream.avail_in == 0) {
            int64_t more = fp_min(s->entry->stored_bytes - s->taken_bytes, SCAN_BYTES);
            FP_TRY(read_at(s->zip->file, s->entry->data + s->taken_bytes, s->deflated, more, err));
            s->taken_bytes += more;
            s->stream.next_in = s->deflated;
            s->stream.avail_in = (uInt)more;
        }
        if (inflate(&s->stream, Z_NO_FLUSH) != Z_OK && s->stream.avail_out > 0)
            return fp_fail(err, FP_INVALID, "'%.200s' does not inflate", s->entry->name);
    }
    return FP_OK;
}

static fp_status check_readable(const fp_zip_entry *entry, fp_error *err)
{
    if (entry->method != FP_ZIP_STORED && entry->method != FP_ZIP_DEFLATED)
        return fp_fail(err, FP_UNSUPPORTED, "'%.200s' is compressed by zip method %d, not deflate",
                       entry->name, entry->method);
    if (fp_max(entry->size_bytes, entry->stored_bytes) > LARGEST_LOAD)
        return fp_fail(err, FP_INVALID, "'%.200s' claims to hold %s, which is too much",
                       entry->name, fp_size_text(entry->size_bytes).text);
    return FP_OK;
}

fp_status fp_zip_check_held(const fp_zip_entry *entry, int64_t held_bytes, fp_error *err)
{
    if (held_bytes > entry->stored_bytes * MOST_INFLATION + FREE_INFLATION_BYTES)
        return fp_fail(err, FP_INVALID, "'%.200s' claims to hold %s, which is too much",
                       entry->name, fp_size_text(entry->size_bytes).text);
    return FP_OK;
}

fp_status fp_zip_scan(fp_arena *arena, const fp_zip *zip, const fp_zip_entry *entry, int64_t first,
                      int64_t end, fp_sink *sink, fp_error *err)
{
    FP_TRY(check_readable(entry, err));
    fp_arena *scratch = fp_arena_child(arena);
    bool is_deflated = entry->method == FP_ZIP_DEFLATED;
    char *bytes = FP_NEW(scratch, char, SCAN_BYTES);
    scan s = {zip,
              entry,
              {.zalloc = allocate, .zfree = leave_to_arena, .opaque = scratch},
              FP_NEW(scratch, Bytef, is_deflated ? SCAN_BYTES : 0)};
    if (is_deflated && inflateInit2(&s.stream, -MAX_WBITS) != Z_OK)
        fp_arena_exhausted(scratch);
    uLong crc = 0;
    for (int64_t offset = is_deflated ? 0 : first; offset < end; offset += SCAN_BYTES) {
        int64_t size = fp_min(end - offset, SCAN_BYTES);
        FP_TRY(is_deflated ? inflate_next(&s, bytes, size, err)
                           : read_at(zip->file, entry->data + offset, bytes, size, err));
        crc = crc32_z(crc, (const Bytef *)bytes, (size_t)size);
        FP_TRY(sink->write(sink, offset, bytes, (size_t)size, err));
    }
    fp_arena_free(scratch);
    if (first == 0 && end == entry->size_bytes && crc != entry->crc)
        return fp_fail(err, FP_INVALID, "'%.200s' is damaged: its checksum is wrong", entry->name);
    return FP_OK;
}

typedef struct {
    fp_sink sink;
    char *bytes;
} memory_sink;

static fp_status keep(fp_sink *sink, int64_t offset, const void *bytes, size_t size, fp_error *err)
{
    (void)err;
    memcpy(((memory_sink *)sink)->bytes + offset, bytes, size);
    return FP_OK;
}

fp_status fp_zip_load(fp_arena *arena, const fp_zip *zip, const fp_zip_entry *entry, char **bytes,
                      fp_error *err)
{
    FP_TRY(check_readable(entry, err));
    FP_TRY(fp_zip_check_held(entry, entry->size_bytes, err));
    memory_sink memory = {{keep, -1}, *bytes = FP_NEW(arena, char, entry->size_bytes + 1)};
    return fp_zip_scan(arena, zip, entry, 0, entry->size_bytes, &memory.sink, err);
}
