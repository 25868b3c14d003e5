/* Passes: one idea a file, listed in pipeline.c. */
#ifndef FP_PASSES_PASS_H
#define FP_PASSES_PASS_H

#include "base/map.h"
#include "ir/settings.h"
#include "ops/infer.h"
#include "ops/kinds/effects.h"

/* What lasts from one pass to the next. */
typedef struct {
    struct fp_driver *driver;
    fp_map *given_up; /* loops that did not unroll */
    int64_t spare_unrolled_nodes, spare_inlined_nodes;
} fp_pass_memory;

/* The rewrite that is under way; see rewrite.h. */
typedef struct {
    enum { FP_EDIT_NONE, FP_EDIT_OPEN, FP_EDIT_ADMITTED, FP_EDIT_REFUSED } state;
    fp_node *at;  /* it adds nodes just before this one */
    int first_id; /* of those nodes */
} fp_edit;

/* A pass is handed each graph of the model in turn, with inference up to date. A value whose
 * `constant` is set will be folded afterwards unless that grows the file too much, so a pass makes
 * a new weight by adding ordinary nodes that compute it. */
typedef struct {
    fp_graph *graph;
    fp_inference *inference;
    const fp_settings *settings;
    fp_arena *scratch; /* freed after the pass */
    fp_error *err;
    fp_pass_memory *memory;
    int64_t rewrites;  /* a pass adds to this, so that the pipeline knows to go round again */
    fp_values orphans; /* edit.c's work list, in `scratch` */
    fp_map
        *storage_users; /* match.c's: the one weight that is read of each, or the pass if several */
    fp_edit edit;
} fp_pass;

typedef struct {
    const char *pass;
    int64_t count;
} fp_rewrite_count;
typedef FP_LIST(fp_rewrite_count) fp_rewrite_counts;

/* Infers and rewrites until nothing changes. Counts are appended in the model's arena. */
FP_MUST_USE fp_status fp_run_passes(fp_inference *inference, const fp_settings *settings,
                                    fp_rewrite_counts *counts, fp_error *err);

/* Is it known, well formed and not pinned? Only then may a pass look into it or change it. */
bool fp_node_can_change(const fp_node *node);
/* Is it pure, not pinned and unread? */
bool fp_node_is_dead(const fp_node *node);

/* Removes nodes and weights that nothing reads. */
fp_status fp_pass_dead(fp_pass *p);

#endif
