/* Operands and attributes that several of this folder's operators read alike. */
#include "ops/onnx/tensor/operands.h"

bool fp_list_is_given(const fp_rule *c, int index, const char *attribute)
{
    return fp_has_in(c, index) || fp_attr_ints(c->node, attribute).count >= 0;
}

fp_ints fp_list_ints(fp_rule *c, int index, const char *attribute)
{
    return fp_has_in(c, index) ? fp_in_ints(c, index) : fp_attr_ints(c->node, attribute);
}

fp_elements fp_list_elements(fp_rule *c, int index, const char *attribute)
{
    fp_elements elements = fp_in_elements(c, index);
    if (elements.count >= 0)
        return elements;
    fp_ints list = fp_list_ints(c, index, attribute);
    if (list.count < 0 || list.count > INT_MAX)
        return elements;
    fp_dim *at = FP_NEW(c->arena, fp_dim, list.count);
    for (int64_t i = 0; i < list.count; i++)
        at[i] = fp_dim_of(list.at[i]);
    return (fp_elements){(int)list.count, at};
}

fp_status fp_in_sizes(fp_rule *c, int index, fp_elements *sizes)
{
    *sizes = fp_in_elements(c, index);
    if (sizes->count < 0)
        return FP_DECLINE(c, "the length of its shape operand is not known");
    if (sizes->count > FP_MAX_RANK)
        return FP_DECLINE(c, "rank %d is above %d", sizes->count, FP_MAX_RANK);
    return FP_OK;
}

fp_dim fp_in_element(fp_rule *c, int index)
{
    fp_elements elements = fp_in_elements(c, index);
    return elements.count == 1 ? elements.at[0]
                               : fp_dim_any_integer(c->dims, "it depends on a run-time value");
}

fp_status fp_axis_list(fp_rule *c, fp_ints list, int fallback_count, int rank, fp_shape *axes)
{
    int64_t count = list.count < 0 ? fallback_count : list.count;
    if (count > rank)
        return FP_REJECT(c, "%" PRId64 " axes do not fit rank %d", count, rank);
    uint32_t mask;
    FP_TRY(fp_axes(c, list, rank, &mask));
    axes->rank = (int)count;
    for (int i = 0; i < count; i++)
        axes->dims[i] = list.count < 0 ? i : (list.at[i] + rank) % rank;
    return FP_OK;
}

fp_dtype fp_dtype_chosen(const fp_rule *c, int output)
{
    (void)output;
    return fp_dtype_attr(c, "dtype", fp_in(c, 0)->dtype);
}

fp_dtype fp_dtype_stated(const fp_rule *c, int output)
{
    return output == 0 ? c->node->op->result_dtype : FP_I64;
}

fp_status fp_read_axis_attr(fp_rule *c, fp_meaning *m)
{
    return fp_read_axis(c, fp_attr_int(c->node, "axis", c->node->op->axis), m);
}
