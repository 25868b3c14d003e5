/* Which element types each version of ONNX allows, for the operators that foldplan adds to models.
 */
#ifndef FP_OPS_ONNX_OPSETS_H
#define FP_OPS_ONNX_OPSETS_H

#include "ir/graph.h"

/* Does the model's opset have this operator of ONNX's own domain for data of that type? False for
 * an operator that opsets.c does not list. A dtype that is not known is taken to be a plain one. */
bool fp_opset_has(const fp_model *model, const char *type, const fp_type *data);

#endif
