/* Conversions to fewer bits. They run on a model whose constants have been folded, and add to the
 * end of its weights' recipes, so that each number is rounded once. */
#ifndef FP_PASSES_CONVERT_CONVERT_H
#define FP_PASSES_CONVERT_CONVERT_H

#include "ir/settings.h"
#include "ops/infer.h"

/* A node that a conversion has left as it was, where its user would not expect that. */
typedef struct {
    const fp_node *node;
    const char *reason;
    bool overflows; /* one of its weights would */
} fp_exception;

typedef struct {
    int64_t converted; /* nodes and weights */
    FP_LIST(fp_exception) exceptions;
} fp_conversion;

/* Turns float32 into `half`. `on_card`: the model need not also load on a CPU. The result is in the
 * model's arena. The model must be inferred again. */
FP_MUST_USE fp_status fp_convert_to_half(fp_inference *inference, fp_dtype half, bool on_card,
                                         fp_conversion *conversion, fp_error *err);

#endif
