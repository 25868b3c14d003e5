/* Selection: which of the constants that the passes leave become weights. */
#ifndef FP_PASSES_SELECT_H
#define FP_PASSES_SELECT_H

#include "ir/graph.h"
#include "ir/settings.h"

/* A node that must stay, as the tile planner or the executor has found. */
typedef struct {
    int node; /* id */
    const char *reason;
} fp_refusal;
typedef FP_LIST(fp_refusal) fp_refusals;

/* Turns constant results into weights that hold their recipes, and removes what that leaves unread.
 * Constant nodes that stay get a reason in `kept`.
 *
 * `makers`, by value id, receives for each value that a folded node made a detached copy of that
 * node, whose inputs can still be followed. */
void fp_select_folds(fp_model *model, const fp_settings *settings, const fp_refusals *refusals,
                     const fp_node **makers);

#endif
