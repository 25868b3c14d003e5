/* An Unsqueeze that puts back the axes which a reduction, or a Gather of one index, has just
 * dropped. Either of them can keep those axes itself. */
#include <string.h>

#include "passes/onnx/onnx.h"

/* The axes as bits, or 0 if they are not known, repeat, or do not fit the rank. */
static uint32_t mask_of(fp_ints axes, int rank)
{
    uint32_t mask = 0;
    for (int64_t i = 0; i < axes.count; i++) {
        if (axes.at[i] < -rank || axes.at[i] >= rank)
            return 0;
        uint32_t bit = 1U << (axes.at[i] < 0 ? axes.at[i] + rank : axes.at[i]);
        if (mask & bit)
            return 0;
        mask |= bit;
    }
    return mask;
}

/* Does the Unsqueeze add just these axes of what `inner` reads? */
static bool restores(fp_pass *p, const fp_node *unsqueeze, const fp_node *inner, fp_ints dropped)
{
    int rank = fp_input_type(inner, 0)->rank;
    if (rank <= 0 || rank != unsqueeze->outputs[0]->type.rank)
        return false;
    uint32_t mask = mask_of(dropped, rank);
    return mask && mask == mask_of(fp_read_ints(p, unsqueeze, "axes", 1), rank);
}

static bool gather_a_list(fp_pass *p, fp_node *node)
{
    const fp_node *gather = fp_sole_producer(node, 0, "Gather");
    if (!gather || fp_input_type(gather, 1)->rank != 0)
        return false;
    int64_t axis = fp_attr_int(gather, "axis", 0);
    fp_ints index = fp_read_ints(p, gather, "indices", 1);
    if (index.count != 1 || !restores(p, node, gather, (fp_ints){1, &axis}))
        return false;
    fp_value *list = fp_emit_ints(node, fp_derived_name(fp_node_input(gather, 1), "list"), index);
    fp_attr_set_int(fp_replace_node(p, node, "Gather", FP_INPUTS(fp_node_input(gather, 0), list)),
                    "axis", axis);
    return true;
}

static bool reduce_with_keepdims(fp_pass *p, fp_node *node)
{
    fp_node *reduce = fp_sole_producer(node, 0, NULL);
    if (!reduce || *reduce->domain || strncmp(reduce->type, "Reduce", strlen("Reduce")) != 0 ||
        fp_attr_int(reduce, "keepdims", 1) ||
        !restores(p, node, reduce, fp_read_ints(p, reduce, "axes", 1)))
        return false;
    fp_attr_set_int(reduce, "keepdims", 1);
    fp_take_over(p, reduce, node);
    return true;
}

const fp_rewrite fp_kept_axis_rewrites[] = {
    {"Unsqueeze", gather_a_list},
    {"Unsqueeze", reduce_with_keepdims},
    {0},
};
