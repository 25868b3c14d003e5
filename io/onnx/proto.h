/* Short-lived protobuf-c messages, and the text in them. */
#ifndef FP_IO_ONNX_PROTO_H
#define FP_IO_ONNX_PROTO_H

#include "io/onnx/fields.h"
#include "io/onnx/onnx.pb-c.h"
#include "io/onnx/wire.h"

typedef ProtobufCBinaryData fp_blob;

/* Memory for the messages in hand. Start with {parent}. */
typedef struct {
    fp_arena *parent;
    char *page;        /* which nearly always is enough, and is used again and again */
    size_t used_bytes; /* of that */
    fp_arena *overflow;
} fp_scratch;

/* Not zeroed. */
void *fp_scratch_alloc(fp_scratch *scratch, size_t size) __attribute__((returns_nonnull));
/* Declares that nothing allocated so far is needed any more. */
void fp_scratch_recycle(fp_scratch *scratch);

/* Unpacks those fields of the message at `span` that the descriptor declares, but for the set
 * `skipped`. NULL on failure, which the wire records. */
void *fp_proto_read(fp_scratch *scratch, fp_wire *wire, fp_span span,
                    const ProtobufCMessageDescriptor *descriptor, uint32_t skipped);
/* NULL if the bytes are no such message. */
void *fp_proto_unpack(fp_scratch *scratch, fp_blob bytes,
                      const ProtobufCMessageDescriptor *descriptor);
fp_blob fp_proto_pack(fp_scratch *scratch, const ProtobufCMessage *message);

/* ONNX's strings may hold any byte, and the IR's end at a NUL. So in the IR, NUL is spelt C0 80 and
 * C0 is spelt C0 81; neither occurs in UTF-8. These convert both ways. */
const char *fp_blob_text(fp_scratch *scratch, fp_blob bytes);
fp_blob fp_text_blob(fp_scratch *scratch, const char *text);
/* Such text from the file; empty on failure, which the wire records. */
const char *fp_wire_text(fp_scratch *scratch, fp_wire *wire, fp_span span);

/* The value of the last entry with that key, or NULL. */
const char *fp_entries_find(fp_scratch *scratch, Fp__Onnx__Entry *const *entries, size_t count,
                            const char *key);

#endif
