/* The half of inference that finds values, once types are known. For infer.c. */
#ifndef FP_OPS_VALUES_H
#define FP_OPS_VALUES_H

#include "ops/rule.h"

/* Gives a weight its type, and its recipe if it is a constant. */
void fp_infer_weight(struct fp_inference *inference, fp_value *weight);

bool fp_node_reads_only_constants(const fp_node *node);

/* Sets the outputs' `constant` or `elements` where it can, and else the node's `kept`. `trouble` is
 * why the shape rule failed, or NULL. */
void fp_infer_values(fp_rule *c, const char *trouble);

#endif
