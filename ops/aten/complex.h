/* complex64, as rotary position tables use it. */
#ifndef FP_OPS_ATEN_COMPLEX_H
#define FP_OPS_ATEN_COMPLEX_H

#include "ops/rule.h"

/* `self` and `other` under FP_ADD, FP_SUB or FP_MUL, for a result in complex64. */
fp_status fp_aten_lower_complex_arithmetic(fp_rule *c, fp_map_kind map);

#endif
