/* The passes over FX graphs, and what they are written with. */
#ifndef FP_PASSES_ATEN_ATEN_H
#define FP_PASSES_ATEN_ATEN_H

#include "passes/rewrite.h"

fp_status fp_pass_aten_asserts(fp_pass *p);
fp_status fp_pass_aten_blocks(fp_pass *p);
fp_status fp_pass_aten_detach(fp_pass *p);
fp_status fp_pass_aten_in_place(fp_pass *p);
fp_status fp_pass_aten_numbers(fp_pass *p);
fp_status fp_pass_aten_outputs(fp_pass *p);

/* Is it any overload of this ATen operator? */
bool fp_aten_node_is(const fp_node *node, const char *name);
/* Adds a call on `self` before `before`, or last. Its result is described as `like` is. */
fp_node *fp_aten_call(fp_graph *graph, fp_node *before, const char *type, fp_value *self,
                      const fp_value *like);

#endif
