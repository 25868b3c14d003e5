/* protobuf-c on arena memory, one message at a time. */
#include "io/onnx/proto.h"

#include <string.h>

#include "base/size.h"

enum { ESCAPE = 0xc0, ESCAPED_NUL = 0x80, ESCAPED_ESCAPE = 0x81 };
#ifdef FP_CHECKED /* sanitizers should meet each allocation apart */
#define PAGE_BYTES ((size_t)0)
#else
#define PAGE_BYTES ((size_t)8 * 1024)
#endif

void *fp_scratch_alloc(fp_scratch *scratch, size_t size)
{
    size_t words = size / sizeof(int64_t) + 1;
    if (words > (PAGE_BYTES - scratch->used_bytes) / sizeof(int64_t)) {
        if (!scratch->overflow)
            scratch->overflow = fp_arena_child(scratch->parent);
        return FP_NEW(scratch->overflow, int64_t, words);
    }
    if (!scratch->page)
        scratch->page = FP_NEW(scratch->parent, char, PAGE_BYTES);
    scratch->used_bytes += words * sizeof(int64_t);
    return scratch->page + scratch->used_bytes - words * sizeof(int64_t);
}

void fp_scratch_recycle(fp_scratch *scratch)
{
    fp_arena_free(scratch->overflow);
    *scratch = (fp_scratch){scratch->parent, scratch->page};
}

static void *allocate(void *scratch, size_t size)
{
    return fp_scratch_alloc(scratch, size);
}

static void leave(void *scratch, void *memory)
{
    (void)scratch;
    (void)memory;
}

void *fp_proto_unpack(fp_scratch *scratch, fp_blob bytes,
                      const ProtobufCMessageDescriptor *descriptor)
{
    ProtobufCAllocator allocator = {allocate, leave, scratch};
    return protobuf_c_message_unpack(descriptor, &allocator, bytes.len, bytes.data);
}

fp_blob fp_proto_pack(fp_scratch *scratch, const ProtobufCMessage *message)
{
    uint8_t *bytes = fp_scratch_alloc(scratch, protobuf_c_message_get_packed_size(message));
    return (fp_blob){protobuf_c_message_pack(message, bytes), bytes};
}

/* Copies the wanted fields to `buffer`, as far as they fit in `room`, and gives their size. */
static int64_t gather(fp_wire *wire, fp_span span, uint32_t wanted, uint8_t *buffer, int64_t room)
{
    int64_t size = 0;
    for (fp_field field; fp_wire_next(wire, &span, &field);) {
        if (!fp_field_is_in(&field, wanted))
            continue;
        if (size + field.whole.size <= room)
            fp_wire_copy(wire, field.whole, buffer + size);
        size += field.whole.size;
    }
    return size;
}

void *fp_proto_read(fp_scratch *scratch, fp_wire *wire, fp_span span,
                    const ProtobufCMessageDescriptor *descriptor, uint32_t skipped)
{
    uint32_t wanted = 0;
    for (unsigned i = 0; i < descriptor->n_fields; i++)
        wanted |= FP_FIELD_BIT(descriptor->fields[i].id) & ~skipped;

    uint8_t small[4096], *bytes = small;
    int64_t room = sizeof small, size = gather(wire, span, wanted, small, room);
    if (size > room && size <= INT32_MAX) {
        room = size;
        bytes = fp_scratch_alloc(scratch, (size_t)room);
        size = gather(wire, span, wanted, bytes, room);
    }
    void *message = wire->status == FP_OK && size <= room
                        ? fp_proto_unpack(scratch, (fp_blob){(size_t)size, bytes}, descriptor)
                        : NULL;
    if (!message)
        fp_wire_damaged(wire, span.offset);
    return message;
}

const char *fp_blob_text(fp_scratch *scratch, fp_blob bytes)
{
    uint8_t *text = fp_scratch_alloc(scratch, 2 * bytes.len + 1), *to = text;
    for (size_t i = 0; i < bytes.len; i++) {
        uint8_t byte = bytes.data[i];
        *to++ = byte ? byte : ESCAPE;
        if (byte == 0 || byte == ESCAPE)
            *to++ = byte ? ESCAPED_ESCAPE : ESCAPED_NUL;
    }
    *to = 0;
    return (const char *)text;
}

const char *fp_wire_text(fp_scratch *scratch, fp_wire *wire, fp_span span)
{
    if (span.size == 0 || (span.size > INT32_MAX && !fp_wire_damaged(wire, span.offset)))
        return "";
    size_t size = (size_t)span.size;
    char *text = fp_scratch_alloc(scratch, size + 1);
    if (!fp_wire_copy(wire, span, text))
        return "";
    text[size] = 0;
    bool is_plain = strchrnul(text, ESCAPE) == text + size;
    return is_plain ? text : fp_blob_text(scratch, (fp_blob){size, (uint8_t *)text});
}

fp_blob fp_text_blob(fp_scratch *scratch, const char *text)
{
    const char *end = strchrnul(text, ESCAPE);
    if (!*end)
        return (fp_blob){(size_t)(end - text), (uint8_t *)text};
    fp_blob bytes = {0, fp_scratch_alloc(scratch, strlen(text))};
    for (const uint8_t *from = (const uint8_t *)text; *from; from++) {
        uint8_t byte = *from;
        if (byte == ESCAPE && (from[1] == ESCAPED_NUL || from[1] == ESCAPED_ESCAPE))
            byte = *++from == ESCAPED_NUL ? 0 : ESCAPE;
        bytes.data[bytes.len++] = byte;
    }
    return bytes;
}

const char *fp_entries_find(fp_scratch *scratch, Fp__Onnx__Entry *const *entries, size_t count,
                            const char *key)
{
    size_t length = strlen(key);
    for (size_t i = count; i-- > 0;)
        if (entries[i]->key.len == length && !memcmp(entries[i]->key.data, key, length))
            return fp_blob_text(scratch, entries[i]->value);
    return NULL;
}
