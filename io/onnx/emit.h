/* Writing protobuf messages as edits of those in the input file.
 *
 * A message needs its length before its content, so the same calls are made twice. The first run
 * only measures, and notes where payloads fall; the second writes all but the payloads. The first
 * failure stays in wire.status, and what follows it does no harm. */
#ifndef FP_IO_ONNX_EMIT_H
#define FP_IO_ONNX_EMIT_H

#include "io/onnx/proto.h"
#include "recipe/payload.h"

/* What the first run finds. */
typedef struct {
    fp_arena *arena;
    FP_LIST(int64_t) lengths; /* of the messages, in the order that they open */
    fp_payloads payloads;
} fp_measures;

/* An open message. */
typedef struct fp_message {
    struct fp_message *outer;
    fp_span rest;      /* the original's fields that are still to come */
    uint32_t replaced; /* those of them to leave out */
    int64_t start;
    size_t length_index, first_payload;
    fp_spans later; /* more of the original, to follow `rest`; whoever opens it may set this */
} fp_message;

typedef struct {
    fp_wire wire;
    fp_scratch scratch;
    fp_measures *measures;
    fp_sink *sink; /* NULL in the first run */
    fp_message *message;
    size_t opened;
    int64_t position;
    uint8_t *buffer;
    size_t buffered;
} fp_emitter;

/* `input` may be NULL if no message has an original. */
fp_emitter fp_emitter_new(fp_arena *arena, const fp_file *input, fp_measures *measures,
                          fp_sink *sink, fp_error *err);

/* Opens a message in field `number`, or the outermost one for 0. It has the fields of `original`,
 * but for the set `replaced`; what is emitted goes between them in the order of the numbers. */
void fp_emit_open(fp_emitter *e, fp_message *message, int number, fp_span original,
                  uint32_t replaced);
void fp_emit_close(fp_emitter *e);

void fp_emit_integer(fp_emitter *e, int number, int64_t value);
void fp_emit_blob(fp_emitter *e, int number, fp_blob bytes);
void fp_emit_text(fp_emitter *e, int number, const char *text);
void fp_emit_message(fp_emitter *e, int number, const ProtobufCMessage *message);
/* A field of `size_bytes` for the executor to fill. The first run needs the recipe. */
void fp_emit_payload(fp_emitter *e, int number, const fp_expr *recipe, int64_t size_bytes);

/* The same bytes as a recipe; NULL in the second run, which has no use for it. */
const fp_expr *fp_emit_recipe_of(fp_emitter *e, fp_bytes bytes, int64_t size_bytes);

#endif
