#include "io/pt2/long_texts.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_block.h"
#include "base/size.h"
#include "io/stack_trace.h"

/* A mark is a byte that UTF-8 never has, then in hexadecimal an offset, a size, and the number
 * from 1 of a stack trace's source line. */
#define MARK '\xff'
enum { PLACE_BYTES = 1 + 8 + 8, MARK_BYTES = PLACE_BYTES + 4, MOST_SOURCES = 0xFFFF };
enum { LONGEST_HELD = 128, LONGEST_MODULE_STACK = 4096 };

/* Follows the stack traces as they pass. */
typedef struct {
    fp_arena *arena, *scratch;
    fp_pt2_sources *sources;
    fp_map *seen, *numbers; /* lines by their text; and their numbers, by address */
    size_t length;
    char tail[FP_TRACE_BYTES + 1]; /* of the present one */
} tracer;

/* Copies an entry but for its long strings; or with no `text`, only measures the copy. */
typedef struct {
    fp_sink sink;
    const fp_zip_entry *entry;
    bool leaves_texts;
    tracer *tracer; /* or NULL */
    char *text;
    int64_t size, room;
    bool is_in_string, is_in_trace, is_escaped, follows_colon;
    char key[32];          /* how the last one began */
    int64_t length, start; /* of the present string; where it is in `text` */
} loader;

/* The longest value of this key that is held. The reader needs names and expressions whole, and a
 * manifest the structure of a call. */
static int64_t longest_under(const loader *l)
{
    static const char *const needed[] = {"name", "target", "as_string", "expr_str", "_spec"};
    if (!l->leaves_texts || !l->follows_colon)
        return INT64_MAX;
    for (size_t i = 0; i < FP_COUNT(needed); i++)
        if (strstr(l->key, needed[i]))
            return INT64_MAX;
    return strcmp(l->key, "nn_module_stack") == 0 ? LONGEST_MODULE_STACK : LONGEST_HELD;
}

/* Is the present string, as far as it has been seen, one to leave in the file? */
static bool is_left(const loader *l)
{
    return l->is_in_trace ? l->length > 0
                          : l->length > LONGEST_HELD && l->length > longest_under(l);
}

static void hold(loader *l, const char *bytes, int64_t count)
{
    if (l->text && l->size + count <= l->room)
        memcpy(l->text + l->size, bytes, (size_t)count);
    l->size += count;
}

static void keep_tail(tracer *t, const char *bytes, size_t count)
{
    size_t added = (size_t)fp_min((int64_t)count, FP_TRACE_BYTES);
    size_t kept = (size_t)fp_min((int64_t)t->length, (int64_t)(FP_TRACE_BYTES - added));
    memmove(t->tail, t->tail + t->length - kept, kept);
    memcpy(t->tail + kept, bytes + count - added, added);
    t->length = kept + added;
}

/* The tail may begin inside an escape or a character, so it is read from its first frame. */
static size_t end_trace(tracer *t)
{
    t->tail[t->length] = 0;
    char *frame = strstr(t->tail, "File \\\""), *end = t->tail + t->length;
    t->length = 0;
    if (!frame)
        return 0;
    fp_arena *scratch = fp_arena_child(t->scratch);
    char *quoted = FP_NEW(scratch, char, end - frame + sizeof "\"\"");
    end = stpcpy(stpcpy(stpcpy(quoted, "\""), frame), "\"");
    const char *trace = fp_json_text(scratch, (fp_json){quoted, end});
    const fp_source_line *source = fp_trace_source(t->arena, t->seen, trace);
    fp_arena_free(scratch);
    void **number = fp_map_slot_pointer(t->numbers, source);
    if (!*number && source && t->sources->count < MOST_SOURCES) {
        FP_PUSH(t->arena, *t->sources, source);
        *number = FP_COPY(t->scratch, &t->sources->count, 1);
    }
    return *number ? *(size_t *)*number : 0;
}

static char *put_hex(char *to, uint64_t number, int digits)
{
    while (digits-- > 0)
        *to++ = "0123456789abcdef"[number >> 4 * digits & 0xF];
    return to;
}

