/* The strides that PyTorch gives results. */
#ifndef FP_OPS_ATEN_LAYOUT_H
#define FP_OPS_ATEN_LAYOUT_H

#include "ops/rule.h"

/* Sets the `layout` of each output whose type a rule has given. */
void fp_aten_lay_out(fp_rule *c);

/* Can `x` be seen with the shape of `result` without a copy? */
bool fp_aten_can_view(const fp_value *x, const fp_type *result);
/* Is the inferred node's result sure to be a view of its input 0? */
bool fp_aten_is_view(const fp_node *node);

#endif
