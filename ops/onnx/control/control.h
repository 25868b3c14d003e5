/* What the rules for control flow share with each other, and with the pass that unrolls loops. */
#ifndef FP_OPS_ONNX_CONTROL_CONTROL_H
#define FP_OPS_ONNX_CONTROL_CONTROL_H

#include "ops/rule.h"

/* The most nodes that unrolling one constant loop may make. */
#define FP_UNROLL_NODES 32768
/* The longest sequence that is followed item by item. */
#define FP_MAX_ITEMS 1024

extern const fp_family fp_if_family, fp_loop_family, fp_sequence_family, fp_optional_family;

/* Types. */

/* The least that holds for a value of either type. Dimensions that differ become fresh symbols. */
fp_type fp_type_join(fp_rule *c, const fp_type *a, const fp_type *b, const char *why);
/* The type of one item of a sequence that is not known item by item. */
fp_type fp_any_item_type(fp_rule *c, const fp_value *sequence);
/* `type` with a new dimension at `axis`, which must be in [0, rank]; of no rank if it has none. */
fp_type fp_type_insert_axis(fp_rule *c, fp_type type, int axis, fp_dim dim);

/* Loops. */

/* What a trip through a body counts against FP_UNROLL_NODES. */
int64_t fp_trip_cost(const fp_graph *body);
/* Do the node and its body agree on the numbers of inputs and outputs? */
bool fp_loop_is_well_formed(const fp_node *node);
bool fp_map_is_well_formed(const fp_node *node);
/* Could the body of a well-formed Loop end it before its trip count? */
bool fp_loop_may_break(const fp_node *node);
/* The number of trips of a Scan, if it is well formed and that is known. */
bool fp_scan_length(const fp_node *node, fp_dim *length);
/* How many of its inputs and outputs are carried from trip to trip. */
int fp_scan_carried(const fp_node *node);
/* An entry in one of its lists of axes and directions, which default to 0. */
int64_t fp_scan_option(const fp_node *node, const char *name, int index);

#endif
