/* What selection leaves for people to read: names that lead back to sources, and reasons. */
#ifndef FP_PASSES_LINEAGE_H
#define FP_PASSES_LINEAGE_H

#include "ir/graph.h"

/* Names each folded tensor of an ONNX model after the largest stored weight behind it, as
 * "fc.weight_Transpose", unless it is an output or is named after one of its sources already. */
void fp_name_folded_weights(fp_model *model, const fp_node *const *makers);

/* Gives a reason to each node that depends on no input of the model and has none yet. */
void fp_explain_remaining_constants(fp_model *model);

#endif