static void end_string(loader *l, int64_t offset)
{
    if (!l->follows_colon)
        l->key[fp_min(l->length, sizeof l->key - 1)] = 0;
    if (is_left(l)) {
        size_t source = l->is_in_trace && l->tracer ? end_trace(l->tracer) : 0;
        char mark[MARK_BYTES] = {MARK};
        put_hex(put_hex(put_hex(mark + 1, offset - l->length, 8), l->length, 8), source, 4);
        l->size = l->start;
        hold(l, mark, MARK_BYTES);
    }
    l->is_in_string = l->follows_colon = false;
    hold(l, "\"", 1);
}

/* Takes all up to the next string, with its quote. Returns how much that was, as does the next. */
static int64_t load_between(loader *l, const char *bytes, int64_t size)
{
    int64_t count = 0;
    for (; count < size && bytes[count] != '"'; count++)
        l->follows_colon = bytes[count] <= ' ' ? l->follows_colon : bytes[count] == ':';
    l->is_in_string = count < size;
    count += l->is_in_string;
    hold(l, bytes, count);
    l->is_in_trace = l->leaves_texts && l->follows_colon &&
                     memcmp(l->key, "stack_trace", sizeof "stack_trace") == 0;
    l->start = l->size;
    l->length = 0;
    return count;
}

/* How many of the bytes belong to the present string. */
static int64_t measure_string(loader *l, const char *bytes, int64_t size)
{
    int64_t count = 0;
    for (; count + FP_JSON_BLOCK_BYTES <= size; count += FP_JSON_BLOCK_BYTES) {
        const fp_json_block *block = (const fp_json_block *)(bytes + count);
        uint64_t escaped = fp_json_block_escaped(fp_json_block_find(block, '\\'), l->is_escaped);
        uint32_t quotes = fp_json_block_find(block, '"') & ~(uint32_t)escaped;
        l->is_escaped = !quotes && escaped >> FP_JSON_BLOCK_BYTES;
        if (quotes)
            return count + __builtin_ctz(quotes);
    }
    for (; count < size && (l->is_escaped || bytes[count] != '"'); count++)
        l->is_escaped = !l->is_escaped && bytes[count] == '\\';
    return count;
}

static int64_t load_string(loader *l, const char *bytes, int64_t size, int64_t offset)
{
    int64_t count = measure_string(l, bytes, size), kept = sizeof l->key;
    if (!l->follows_colon && l->length < kept)
        memcpy(l->key + l->length, bytes, (size_t)fp_min(count, kept - l->length));
    if (l->is_in_trace && l->tracer)
        keep_tail(l->tracer, bytes, (size_t)count);
    l->length += count;
    if (!is_left(l))
        hold(l, bytes, count);
    if (count < size)
        end_string(l, offset + count++);
    return count;
}

static fp_status load_bytes(fp_sink *sink, int64_t offset, const void *buffer, size_t size,
                            fp_error *err)
{
    loader *l = (loader *)sink;
    const char *bytes = buffer;
    if (memchr(bytes, MARK, size))
        return fp_fail(err, FP_INVALID, "'%.200s' is not UTF-8", l->entry->name);
    for (int64_t at = 0, end = (int64_t)size; at < end;) {
        at += l->is_in_string ? load_string(l, bytes + at, end - at, offset + at)
                              : load_between(l, bytes + at, end - at);
        if (l->text && l->size > l->room)
            return fp_fail(err, FP_INVALID, "'%.200s' changed while it was read", l->entry->name);
    }
    return fp_zip_check_held(l->entry, l->size, err);
}

fp_status fp_pt2_load_json(fp_arena *arena, const fp_zip *zip, const fp_zip_entry *entry,
                           fp_pt2_sources *sources, fp_json *json, fp_error *err)
{
    loader measure = {{load_bytes, -1}, entry, sources != NULL}, l = measure;
    FP_TRY(fp_zip_scan(arena, zip, entry, 0, entry->size_bytes, &measure.sink, err));
    l.room = measure.size + LONGEST_MODULE_STACK;
    l.text = FP_NEW(arena, char, l.room + 2);
    fp_arena *scratch = fp_arena_child(arena);
    tracer traces = {arena, scratch, sources, fp_map_new(scratch), fp_map_new(scratch)};
    l.tracer = sources ? &traces : NULL;
    FP_TRY(fp_zip_scan(arena, zip, entry, 0, entry->size_bytes, &l.sink, err));
    fp_arena_free(scratch);
    l.text[l.size] = 0;
    if (fp_json_parse(l.text, (size_t)l.size, json, err) != FP_OK)
        return fp_wrap(err, "'%.200s'", entry->name);
    return FP_OK;
}

