/* The operator table. One row states all that we know of an operator from one version on. */
#ifndef FP_OPS_OP_H
#define FP_OPS_OP_H

#include <limits.h>

#include "ir/graph.h"

/* The newest version of ONNX's own domain that the rows were checked against. An operator from a
 * later one counts as unknown, since its meaning may have changed. */
#define FP_NEWEST_OPSET 29

#define FP_MANY INT_MAX

enum {
    FP_VIEW_OF_INPUT = 1 << 0, /* its outputs can share input 0's storage, and cost nothing */
    FP_ELEMENTWISE = 1 << 1,   /* may overwrite a dying input of its output's shape and dtype */
    FP_MUTATES = 1 << 2,       /* writes into input 0, which it returns */
    FP_RANDOM = 1 << 3,        /* never folded or merged */
    FP_EFFECT = 1 << 4,        /* stays even if nothing reads it, such as an assertion */
    FP_QUANTIZES = 1 << 5,     /* folded only under --fold-quantized */
    FP_COMMUTES = 1 << 6,      /* its two inputs can be swapped */
    FP_LOWERS_EARLY = 1 << 7,  /* `lower` is tried although inputs are not constant, as for Shape */
    FP_ANY_RANK = 1 << 8,      /* `shape` copes with inputs of unknown rank */
    FP_MAY_COPY = 1 << 9,      /* a view only where dtype and strides allow, as reshape or `to` */
};

/* The kind of library kernel that runs it, which decides what memory it takes inside. */
typedef enum {
    FP_KERNEL_PLAIN,
    FP_KERNEL_PRODUCT,
    FP_KERNEL_CONV,
    FP_KERNEL_CONV_TRANSPOSE,
    FP_KERNEL_ATTENTION,
    FP_KERNEL_NORM, /* layer, group, instance and RMS normalisation */
    FP_KERNEL_SOFTMAX,
    FP_KERNEL_REDUCE,
    FP_KERNEL_POOL,
    FP_KERNEL_BATCH_NORM,
    FP_KERNEL_SORT,
    FP_KERNEL_SCAN, /* cumulative sums and products */
    /* PyTorch's habits. */
    FP_KERNEL_MAX_POOL,  /* finds indices even where it does not return them */
    FP_KERNEL_DENSE,     /* copies input 0 unless it is contiguous or channels last */
    FP_KERNEL_STAGED,    /* holds `variant` results of input 0's size on the way */
    FP_KERNEL_ROLL,      /* makes a whole tensor for each axis */
    FP_KERNEL_PROMOTE,   /* converts its operands to the result's dtype first */
    FP_KERNEL_INDEX,     /* broadcasts its index tensors against each other first */
    FP_KERNEL_RECURRENT, /* works out its `variant` gates for all time steps at once */
} fp_kernel_class;

typedef struct fp_rule fp_rule; /* ops/rule.h */

struct fp_op {
    const char *name;
    int since; /* the row with the highest `since` not above the node's version applies */
    struct {
        int least, most; /* the first `least` inputs cannot be omitted */
    } in;
    unsigned flags;
    fp_kernel_class kernel;
    int variant; /* for rules that serve several rows */
    /* Sets the outputs' types. FP_INVALID says that the node can never run; FP_UNSUPPORTED, that we
     * cannot tell the types. Unless FP_ANY_RANK is set, it is called only when all inputs have a
     * rank, so set the dtype through `dtype` if it is not input 0's. */
    fp_status (*shape)(fp_rule *c);
    /* Optional: the dtype of an output, for when `shape` cannot be called. */
    fp_dtype (*dtype)(const fp_rule *c, int output);
    /* Gives each output its recipe; NULL if we cannot evaluate the operator. Called when all inputs
     * are constant and all outputs have static shapes. Any failure leaves the node in the graph. */
    fp_status (*lower)(fp_rule *c);
};

/* The rows of one file. */
typedef struct {
    const char *domain;
    const fp_op *ops;
    size_t count;
} fp_family;

#define FP_FAMILY(name, domain, rows) const fp_family name = {domain, rows, FP_COUNT(rows)}

/* Each folder under ops/ lists its families, ending with NULL. */
extern const fp_family *const fp_math_families[],
    *const fp_tensor_families[], *const fp_nn_families[], *const fp_control_families[],
                                                              *const fp_aten_families[];

typedef struct fp_op_table fp_op_table;

fp_op_table *fp_op_table_new(fp_arena *arena);
/* The node's row, or NULL. A row named without an overload ("add") serves all ("add.Tensor") that
 * have none of their own. */
const fp_op *fp_op_find(const fp_op_table *table, const fp_node *node);
/* All families in turn; NULL past the last. */
const fp_family *fp_op_family(size_t index);

/* Does inference know the node to have all of these flags? */
bool fp_node_has(const fp_node *node, unsigned flags);
/* Known, and free of randomness, mutation and effects, in its subgraphs too. */
bool fp_node_is_pure(const fp_node *node);

#endif
