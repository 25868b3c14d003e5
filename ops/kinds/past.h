/* Attention operators that keep a key-value cache themselves. Such a row's `operand` is the index
 * of its first past input, which output 1 continues; output 2 continues the next. */
#ifndef FP_OPS_KINDS_PAST_H
#define FP_OPS_KINDS_PAST_H

#include "ops/op.h"

/* The `mode` of one that takes a past with room to spare, and writes the new positions into it. */
enum { FP_FILLS_PAST = 1 };

/* The input that this output continues, or NULL. */
static inline const fp_value *fp_attention_past(const fp_node *node, int output)
{
    bool has_past =
        fp_node_kind(node) == FP_KIND_ATTENTION && node->op->operand && output >= 1 && output <= 2;
    return has_past ? fp_node_input(node, node->op->operand + output - 1) : NULL;
}

#endif
