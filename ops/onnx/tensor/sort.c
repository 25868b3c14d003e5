/* TopK. */
#include "ops/lower/formulas.h"
#include "ops/lower/indexing.h"
#include "ops/onnx/tensor/operands.h"

static fp_status top_shape(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0);
    int axis;
    FP_TRY(fp_axis_attr(c, -1, &axis));
    fp_dim size = x->dims[axis];
    fp_dim k = fp_has_in(c, 1) ? fp_in_element(c, 1) : fp_dim_of(fp_attr_int(c->node, "k", -1));
    if (fp_dim_range(k).low == INT64_MIN)
        k = fp_dim_at_most(c->dims, "TopK's k is computed at run time", size);
    if (fp_dim_is_static(k) && fp_dim_is_static(size) && k.n > size.n)
        return FP_REJECT(c, "k is %" PRId64 ", but axis %d has size %" PRId64, k.n, axis, size.n);
    FP_TRY(fp_set_out_resized(c, 0, x->dtype, axis, k));
    return fp_set_out_resized(c, 1, FP_I64, axis, k);
}

static fp_status top_lower(fp_rule *c)
{
    int axis;
    FP_TRY(fp_axis_attr(c, -1, &axis));
    int64_t k = fp_out_shape(c, fp_has_out(c, 0) ? 0 : 1).dims[axis];
    if (k > 1 && !fp_attr_int(c->node, "sorted", 1))
        return FP_DECLINE(c, "the order of its results is the runtime's choice");
    fp_ex x = fp_nn_not_nan(c->b, fp_in_expr(c, 0)); /* runtimes rank a NaN differently */
    fp_sorted top = fp_ex_sort(c->b, x, axis, k, fp_attr_int(c->node, "largest", 1));
    FP_TRY(fp_set_expr(c, 0, top.values));
    return fp_set_expr(c, 1, top.places);
}

static const fp_op rows[] = {
    {"TopK", 1, .in = {1, 2}, .kind = FP_KIND_SORT, .shape = top_shape,
     .dtype = fp_dtype_then_indices, .lower = top_lower},
};

FP_FAMILY(fp_tensor_sort, "", rows);
