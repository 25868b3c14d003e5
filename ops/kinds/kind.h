/* Kinds: what an operator does, whichever dialect names it. Rewrites and runtime models go by
 * these, and meaning.h gives each kind's parameters. */
#ifndef FP_OPS_KINDS_KIND_H
#define FP_OPS_KINDS_KIND_H

#include <stdbool.h>

typedef enum {
    FP_KIND_OTHER, /* none of these, or unknown */

    /* Each element of the result depends on one element of each operand, which broadcast. */
    FP_KIND_ELEMENTWISE, /* any that is not listed */
    FP_KIND_ADD,
    FP_KIND_SUB,
    FP_KIND_MUL,
    FP_KIND_DIV,
    FP_KIND_POW,
    FP_KIND_AND,
    FP_KIND_OR,
    FP_KIND_XOR,
    FP_KIND_NOT,
    FP_KIND_NEG,
    FP_KIND_ABS,
    FP_KIND_SQRT,
    FP_KIND_RECIPROCAL,
    FP_KIND_COMPARE,
    FP_KIND_WHERE,
    FP_KIND_RELU,
    FP_KIND_ACTIVATION, /* any other that libraries fuse into the layer before it */
    FP_KIND_CAST,

    /* These only choose, repeat or move the elements of their operands. */
    FP_KIND_IDENTITY, /* a view or a copy; dropout too, unless the node is random */
    FP_KIND_RESHAPE,
    FP_KIND_TRANSPOSE,
    FP_KIND_EXPAND,
    FP_KIND_SLICE,
    FP_KIND_SELECT, /* one place along an axis, which goes */
    FP_KIND_SPLIT,
    FP_KIND_CONCAT,
    FP_KIND_PAD,
    FP_KIND_REPEAT,
    FP_KIND_GATHER,    /* the axes of the indices replace one axis */
    FP_KIND_REARRANGE, /* any other, such as a flip, a roll or indexing by several tensors */

    FP_KIND_SCATTER,
    FP_KIND_CONSTANT, /* holds its result */
    FP_KIND_FILL,     /* one number throughout */
    FP_KIND_RANGE,
    FP_KIND_MEASURE, /* reads its operand's sizes, and none of its elements */

    FP_KIND_PRODUCT,
    FP_KIND_CONV, /* transposed ones too */
    FP_KIND_POOL,
    FP_KIND_RESIZE,
    FP_KIND_ATTENTION,
    FP_KIND_RECURRENT,
    FP_KIND_NORM,       /* by statistics of its own operand: layer, group, instance and RMS */
    FP_KIND_BATCH_NORM, /* by stored statistics, unless it is training */
    FP_KIND_SOFTMAX,
    FP_KIND_REDUCE,
    FP_KIND_SCAN, /* cumulative sums and products */
    FP_KIND_SORT,
    FP_KIND_QUANTIZE,
    FP_KIND_DEQUANTIZE,

    FP_KIND_BLOCK,  /* runs its one subgraph once */
    FP_KIND_BRANCH, /* runs one of its subgraphs once */
    FP_KIND_LOOP,
    FP_KIND_ASSERT,

    FP_KINDS
} fp_op_kind;

static inline bool fp_kind_is_elementwise(fp_op_kind kind)
{
    return kind >= FP_KIND_ELEMENTWISE && kind <= FP_KIND_CAST;
}

/* Can its two operands be swapped? */
static inline bool fp_kind_commutes(fp_op_kind kind)
{
    return kind == FP_KIND_ADD || kind == FP_KIND_MUL || kind == FP_KIND_AND ||
           kind == FP_KIND_OR || kind == FP_KIND_XOR;
}

static inline bool fp_kind_moves_elements(fp_op_kind kind)
{
    return kind >= FP_KIND_IDENTITY && kind <= FP_KIND_REARRANGE;
}

#endif
