/* Changes one field of an ONNX model, and mends the lengths of the messages around it. */
#include <stdbool.h>

#include "io/onnx/fields.h"
#include "io/onnx/wire.h"
#include "ir/dtype.h"
#include "tests/fuzz/mutate.h"

enum { MOST_FIELDS = 1 << 12, MOST_BYTES = 1 << 16, MOST_ELEMENTS = 2048 };

/* NAME is a field that names a value. */
typedef enum {
    LEAF,
    NAME,
    MODEL,
    OPSET,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    SPARSE,
    TENSOR,
    INFO,
    TYPE,
    CONTAINER,
    TENSOR_TYPE,
    SHAPE,
    DIMENSION,
    KINDS
} kind;

/* What each field of each message holds. */
static const uint8_t contents[KINDS][32] = {
    [MODEL] = {[MODEL_GRAPH] = GRAPH, [MODEL_OPSET] = OPSET, [MODEL_FUNCTION] = FUNCTION},
    [FUNCTION] = {[4] = NAME,
                  NAME,
                  [FUNCTION_NODE] = NODE,
                  [9] = OPSET,
                  [FUNCTION_DEFAULT] = ATTRIBUTE,
                  INFO},
    [GRAPH] = {[GRAPH_NODE] = NODE,
               [GRAPH_INITIALIZER] = TENSOR,
               [GRAPH_INPUT] = INFO,
               INFO,
               INFO,
               [GRAPH_SPARSE_INITIALIZER] = SPARSE},
    [NODE] = {[NODE_INPUT] = NAME, NAME, [NODE_ATTRIBUTE] = ATTRIBUTE},
    [ATTRIBUTE] = {[ATTRIBUTE_TENSOR] = TENSOR, GRAPH, [14] = TYPE, [ATTRIBUTE_SPARSE] = SPARSE},
    [SPARSE] = {[SPARSE_VALUES] = TENSOR, TENSOR},
    [TENSOR] = {[TENSOR_NAME] = NAME},
    [INFO] = {[INFO_NAME] = NAME, TYPE},
    [TYPE] = {[1] = TENSOR_TYPE, [4] = CONTAINER, [9] = CONTAINER},
    [CONTAINER] = {[1] = TYPE},
    [TENSOR_TYPE] = {[2] = SHAPE},
    [SHAPE] = {[1] = DIMENSION},
};

typedef struct field {
    const struct field *parent;
    kind within, holds;
    int number, type;
    size_t start, body, end;
    uint64_t value; /* of a varint */
} field;

typedef struct {
    bytes file;
    field items[MOST_FIELDS];
    size_t count;
} fields;

typedef struct {
    uint8_t data[MOST_BYTES];
    size_t size;
} buffer;

static uint64_t take_varint(bytes file, size_t *at)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && *at < file.size; shift += 7) {
        value |= (uint64_t)(file.data[*at] & 127) << shift;
        if (file.data[(*at)++] < 128)
            break;
    }
    return value;
}

static void list_fields(fields *all, const field *parent, size_t at, size_t end)
{
    while (at < end && all->count < MOST_FIELDS) {
        field f = {parent, parent ? parent->holds : MODEL, .start = at};
        uint64_t tag = take_varint(all->file, &at);
        f.number = (int)(tag >> 3 & 31);
        f.type = (int)(tag & 7);
        bool is_fixed = f.type == FP_WIRE_FIXED32 || f.type == FP_WIRE_FIXED64;
        f.value = !is_fixed ? take_varint(all->file, &at) : f.type == FP_WIRE_FIXED32 ? 4 : 8;
        uint64_t length = f.type == FP_WIRE_VARINT ? 0 : f.value;
        if (at > end || length > end - at)
            return;
        f.body = at;
        f.end = at += length;
        f.holds = f.type == FP_WIRE_BYTES ? contents[f.within][f.number] : LEAF;
        all->items[all->count++] = f;
        if (f.holds > NAME)
            list_fields(all, &all->items[all->count - 1], f.body, f.end);
    }
}

static void list_model(fields *all, bytes file)
{
    all->file = file;
    all->count = 0;
    list_fields(all, NULL, 0, file.size);
}

static bytes part(const fields *all, size_t start, size_t end)
{
    return (bytes){all->file.data + start, end - start};
}

static void put(buffer *out, bytes more)
{
    out->size = replace(out->data, out->size, MOST_BYTES, out->size, 0, more);
}

static void put_varint(buffer *out, uint64_t value)
{
    do
        put(out, (bytes){&(uint8_t){(value & 127) | (value > 127) << 7}, 1});
    while (value >>= 7);
}

static void put_header(buffer *out, int number, int type, uint64_t value_or_length)
{
    put_varint(out, (uint64_t)number << 3 | (unsigned)type);
    if (type == FP_WIRE_VARINT || type == FP_WIRE_BYTES)
        put_varint(out, value_or_length);
}

static void put_field(buffer *out, int number, int type, bytes body)
{
    put_header(out, number, type, body.size);
    put(out, body);
}

/* One that could stand in the place of `like`, or beside it; NULL if there is none. */
static const field *pick(const fields *all, const field *like, bool beside, unsigned *seed)
{
    const field *chosen = NULL;
    for (size_t i = 0, seen = 0; i < all->count; i++) {
        const field *f = &all->items[i];
        bool fits = beside        ? f->within == like->within
                    : like->holds ? f->holds == like->holds
                                  : f->within == like->within && f->number == like->number;
        if (fits && below(seed, ++seen) == 0)
            chosen = f;
    }
    return chosen;
}

