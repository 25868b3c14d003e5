/* What an operator's `shape` and `lower` work with. */
#ifndef FP_OPS_RULE_H
#define FP_OPS_RULE_H

#include <inttypes.h>

#include "base/size.h"
#include "ops/op.h"
#include "recipe/build.h"

/* The most elements that are followed as expressions through shape arithmetic. */
#define FP_MAX_ELEMENTS 64

struct fp_rule {
    fp_node *node;
    fp_arena *arena; /* the model's */
    fp_dims *dims;
    fp_builder *b;
    fp_error *err;
    struct fp_inference *inference; /* ops/infer.h; NULL where a meaning is only being read */
};

/* Fails with FP_INVALID, or with FP_UNSUPPORTED. The caller adds the node's name. */
#define FP_REJECT(c, ...) fp_fail((c)->err, FP_INVALID, __VA_ARGS__)
#define FP_DECLINE(c, ...) fp_fail((c)->err, FP_UNSUPPORTED, __VA_ARGS__)

/* Inputs. */

bool fp_has_in(const fp_rule *c, int index);
/* NULL if omitted. */
const fp_type *fp_in(const fp_rule *c, int index);
/* The input's recipe, for `lower`; NULL if it is omitted or has none. In shape arithmetic this may
 * be symbolic, which data movement and integer arithmetic carry through by themselves. */
fp_ex fp_in_expr(fp_rule *c, int index);
/* A constant input computed now, as a leaf in memory (recipe/evaluate.h); NULL if it is omitted,
 * not constant, or too large. For operands that steer an operator, not for its data. */
fp_ex fp_in_leaf(fp_rule *c, int index);
/* The same for any recipe. */
fp_ex fp_compute(fp_rule *c, fp_ex x);
/* Its elements as plain integers; a count of -1 where fp_in_leaf gives NULL. */
fp_ints fp_in_ints(fp_rule *c, int index);
/* Its only element; false, leaving `value` alone, if that is not known. */
bool fp_in_int(fp_rule *c, int index, int64_t *value);
bool fp_in_real(fp_rule *c, int index, double *value);

typedef struct {
    int count; /* -1 if the input is omitted, or its length is unknown or above FP_MAX_ELEMENTS */
    const fp_dim *at;
} fp_elements;

/* Is it an integer or bool tensor of at most FP_MAX_ELEMENTS? */
bool fp_type_is_short(const fp_type *type);
/* An integer input's elements as expressions; opaque symbols where nothing is known. */
fp_elements fp_in_elements(fp_rule *c, int index);

/* Outputs. Setting one that the node omits does nothing. */

bool fp_has_out(const fp_rule *c, int index);
/* `rank` may be FP_NO_RANK. Fails on a negative dimension. */
FP_MUST_USE fp_status fp_set_out(fp_rule *c, int index, fp_dtype dtype, int rank,
                                 const fp_dim *dims);
FP_MUST_USE fp_status fp_set_out_type(fp_rule *c, int index, fp_type type);
/* A tensor of that rank whose dimensions are fresh opaque symbols. */
FP_MUST_USE fp_status fp_set_out_unknown(fp_rule *c, int index, fp_dtype dtype, int rank,
                                         const char *why);
/* For `lower`: the type and static shape that the output was given. */
const fp_type *fp_out(const fp_rule *c, int index);
fp_shape fp_out_shape(const fp_rule *c, int index);
/* Gives an output its recipe, cast and reshaped to its type. A NULL recipe fails with the
 * builder's reason. */
FP_MUST_USE fp_status fp_set_expr(fp_rule *c, int index, fp_ex x);

/* Common steps. */

/* Declines unless the input, if given, has from `least` to `most` axes. */
FP_MUST_USE fp_status fp_need_rank(fp_rule *c, int index, int least, int most);
/* Copies a type's dimensions to `dims`, and returns how many. */
int fp_copy_dims(fp_dim *dims, const fp_type *type);
/* An attribute that names a dtype; 0 stands for `fallback` too. FP_NO_DTYPE if we know no such. */
fp_dtype fp_dtype_attr(const fp_rule *c, const char *name, fp_dtype fallback);
/* The place of a string attribute among `words`, which end with NULL. The first is the default. */
FP_MUST_USE fp_status fp_word_attr(fp_rule *c, const char *name, const char *const *words,
                                   int *place);
/* The dtype that the row gives an output: input 0's, unless it has a rule for that. */
fp_dtype fp_out_dtype(const fp_rule *c, int output);
/* Turns an axis in [-rank, rank) into one in [0, rank). */
FP_MUST_USE fp_status fp_axis(fp_rule *c, int64_t axis, int rank, int *normal);
/* The "axis" attribute as an axis of input 0. */
FP_MUST_USE fp_status fp_axis_attr(fp_rule *c, int64_t fallback, int *axis);
/* A list of axes as a mask. Declines repeats. */
FP_MUST_USE fp_status fp_axes(fp_rule *c, fp_ints axes, int rank, uint32_t *mask);
/* Broadcasts `dims`, which has room for FP_MAX_RANK, with `other`, in place. */
FP_MUST_USE fp_status fp_broadcast(fp_rule *c, fp_dim *dims, int *rank, const fp_dim *other,
                                   int other_rank);
/* For two dimensions that must be equal: the better known. Rejects two different numbers. */
FP_MUST_USE fp_status fp_unify(fp_rule *c, fp_dim a, fp_dim b, fp_dim *both);

/* Ready-made rules. */

/* Output 0 has input 0's type. Copes with any rank. */
fp_status fp_shape_as_input(fp_rule *c);
/* The same in the row's dtype. */
fp_status fp_shape_converted(fp_rule *c);
/* Output 0 has the shape that all inputs broadcast to, and the row's dtype. */
fp_status fp_shape_broadcast(fp_rule *c);
/* Output 0 is a scalar of the row's dtype. */
fp_status fp_shape_scalar(fp_rule *c);
/* Output 0 has the shape in the "shape" attribute, and the row's dtype. */
fp_status fp_shape_stated(fp_rule *c);
/* Output 0 is input 0, cast and reshaped. */
fp_status fp_lower_as_input(fp_rule *c);
fp_dtype fp_dtype_bool(const fp_rule *c, int output);
fp_dtype fp_dtype_int64(const fp_rule *c, int output);
/* Input 0's dtype for output 0, and int64 for the others. */
fp_dtype fp_dtype_then_indices(const fp_rule *c, int output);

#endif
