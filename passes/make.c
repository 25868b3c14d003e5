/* Adding nodes by their meaning, in whichever dialect the model is. */
#include "ops/dialect.h"
#include "passes/rewrite.h"

fp_value *fp_make(fp_pass *p, const char *role, const fp_meaning *m)
{
    if (p->edit.state == FP_EDIT_REFUSED)
        return NULL;
    fp_node *node = fp_rules_of(p->graph->model)->build(p->edit.at, m);
    fp_value *result = node ? fp_value_new(p->graph, fp_derived_name(m->x, role)) : NULL;
    if (node)
        fp_node_set_output(node, 0, result);
    if (node && fp_infer_additions(p) && result->type.rank != FP_NO_RANK)
        return result;
    fp_refuse(p);
    return NULL;
}

fp_value *fp_make_binary(fp_pass *p, const char *role, fp_op_kind kind, fp_value *x, fp_operand y)
{
    return fp_make(p, role, &(fp_meaning){kind, x, .operands = {{x}, y}});
}

fp_value *fp_make_product(fp_pass *p, const char *role, fp_value *x, fp_value *y)
{
    return fp_make(p, role, &(fp_meaning){FP_KIND_PRODUCT, x, y, .product.alpha = 1});
}

fp_value *fp_make_cast(fp_pass *p, fp_value *x, fp_dtype dtype)
{
    if (!x || x->type.dtype == dtype)
        return x;
    return fp_make(p, fp_dtype_name(dtype), &(fp_meaning){FP_KIND_CAST, x, .result.dtype = dtype});
}

fp_value *fp_make_reshape(fp_pass *p, fp_value *x, fp_shape shape)
{
    fp_type result = fp_type_static(p->scratch, FP_NO_DTYPE, &shape);
    if (!x || fp_type_same_shape(&x->type, &result))
        return x;
    return fp_make(p, "reshaped", &(fp_meaning){FP_KIND_RESHAPE, x, .result = result});
}

fp_value *fp_make_transposed_if(fp_pass *p, bool transposes, fp_value *matrix)
{
    fp_meaning m = {FP_KIND_TRANSPOSE, matrix, .order = {2, {1, 0}}};
    return transposes ? fp_make(p, "transposed", &m) : matrix;
}
