/* The two runs of the emitter, which share every decision and differ only in what they keep. */
#include "io/onnx/emit.h"

#include <string.h>

#include "base/size.h"
#include "recipe/build.h"

/* Longer stretches of the input are left to the executor, which copies them file to file. */
enum { BUFFER_BYTES = 64 << 10, LONGEST_COPY = 16 << 10 };

fp_emitter fp_emitter_new(fp_arena *arena, const fp_file *input, fp_measures *measures,
                          fp_sink *sink, fp_error *err)
{
    return (fp_emitter){
        .wire = fp_wire_open(arena, input, err),
        .scratch = {arena},
        .measures = measures,
        .sink = sink,
        .buffer = sink ? fp_alloc(arena, BUFFER_BYTES, 1) : NULL,
    };
}

static void write_at(fp_emitter *e, int64_t offset, const void *bytes, size_t size)
{
    if (e->sink && size && e->wire.status == FP_OK)
        e->wire.status = e->sink->write(e->sink, offset, bytes, size, e->wire.err);
}

static void flush(fp_emitter *e)
{
    write_at(e, e->position - (int64_t)e->buffered, e->buffer, e->buffered);
    e->buffered = 0;
}

/* Moves past `size` bytes, and gives the place in the buffer for them; NULL in the first run. */
static inline uint8_t *take(fp_emitter *e, size_t size)
{
    if (e->buffered + size > BUFFER_BYTES)
        flush(e);
    e->position += (int64_t)size;
    if (!e->sink)
        return NULL;
    e->buffered += size;
    return e->buffer + e->buffered - size;
}

static void put(fp_emitter *e, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += BUFFER_BYTES) {
        size_t piece = (size_t)fp_min((int64_t)(size - done), BUFFER_BYTES);
        uint8_t *to = take(e, piece);
        if (to)
            memcpy(to, bytes + done, piece);
    }
}

static inline void put_varint(fp_emitter *e, uint64_t value)
{
    size_t size = 1;
    for (uint64_t rest = value; rest >= 0x80; rest >>= 7)
        size++;
    uint8_t *to = take(e, size);
    if (!to)
        return;
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to = (uint8_t)value;
}

static void leave_gap(fp_emitter *e, const fp_expr *recipe, int64_t size_bytes)
{
    flush(e);
    if (!e->sink && size_bytes)
        FP_PUSH(e->measures->arena, e->measures->payloads,
                (fp_payload){recipe, FP_MODEL_FILE, e->position});
    /* Far past any size that is written, and far from overflow. */
    e->position = fp_min(fp_add_sat(e->position, size_bytes), INT64_MAX / 2);
}

const fp_expr *fp_emit_recipe_of(fp_emitter *e, fp_bytes bytes, int64_t size_bytes)
{
    fp_builder b = {e->measures->arena, -1};
    return e->sink ? NULL : fp_ex_stored(&b, FP_U8, FP_SHAPE(size_bytes), bytes);
}

static void copy(fp_emitter *e, fp_span span)
{
    if (span.size > LONGEST_COPY) {
        fp_bytes bytes = {&e->wire.file->source, span.offset};
        leave_gap(e, fp_emit_recipe_of(e, bytes, span.size), span.size);
    } else if (span.size) {
        uint8_t *to = take(e, (size_t)span.size);
        if (to)
            fp_wire_copy(&e->wire, span, to);
    }
}

static void copy_rest_up_to(fp_emitter *e, int number)
{
    fp_message *message = e->message;
    fp_span run = {message->rest.offset}, rest = message->rest;
    for (fp_field field; fp_wire_next(&e->wire, &rest, &field) && field.number <= number;) {
        message->rest = rest;
        if (fp_field_is_in(&field, message->replaced)) {
            copy(e, run);
            run = (fp_span){rest.offset};
        } else {
            run.size += field.whole.size;
        }
    }
    copy(e, run);
}

/* Copies the original's fields as far as the first that belongs after field `number`. */
static inline void copy_up_to(fp_emitter *e, int number)
{
    fp_message *message = e->message;
    if (message->rest.size > 0)
        copy_rest_up_to(e, number);
    for (; message->rest.size == 0 && message->later.count > 0; message->later.count--) {
        message->rest = *message->later.items++;
        copy_rest_up_to(e, number);
    }
}

static void put_tag(fp_emitter *e, int number, int type)
{
    copy_up_to(e, number);
    put_varint(e, (uint64_t)number << 3 | (uint64_t)type);
}

static void changed(fp_emitter *e)
{
    if (e->wire.status == FP_OK)
        e->wire.status = fp_fail(e->wire.err, FP_IO, "%s: the file changed while it was being read",
                                 e->wire.file->path);
}

void fp_emit_open(fp_emitter *e, fp_message *message, int number, fp_span original,
                  uint32_t replaced)
{
    fp_measures *m = e->measures;
    if (number)
        put_tag(e, number, FP_WIRE_BYTES);
    if (!e->sink)
        FP_PUSH(m->arena, m->lengths, 0);
    else if (e->opened >= m->lengths.count)
        changed(e);
    else if (number)
        put_varint(e, (uint64_t)m->lengths.items[e->opened]);
    *message =
        (fp_message){e->message, original, replaced, e->position, e->opened++, m->payloads.count};
    e->message = message;
}

void fp_emit_close(fp_emitter *e)
{
    copy_up_to(e, INT32_MAX);
    const fp_message *message = e->message;
    fp_measures *m = e->measures;
    int64_t end = e->position, length = end - message->start;
    e->message = message->outer;
    if (e->sink) {
        if (e->wire.status == FP_OK && length != m->lengths.items[message->length_index])
            changed(e);
        if (!e->message)
            flush(e);
        return;
    }
    m->lengths.items[message->length_index] = length;
    if (!e->message)
        return;
    /* Only now is the size of the length known, which moves all that the message holds. */
    put_varint(e, (uint64_t)length);
    for (size_t i = message->first_payload; i < m->payloads.count; i++)
        if (m->payloads.items[i].file == FP_MODEL_FILE)
            m->payloads.items[i].offset += e->position - end;
}

void fp_emit_integer(fp_emitter *e, int number, int64_t value)
{
    put_tag(e, number, FP_WIRE_VARINT);
    put_varint(e, (uint64_t)value);
}

void fp_emit_blob(fp_emitter *e, int number, fp_blob bytes)
{
    put_tag(e, number, FP_WIRE_BYTES);
    put_varint(e, bytes.len);
    put(e, bytes.data, bytes.len);
}

void fp_emit_text(fp_emitter *e, int number, const char *text)
{
    fp_emit_blob(e, number, fp_text_blob(&e->scratch, text));
}

void fp_emit_message(fp_emitter *e, int number, const ProtobufCMessage *message)
{
    fp_emit_blob(e, number, fp_proto_pack(&e->scratch, message));
}

void fp_emit_payload(fp_emitter *e, int number, const fp_expr *recipe, int64_t size_bytes)
{
    put_tag(e, number, FP_WIRE_BYTES);
    put_varint(e, (uint64_t)size_bytes);
    leave_gap(e, recipe, size_bytes);
}
