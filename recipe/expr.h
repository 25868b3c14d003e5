/* Recipes: a constant is an expression over byte ranges, computed only when and where needed.
 *
 * Operators are lowered to the few primitives below, which alone have region rules and kernels.
 * So whatever is built from them tiles, spills and runs on either back end. Expressions are
 * immutable and have static shapes. To make them, see build.h. */
#ifndef FP_RECIPE_EXPR_H
#define FP_RECIPE_EXPR_H

#include "base/bytes.h"
#include "ir/type.h"
#include "recipe/kernel.h"

/* Bounds that let evaluation use fixed tables and plain recursion. The builder keeps to them by
 * nesting long concatenations and by inserting FP_CUT. */
#define FP_MAX_OPERANDS 16
#define FP_MAX_TREE 256

typedef enum {
    FP_LEAF,     /* dense row-major elements at `bytes` */
    FP_SYMBOLIC, /* `elements` known only as expressions; can be inspected, not computed */
    FP_IOTA,     /* 0, 1, 2... as int64 */
    FP_CUT,      /* its operand, to be computed and stored first */
    FP_VIEW,     /* an affine choice of elements, read as any dtype of the same size */
    FP_RESHAPE,
    FP_CONCAT,  /* along `axis` */
    FP_CAST,    /* with `rounding` */
    FP_MAP,     /* `map` of one or two operands of its own shape and dtype: f32, f64 or integers */
    FP_SELECT,  /* operand 0 ? operand 1 : operand 2 */
    FP_GATHER,  /* operand 0 at the int64 places along `axis` that operand 1 gives, element-wise */
    FP_REDUCE,  /* `reduce.map` along `reduce.axes`, which become 1 */
    FP_PRODUCT, /* [batch..., M, K] by [batch..., K, N], in a type of 32 or 64 bits */
    FP_CONV,    /* [N, G, C, space...] by [G, M, C, kernel...] to [N, G, M, space...], unpadded */
    FP_CALL,    /* a C function, for what the others cannot express */
} fp_primitive;

/* Along operand axis i, element `index` of a view is at
 * start[i] + the sum of step[j] * index[j] over all j with axis[j] == i.
 * An output axis with axis[j] == -1 repeats; two with the same operand axis make a window. */
typedef struct {
    const int64_t *start;
    const int64_t *step;
    const int8_t *axis;
} fp_view_rule;

/* Part of a tensor, dense, in host memory. */
typedef struct {
    fp_dtype dtype;
    fp_shape shape;
    void *data;
    const int64_t *start; /* of a result: where the part begins in the whole */
    /* For fp_dense_read. An operand that the function reads for itself may have no `data`. */
    fp_bytes bytes;
    fp_error *error;
} fp_dense;

struct fp_expr;

/* A host function of dense tensors. The first `batch_rank` axes are common to the result and the
 * operands, unless an operand's has size 1: tiles split only those, and `run` may be handed any
 * part of them. It runs on any thread and must not allocate. */
typedef struct fp_host_function {
    /* Fills `out`; false if some value has no defined result, such as an index out of range. */
    bool (*run)(const struct fp_host_function *call, const fp_dense *in, const fp_dense *out,
                void *scratch);
    int batch_rank;
    int64_t scratch_bytes;
    int64_t args[4];     /* for `run` */
    const void *context; /* likewise; must live as long as the recipe */

    int64_t scratch_bytes_each; /* more scratch, for each element of operand 0 that it is handed */
    /* Bit i if it reads what it needs of operand i for itself. Such an operand has any shape. */
    unsigned reads_itself;
    /* If `count` is not 0, all axes are batch axes, and each line along this one is computed in
     * order. After the operands comes their state, with `count` elements in place of each line. The
     * function sets it where the line starts, and finds it as it left it when it is handed the next
     * part. */
    struct {
        int axis, count;
        fp_dtype dtype;
        bool is_kept; /* from tile to tile, by the executor; else a part is always whole lines */
    } carry;
    /* For the planner: what a part of this shape takes. NULL for a few nanoseconds an element. */
    double (*nanoseconds)(const struct fp_expr *self, const fp_shape *part);
} fp_host_function;

typedef struct fp_expr {
    fp_primitive primitive : 8;
    fp_dtype dtype : 8;
    short rank, operand_count;
    short tree_size;  /* primitives down to the leaves and cuts, shared ones counted each time */
    int node;         /* id of the graph node that it was lowered from, or -1 */
    bool is_symbolic; /* has an FP_SYMBOLIC below it */
    bool has_cuts;    /* is or has an FP_CUT, behind which may lie a chain of any length */
    const int64_t *dims;
    const struct fp_expr *const *operands;
    const struct fp_expr *packed; /* the stored bytes, if all that it does is unpack them */
    union {
        fp_bytes bytes;
        const fp_dim *elements;
        fp_view_rule view;
        int axis;
        fp_rounding rounding;
        fp_map_kind map;
        struct {
            fp_map_kind map;
            uint32_t axes; /* bit i for axis i */
        } reduce;
        struct {
            const int64_t *strides, *dilations; /* one a spatial axis */
        } conv;
        const fp_host_function *call;
    };
} fp_expr;

fp_shape fp_expr_shape(const fp_expr *expr);
fp_type fp_expr_type(fp_arena *arena, const fp_expr *expr);
int64_t fp_expr_count(const fp_expr *expr);
/* Bytes in a file, where 2- and 4-bit elements are packed. */
int64_t fp_expr_bytes(const fp_expr *expr);
/* The bytes of its leaves down to the cuts, shared ones counted each time. */
int64_t fp_expr_leaf_bytes(const fp_expr *expr);
/* Its elements if it is a leaf in memory, else NULL. */
const void *fp_expr_memory(const fp_expr *expr);
/* Its element if all that it does is repeat the only one of a leaf in memory, else NULL. */
const void *fp_expr_uniform(const fp_expr *expr);

/* Reads `count` elements of an operand from number `first` on. False if the file fails. */
bool fp_dense_read(const fp_dense *operand, int64_t first, int64_t count, void *to);

#endif
