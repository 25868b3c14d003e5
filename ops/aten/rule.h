/* What ATen's rows work with. Arguments go by the names in PyTorch's schemas, and those left out
 * take its defaults. There are no shape rules: the archive records every result's type. */
#ifndef FP_OPS_ATEN_RULE_H
#define FP_OPS_ATEN_RULE_H

#include "ops/aten/dtypes.h"
#include "ops/lower/shorthand.h"

/* A row. Its name serves all overloads that have none of their own. */
#define ATEN(name, ...)                       \
    {                                         \
        name, .in = {0, FP_MANY}, __VA_ARGS__ \
    }

extern const fp_family fp_aten_arithmetic, fp_aten_functions, fp_aten_views, fp_aten_copies,
    fp_aten_factories, fp_aten_indexing, fp_aten_reductions, fp_aten_products, fp_aten_norms,
    fp_aten_windows, fp_aten_complex, fp_aten_quantizers, fp_aten_decomposed_quantizers,
    fp_aten_torchao_quantizers, fp_aten_export, fp_aten_uncomputed, fp_aten_higher_order,
    fp_aten_python_operators, fp_aten_torch_functions, fp_aten_math_functions, fp_aten_prims;

/* Arguments. As in recipe/build.h, NULL is a refusal whose reason the builder has. */

/* Is it given, and not None? */
bool fp_aten_has(const fp_rule *c, const char *name);
/* A tensor; or a Python number as a scalar of int64 or float64. */
fp_ex fp_aten_arg(fp_rule *c, const char *name);
/* Input 0, which is `self` or `input`. */
fp_ex fp_aten_self(fp_rule *c);
/* A list of tensors, with NULL for a None. Returns its length. */
int fp_aten_list(fp_rule *c, const char *name, fp_ex **items);
/* An argument converted to `dtype`, and then widened. */
fp_ex fp_aten_as(fp_rule *c, const char *name, fp_dtype dtype);
/* The same in output 0's dtype, in which PyTorch does arithmetic. */
fp_ex fp_aten_wide(fp_rule *c, const char *name);
/* A number that kernels take in the wide type, unrounded, such as `alpha`. */
fp_ex fp_aten_factor(fp_rule *c, const char *name, double fallback);
/* torch.result_type of two arguments. */
fp_dtype fp_aten_common_dtype(fp_rule *c, const char *first, const char *second);

/* Axes count from the end if negative. A scalar has one axis to name, as in PyTorch. */

FP_MUST_USE fp_status fp_aten_wrap(fp_rule *c, int64_t dim, int rank, int *axis);
/* Input 0, a scalar as a vector, and the axis of it that an argument names. */
FP_MUST_USE fp_status fp_aten_along(fp_rule *c, const char *name, int64_t fallback, fp_ex *x,
                                    int *axis);
/* The same with the mask of one axis or a list; of all if there is none, or the list is empty. */
FP_MUST_USE fp_status fp_aten_over(fp_rule *c, const char *name, fp_ex *x, uint32_t *axes);

/* Results. */

/* As PyTorch converts: to the narrow floats by way of float32. */
fp_ex fp_aten_cast(fp_builder *b, fp_ex x, fp_dtype dtype);
/* Gives an output, if the node has it, its recipe: converted, and reshaped to what is recorded. */
FP_MUST_USE fp_status fp_aten_set(fp_rule *c, int index, fp_ex x);
/* Gives output 0 a recipe that is broadcast to what is recorded. */
FP_MUST_USE fp_status fp_aten_fill(fp_rule *c, fp_ex x);
/* Output 0 is input 0, converted and reshaped. */
fp_status fp_aten_lower_same(fp_rule *c);
/* FP_NO_DTYPE, and rank 0, where a damaged file records no output 0. */
fp_dtype fp_aten_dtype_out(const fp_rule *c);
fp_shape fp_aten_shape_out(const fp_rule *c, int index);

#endif
