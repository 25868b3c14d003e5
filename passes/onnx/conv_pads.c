/* A Conv pads its input with zeros itself, so it can do the work of a Pad that adds only those. */
#include <string.h>

#include "base/size.h"
#include "passes/onnx/onnx.h"

static bool pads_with_zeros(fp_pass *p, const fp_node *pad)
{
    const fp_value *fill = fp_node_input(pad, 2);
    return strcmp(fp_attr_text(pad, "mode", "constant"), "constant") == 0 &&
           fp_attr_float(pad, "value", 0) == 0 && (!fill || fp_constant_is_all(p, fill, 0));
}

/* Adds the Pad's amounts to `pads`, which are laid out as Conv's: all beginnings, then all ends. */
static bool add_amounts(fp_pass *p, const fp_node *pad, int rank, int64_t *pads)
{
    fp_ints amounts = fp_read_ints(p, pad, "pads", 1), axes = fp_read_ints(p, pad, "axes", 3);
    int64_t count = fp_node_input(pad, 3) ? axes.count : rank;
    if (count < 0 || (axes.count >= 0 && axes.count != count) || amounts.count != 2 * count)
        return false;
    for (int64_t i = 0; i < amounts.count; i++) {
        int64_t axis = axes.count < 0 ? i % count : axes.at[i % count];
        axis += axis < 0 ? rank : 0;
        if (amounts.at[i] == 0)
            continue;
        if (amounts.at[i] < 0 || amounts.at[i] > INT32_MAX || axis < 2 || axis >= rank)
            return false;
        int64_t *total = &pads[i / count * (rank - 2) + axis - 2];
        *total = fp_add_sat(*total, amounts.at[i]);
    }
    return true;
}

static bool absorb_pad(fp_pass *p, fp_node *node)
{
    const fp_node *pad = fp_producer(node, 0, "Pad");
    int rank = fp_input_type(node, 1)->rank;
    if (!pad || rank < 3 || strcmp(fp_attr_text(node, "auto_pad", "NOTSET"), "NOTSET") != 0 ||
        fp_is_quantized(fp_node_input(pad, 0)) || !pads_with_zeros(p, pad))
        return false;
    int64_t pads[2 * FP_MAX_RANK] = {0};
    fp_ints own = fp_attr_ints(node, "pads"), total = {2 * (rank - 2), pads};
    if (own.count >= 0 && own.count != total.count)
        return false;
    for (int64_t i = 0; i < own.count; i++)
        pads[i] = own.at[i];
    if (!add_amounts(p, pad, rank, pads))
        return false;
    fp_attr_set_ints(node, "pads", total);
    fp_rewire(p, node, 0, fp_node_input(pad, 0));
    return true;
}

const fp_rewrite fp_conv_pad_rewrites[] = {{"Conv", absorb_pad}, {0}};