/* The tensor with one dimension or its type changed, and as much data as that calls for. */
static void reshape(buffer *out, const fields *all, const field *tensor, unsigned *seed)
{
    static buffer body;
    body.size = 0;
    uint64_t count = 1, dtype = FP_F32;
    bytes raw = {(const uint8_t *)"\1\0\0\0\0\0\0\0", 8};
    for (const field *f = tensor + 1; f < all->items + all->count && f->parent == tensor; f++) {
        size_t choice = below(seed, 8), copies = choice < 2 ? 2 * choice : 1;
        uint64_t value = choice == 2 || choice == 3 ? below(seed, 6) : f->value;
        for (; f->number == TENSOR_DIMS && copies-- > 0; count *= value)
            put_header(&body, TENSOR_DIMS, FP_WIRE_VARINT, value);
        if (f->number == TENSOR_DTYPE)
            dtype = choice < 3 ? below(seed, FP_DTYPE_COUNT) : f->value % FP_DTYPE_COUNT;
        if (f->number == TENSOR_NAME)
            put(&body, part(all, f->start, f->end));
        if (f->number == TENSOR_RAW && f->end > f->body)
            raw = part(all, f->body, f->end);
    }
    if (below(seed, 4) == 0)
        put_header(&body, TENSOR_DIMS, FP_WIRE_VARINT, 1);
    size_t size = (size_t)fp_dtype_bytes((fp_dtype)dtype, (int64_t)(count % MOST_ELEMENTS));
    put_header(&body, TENSOR_DTYPE, FP_WIRE_VARINT, dtype);
    put_header(&body, TENSOR_RAW, FP_WIRE_BYTES, size);
    for (size_t left = size, step; left > 0; left -= step)
        put(&body, (bytes){raw.data, step = left < raw.size ? left : raw.size});
    put_field(out, tensor->number, FP_WIRE_BYTES, (bytes){body.data, body.size});
}

/* The field with one element changed, be that an integer or a float. */
static void change_element(buffer *out, const fields *all, const field *f, unsigned *seed)
{
    put(out, part(all, f->start, f->end));
    size_t size = f->end - f->body, width = size % 8 == 0 && below(seed, 4) ? 8 : size % 4 ? 1 : 4;
    if (size == 0 || out->size < size)
        return;
    uint8_t *element = out->data + out->size - size + below(seed, size / width) * width;
    int64_t integer = awkward_number(seed, (int8_t)*element);
    const float reals[] = {(float)integer, (float)integer / 16, 1e-30F, 1e38F * 10,
                           0 * (1e38F * 10)};
    bool is_real = width == 4 && below(seed, 3);
    memcpy(element, is_real ? (const void *)&reals[below(seed, 5)] : &integer, width);
}

/* Writes what takes the place of `f`. */
static void change(buffer *out, const fields *ours, const field *f, const fields *theirs,
                   unsigned *seed)
{
    size_t choice = below(seed, 12);
    const field *other = pick(theirs, f, choice == 1, seed);
    if (choice == 0)
        return;
    if (choice <= 2 && other) {
        put(out, part(theirs, other->start, other->end));
        put(out, part(ours, f->start, f->end));
    } else if (f->type == FP_WIRE_VARINT) {
        put_header(out, f->number, f->type, (uint64_t)awkward_number(seed, (int64_t)f->value));
    } else if (f->holds == TENSOR && choice > 4) {
        reshape(out, ours, f, seed);
    } else if (f->holds == NAME && choice == 3) {
        put_field(out, f->number, f->type, (bytes){0});
    } else if (!other || f->type != FP_WIRE_BYTES || (f->within == TENSOR && !f->holds)) {
        change_element(out, ours, f, seed);
    } else {
        put_field(out, f->number, f->type, part(theirs, other->body, other->end));
    }
}

/* Most fields are names and declarations, whose changes are mostly refused or ignored. */
static const field *pick_victim(const fields *all, unsigned *seed)
{
    for (;;) {
        const field *f = &all->items[below(seed, all->count)];
        bool is_dull = f->within == MODEL || f->within == INFO || f->holds == INFO ||
                       (f->within == NODE && f->number == NODE_OUTPUT) ||
                       (f->within == TENSOR && f->number != TENSOR_RAW);
        if (!is_dull || below(seed, 8) == 0)
            return f;
    }
}

size_t mutate_onnx(uint8_t *data, size_t size, size_t room, bytes donor, unsigned *seed)
{
    static fields ours, theirs;
    static buffer buffers[2];
    list_model(&ours, (bytes){data, size});
    list_model(&theirs, donor);
    if (ours.count == 0)
        return size;
    const field *f = pick_victim(&ours, seed);
    buffer *inner = &buffers[0], *outer = &buffers[1], *spare;
    inner->size = 0;
    change(inner, &ours, f, f->holds == NAME ? &ours : &theirs, seed);
    for (; f->parent; f = f->parent, spare = inner, inner = outer, outer = spare) {
        bytes before = part(&ours, f->parent->body, f->start);
        bytes after = part(&ours, f->end, f->parent->end);
        outer->size = 0;
        put_header(outer, f->parent->number, FP_WIRE_BYTES, before.size + inner->size + after.size);
        put(outer, before);
        put(outer, (bytes){inner->data, inner->size});
        put(outer, after);
    }
    return replace(data, size, room, f->start, f->end - f->start,
                   (bytes){inner->data, inner->size});
}
