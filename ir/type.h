/* What is known of a value's type. */
#ifndef FP_IR_TYPE_H
#define FP_IR_TYPE_H

#include "ir/dim.h"
#include "ir/dtype.h"

#define FP_NO_RANK (-1)

typedef enum {
    FP_TENSOR,
    FP_SEQUENCE, /* of tensors; dtype and dims describe every item */
    FP_SCALAR,   /* a number on the host, such as a SymInt: takes no memory */
    FP_OTHER,    /* maps and opaque types; they have no rank, and see fp_type_opaque */
} fp_kind;

typedef struct {
    fp_kind kind : 8;
    bool is_optional;
    fp_dtype dtype : 16; /* FP_NO_DTYPE when not known */
    int rank;            /* FP_NO_RANK when not known, or above FP_MAX_RANK */
    const fp_dim *dims;
} fp_type;

#define FP_UNKNOWN_TYPE ((fp_type){.rank = FP_NO_RANK})

/* A view's place in its storage, in elements. */
typedef struct {
    const fp_dim *strides; /* one an axis */
    fp_dim offset;
} fp_layout;

/* A list of plain numbers, one an axis: a shape, a permutation, strides. */
typedef struct {
    int rank;
    int64_t dims[FP_MAX_RANK];
} fp_shape;

/* FP_SHAPE(2, 3) is the shape of a 2 by 3 matrix. */
#define FP_SHAPE(...) \
    ((fp_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

/* The product of `rank` sizes; INT64_MAX if it overflows. */
int64_t fp_count(const int64_t *dims, int rank);

/* A tensor type with its own copy of the dimensions. */
fp_type fp_type_tensor(fp_arena *arena, fp_dtype dtype, int rank, const fp_dim *dims);
fp_type fp_type_static(fp_arena *arena, fp_dtype dtype, const fp_shape *shape);
/* A type that is no tensor, but whose size is known: `dims` points at its bytes. */
fp_type fp_type_opaque(fp_arena *arena, fp_dim bytes);
/* Is it a tensor whose dimensions are all plain numbers? If so, fills `shape` unless NULL. */
bool fp_type_is_static(const fp_type *type, fp_shape *shape);
/* Same rank and dimensions, for all values of the symbols. False if a rank is unknown. */
bool fp_type_same_shape(const fp_type *a, const fp_type *b);
/* Packed bytes of one tensor of this type under the bindings, which may be NULL. */
fp_figure fp_type_bytes(const fp_type *type, const fp_bindings *bindings);
/* "float32[batch, 3]". */
const char *fp_type_text(fp_arena *arena, const fp_type *type);

#endif