const fp_source_line *fp_pt2_source_of(const fp_pt2_sources *sources, fp_json trace)
{
    if (!fp_json_is_string(trace) || trace.at[1] != MARK)
        return NULL;
    size_t number = strtoul(trace.at + 1 + PLACE_BYTES, NULL, 16);
    return number ? sources->items[number - 1] : NULL;
}

/* A long text: where it is in the source's entry, and where it goes. */
typedef struct {
    int64_t from, size, to;
} transfer;

/* Passes a text on, leaving room for what its marks stand for; or with no `out`, only measures. */
typedef struct {
    fp_sink sink, *out;
    fp_arena *arena;
    int64_t offset;
    char mark[MARK_BYTES + 1];
    size_t mark_bytes;
    FP_LIST(transfer) transfers;
    size_t done; /* how many of them */
} saver;

static void leave_room(saver *s)
{
    s->mark[PLACE_BYTES] = '\0';
    uint64_t both = strtoull(s->mark + 1, NULL, 16);
    transfer text = {(int64_t)(both >> 32), (int64_t)(both & UINT32_MAX), s->offset};
    if (s->out)
        FP_PUSH(s->arena, s->transfers, text);
    s->offset += text.size;
    s->mark_bytes = 0;
}

static fp_status save_bytes(fp_sink *sink, int64_t offset, const void *buffer, size_t size,
                            fp_error *err)
{
    (void)offset;
    saver *s = (saver *)sink;
    for (const char *at = buffer, *end = at + size; at < end;) {
        if (s->mark_bytes > 0 || *at == MARK) {
            s->mark[s->mark_bytes++] = *at++;
            if (s->mark_bytes == MARK_BYTES)
                leave_room(s);
            continue;
        }
        const char *mark = memchr(at, MARK, (size_t)(end - at));
        size_t plain = (size_t)((mark ? mark : end) - at);
        if (s->out)
            FP_TRY(s->out->write(s->out, s->offset, at, plain, err));
        s->offset += (int64_t)plain;
        at += plain;
    }
    return FP_OK;
}

int64_t fp_pt2_text_bytes(const fp_json_writer *text)
{
    saver s = {{save_bytes, -1}};
    return fp_json_save(text, &s.sink, 0, &(fp_error){0}) == FP_OK ? s.offset : 0;
}

/* Takes the source's entry in order, since a deflated one can be read in no other way. */
static fp_status fill_rooms(fp_sink *sink, int64_t offset, const void *buffer, size_t size,
                            fp_error *err)
{
    saver *s = (saver *)sink;
    int64_t end = offset + (int64_t)size;
    for (size_t i = s->done; i < s->transfers.count && s->transfers.items[i].from < end; i++) {
        transfer text = s->transfers.items[i];
        int64_t first = fp_max(text.from, offset), last = fp_min(text.from + text.size, end);
        FP_TRY(s->out->write(s->out, text.to + first - text.from,
                             (const char *)buffer + (first - offset), (size_t)(last - first), err));
        if (last == text.from + text.size)
            s->done = i + 1;
    }
    return FP_OK;
}

static int by_source(const void *a, const void *b)
{
    int64_t x = ((const transfer *)a)->from, y = ((const transfer *)b)->from;
    return (x > y) - (x < y);
}

fp_status fp_pt2_save_text(fp_arena *arena, const fp_zip *zip, const fp_zip_entry *entry,
                           const fp_json_writer *text, fp_sink *sink, int64_t offset, fp_error *err)
{
    saver s = {{save_bytes, -1}, sink, fp_arena_child(arena), offset};
    FP_TRY(fp_json_save(text, &s.sink, 0, err));
    if (s.transfers.count > 0) {
        qsort(s.transfers.items, s.transfers.count, sizeof(transfer), by_source);
        const transfer *last = &s.transfers.items[s.transfers.count - 1];
        s.sink.write = fill_rooms;
        FP_TRY(fp_zip_scan(s.arena, zip, entry, s.transfers.items->from, last->from + last->size,
                           &s.sink, err));
    }
    fp_arena_free(s.arena);
    return FP_OK;
}
