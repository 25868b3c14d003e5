/* For infer.c. */
#ifndef FP_OPS_ONNX_ATTRIBUTES_H
#define FP_OPS_ONNX_ATTRIBUTES_H

#include "ops/rule.h"

/* Rejects a node of ONNX's own domain that has an attribute twice, or of the wrong kind. */
FP_MUST_USE fp_status fp_check_attributes(fp_rule *c);

#endif
