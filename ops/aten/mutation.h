/* What an FX graph writes in place. The archive records neither that nor what aliases what. */
#ifndef FP_OPS_ATEN_MUTATION_H
#define FP_OPS_ATEN_MUTATION_H

#include "ir/graph.h"

/* Can the results of a call to this known operator share storage with its inputs? */
bool fp_aten_may_alias(const fp_node *node, const fp_op *op);

/* Sets `is_mutable` on all that may share storage with something written in place, or with a value
 * that has it already. Pins the calls that their arguments make random, and those whose strides a
 * later as_strided relies on. In a graph that is not functional, custom operators may write to any
 * argument. */
void fp_aten_mark_mutation(fp_model *model, bool is_functional);

#endif
