/* What nodes read, write and alias. Folding, rewrites, ordering and cutting all ask here.
 *
 * Every doubt counts as sharing or writing. That costs a fold or a cut at worst, whereas a write
 * that is missed gives a model that is right on its first call and wrong on its second. */
#ifndef FP_OPS_KINDS_EFFECTS_H
#define FP_OPS_KINDS_EFFECTS_H

#include "ops/op.h"

/* One node. */

/* Known, and free of randomness, writes and other effects, in its subgraphs too. */
bool fp_node_is_pure(const fp_node *node);
/* Must it keep its order among others like it, because it or a node in its subgraphs is random,
 * has an effect outside the graph, or is unknown? */
bool fp_node_is_ordered(const fp_node *node);
/* May the node itself write into this input? */
bool fp_node_writes(const fp_node *node, int input);
/* May anything change as the node runs? An update counts where its value is computed, since an
 * unflattened program applies it there. */
bool fp_node_may_write(const fp_node *node);
/* May this output share storage with this input? What subgraphs return is not looked into. */
bool fp_node_may_alias(const fp_node *node, int input, int output);

/* The whole model. A storage here is a set of values that may share memory. */

typedef struct {
    int *of;          /* by value id; NULL in a dialect that has no writes */
    bool *is_written; /* by storage: in a call, or by an update after it */
} fp_storages;

fp_storages fp_find_storages(fp_arena *arena, const fp_model *model);

typedef struct {
    int storage; /* below model->value_ids */
    bool writes;
    bool is_state; /* it goes through a weight or input of the model, which outlasts the call */
} fp_access;
typedef FP_LIST(fp_access) fp_accesses;

/* Appends how the node and its subgraphs touch storages that anything writes, by their operands and
 * by their results. A storage may come more than once. */
void fp_node_accesses(fp_arena *arena, const fp_storages *storages, const fp_node *node,
                      fp_accesses *accesses);

/* Identifies every node, and sets `is_mutable` on the values of written storages. An input or
 * weight that has it already counts as written. */
void fp_mark_mutable(fp_model *model);

#endif
