/* Attention's two layouts: heads side by side in [batch, length, heads * size], and apart in
 * [batch, heads, length, size]. */
#ifndef FP_OPS_ONNX_NN_HEADS_H
#define FP_OPS_ONNX_NN_HEADS_H

#include "ops/rule.h"

typedef struct {
    fp_dim batch, heads, length, size;
} fp_heads;

/* Reads an input in either layout. Side by side, the attribute named counts the heads. */
FP_MUST_USE fp_status fp_heads_read(fp_rule *c, int index, const char *counter, fp_heads *h);
/* Sets an output in the layout that has `rank` axes. */
FP_MUST_USE fp_status fp_heads_set(fp_rule *c, int index, fp_dtype dtype, int rank, fp_heads h);
/* Adds the length of a cache, which has its heads apart, if that input is given. */
FP_MUST_USE fp_status fp_heads_add_past(fp_rule *c, int index, fp_heads *h);

/* For `lower`: an input with its heads apart. */
fp_ex fp_heads_apart(fp_rule *c, int index, fp_heads h);
/* Sets output 0, in whichever layout it has, from heads apart. */
FP_MUST_USE fp_status fp_heads_set_expr(fp_rule *c, fp_ex y);
/* Repeats each head, so that there are `heads` of them. */
fp_ex fp_heads_repeat(fp_builder *b, fp_ex x, int64_t heads);

#endif
