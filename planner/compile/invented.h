/* Constants that Torch-TensorRT makes out of no weight at all, and builds into its engines.
 *
 * It lowers full_like of a run-time tensor to `full`, which folds if the sizes are static.
 * PyTorch's decomposition of attention leaves one such node of the scores' size in every layer. */
#ifndef FP_PLANNER_COMPILE_INVENTED_H
#define FP_PLANNER_COMPILE_INVENTED_H

#include "base/map.h"
#include "ir/graph.h"
#include "planner/compile/profile.h"

/* The size of the constant that the compiler makes for this node; 0 if it makes none. */
int64_t fp_invented_bytes(const fp_node *node, const fp_profile *profile);

/* For such a node, the slot in `made` that it shares with those whose constant is the same one. */
void **fp_invented_slot(fp_map *made, const fp_node *node, const fp_profile *profile);

/* A sentence about the graph's constants of this kind, and what is left of them in `folded`; NULL
 * if they are too small to matter. */
const char *fp_invented_text(fp_arena *arena, const fp_graph *graph, const fp_graph *folded,
                             const fp_profile *profile);

#endif
