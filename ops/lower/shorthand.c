/* Checked reading of inputs and attributes, for the rules of this folder. */
#include "ops/lower/shorthand.h"

fp_status fp_nn_need_floats(fp_rule *c)
{
    fp_dtype dtype = fp_in(c, 0)->dtype;
    if (!fp_dtype_is_float(dtype))
        return FP_DECLINE(c, "runtimes differ on its result in %s", fp_dtype_name(dtype));
    return FP_OK;
}

fp_status fp_nn_count_attr(fp_rule *c, const char *name, int64_t fallback, int64_t *count)
{
    *count = fp_attr_int(c->node, name, fallback);
    if (*count < 1 || *count > INT32_MAX)
        return FP_DECLINE(c, "attribute '%s' is missing or out of range", name);
    return FP_OK;
}

fp_dtype fp_nn_in_dtype(const fp_rule *c, int index)
{
    return fp_has_in(c, index) ? fp_in(c, index)->dtype : FP_NO_DTYPE;
}

fp_dim fp_nn_in_size(fp_rule *c, int index)
{
    fp_elements elements = fp_in_elements(c, index);
    if (elements.count == 1)
        return elements.at[0];
    return fp_dim_unknown(c->dims, "it is given at run time");
}

fp_dtype fp_nn_dtype_int32(const fp_rule *c, int output)
{
    (void)c, (void)output;
    return FP_I32;
}

fp_status fp_nn_shape_twice(fp_rule *c)
{
    FP_TRY(fp_set_out_type(c, 1, *fp_in(c, 0)));
    return fp_shape_as_input(c);
}
