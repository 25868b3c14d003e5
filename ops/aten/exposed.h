/* Views whose exact strides a later as_strided relies on. */
#ifndef FP_OPS_ATEN_EXPOSED_H
#define FP_OPS_ATEN_EXPOSED_H

#include "ir/graph.h"

/* Pins them. The nodes must have been identified. */
void fp_aten_pin_exposed_views(fp_model *model);

#endif
