/* Joining tensors along an axis, and taking them apart. */
#include "ops/onnx/tensor/operands.h"

/* onnxruntime overlooks the shape of an empty input, so such a node may run after all. */
static fp_status excuse_if_empty(fp_rule *c, fp_status status)
{
    for (int i = 0; i < c->node->input_count; i++) {
        const fp_type *part = fp_in(c, i);
        if (part && fp_dim_is(fp_dim_product(c->dims, part->dims, part->rank), 0))
            return FP_DECLINE(c, "an empty input does not match the others");
    }
    return status;
}

static fp_status concat_shape(fp_rule *c)
{
    fp_status status = fp_shape_by_kind(c);
    return status == FP_INVALID ? excuse_if_empty(c, status) : status;
}

static fp_status concat_lower(fp_rule *c)
{
    int axis, count = c->node->input_count;
    FP_TRY(fp_axis_attr(c, 1, &axis));
    fp_ex *parts = FP_NEW(c->arena, fp_ex, count);
    for (int i = 0; i < count; i++)
        parts[i] = fp_in_expr(c, i);
    return fp_set_expr(c, 0, fp_ex_concat(c->b, parts, count, axis));
}

/* From opset 18 the last part may be shorter than the others. */
static fp_status even_sizes(fp_rule *c, fp_dim whole, fp_dim *sizes)
{
    int count = c->node->output_count;
    if (fp_attr_int(c->node, "num_outputs", count) != count)
        return FP_DECLINE(c, "num_outputs is not its number of outputs");
    fp_dim part = (c->node->version < 18 ? fp_dim_floor_div : fp_dim_ceil_div)(c->dims, whole,
                                                                               fp_dim_of(count));
    for (int i = 0; i < count; i++)
        sizes[i] = part;
    if (c->node->version >= 18)
        sizes[count - 1] =
            fp_dim_sub(c->dims, whole, fp_dim_mul(c->dims, part, fp_dim_of(count - 1)));
    return FP_OK;
}

static fp_status split_sizes(fp_rule *c, int axis, fp_dim *sizes)
{
    int count = c->node->output_count;
    fp_dim whole = fp_in(c, 0)->dims[axis], sum = fp_dim_of(0);
    fp_elements given = fp_list_elements(c, 1, "split");
    if (given.count == 0 || !fp_list_is_given(c, 1, "split")) {
        FP_TRY(even_sizes(c, whole, sizes));
        given = (fp_elements){count, sizes};
    }
    if (given.count >= 0 && given.count != count)
        return FP_REJECT(c, "it has %d sizes for %d outputs", given.count, count);
    for (int i = 0; i < count; i++) {
        bool known = given.count >= 0 && fp_dim_range(given.at[i]).low != INT64_MIN;
        sizes[i] = known ? given.at[i]
                         : fp_dim_at_most(c->dims, "Split's sizes are computed at run time", whole);
        sum = fp_dim_add(c->dims, sum, sizes[i]);
    }
    if (fp_dim_is_static(sum) && fp_dim_is_static(whole) && sum.n != whole.n)
        return FP_REJECT(c, "its parts add up to %" PRId64 ", but axis %d has size %" PRId64, sum.n,
                         axis, whole.n);
    return FP_OK;
}

static fp_status split_shape(fp_rule *c)
{
    int axis, count = c->node->output_count;
    FP_TRY(fp_axis_attr(c, 0, &axis));
    if (count == 0)
        return FP_REJECT(c, "it has no outputs");
    fp_dim *sizes = FP_NEW(c->arena, fp_dim, count);
    FP_TRY(split_sizes(c, axis, sizes));
    for (int i = 0; i < count; i++)
        FP_TRY(fp_set_out_resized(c, i, fp_in(c, 0)->dtype, axis, sizes[i]));
    return FP_OK;
}

static const fp_op rows[] = {
    {"Concat", 4, .in = {1, FP_MANY}, .kind = FP_KIND_CONCAT, .shape = concat_shape,
     .lower = concat_lower, .read = fp_read_axis_attr, .axis = 1},
    {"Split", 2, .in = {1, 2}, .kind = FP_KIND_SPLIT, .shape = split_shape,
     .lower = fp_lower_by_kind, .read = fp_read_axis_attr},
};

FP_FAMILY(fp_tensor_concat, "", rows);
