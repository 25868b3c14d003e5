/* Has a graph compute dynamic sizes as it runs. A sizer adds nodes at the start of the main graph
 * that work each expression out, once, from the shapes of the inputs. */
#ifndef FP_OPS_SIZER_H
#define FP_OPS_SIZER_H

#include "base/map.h"
#include "ops/infer.h"

typedef enum { FP_SIZE_ADD, FP_SIZE_MUL, FP_SIZE_FLOOR_DIV, FP_SIZE_MIN, FP_SIZE_MAX } fp_size_op;

typedef struct fp_sizer {
    fp_inference *inference;
    fp_arena *arena;
    fp_map *sources; /* from a symbol to an input and axis that has it */
    fp_map *known;   /* values by expression. A dialect may note lists of them here too */
    fp_node *last;   /* of the nodes that it has added */
} fp_sizer;

/* How a dialect says sizes. */
typedef struct {
    fp_value *(*measure)(fp_sizer *sizer, fp_value *x, int axis);
    fp_value *(*compute)(fp_sizer *sizer, fp_size_op op, fp_item a, fp_item b, fp_dim result);
    /* Where shapes are tensors: one that holds these sizes. */
    fp_value *(*list)(fp_sizer *sizer, const fp_dim *sizes, int count);
    /* Has a node that spells out the size of its result spell out another. */
    void (*restate)(fp_sizer *sizer, fp_node *node, const fp_type *result);
} fp_size_rules;

extern const fp_size_rules fp_onnx_size_rules, fp_aten_size_rules;

fp_sizer fp_sizer_begin(fp_arena *arena, fp_inference *inference);

/* Does the size follow from the inputs' shapes? */
bool fp_sizer_can_say(const fp_sizer *sizer, fp_dim size);
bool fp_sizer_can_say_all(const fp_sizer *sizer, const fp_dim *sizes, int count);
/* A number, or a value that holds the size. It must be one that can be said. */
fp_item fp_sizer_say(fp_sizer *sizer, fp_dim size);

/* For a node of FP_KIND_MEASURE: can its readers do without the tensor that it measures? */
bool fp_sizer_can_replace(const fp_sizer *sizer, const fp_node *measure);
void fp_sizer_replace(fp_sizer *sizer, fp_node *measure);

/* For dialects: the node that new ones go before; and inference for all that have been added. */
fp_node *fp_sizer_place(const fp_sizer *sizer);
fp_value *fp_sizer_added(fp_sizer *sizer, fp_value *last);

#endif
