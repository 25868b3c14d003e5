/* One Slice for two that cut different axes, and one Concat for two along the same axis. */
#include "passes/list.h"

enum { STARTS, ENDS, AXES, STEPS, LISTS, LISTS_AS_INPUTS_SINCE = 10, MAX_PARTS = 64 };

static const char *const list_names[LISTS] = {"starts", "ends", "axes", "steps"};

/* Appends the node's cuts, provided that they are constant and fall on axes not yet in `mask`. */
static bool add_cuts(fp_pass *p, const fp_node *node, fp_shape *cuts, uint32_t *mask)
{
    int rank = fp_input_type(node, 0)->rank;
    fp_ints lists[LISTS];
    for (int k = 0; k < LISTS; k++) {
        lists[k] = fp_read_ints(p, node, list_names[k], k + 1);
        bool is_default = k >= AXES && !fp_node_input(node, k + 1) && lists[k].count < 0;
        if (!is_default && (lists[k].count < 0 || lists[k].count != lists[STARTS].count))
            return false;
    }
    for (int64_t i = 0; i < lists[STARTS].count; i++) {
        int64_t axis = lists[AXES].count < 0 ? i : lists[AXES].at[i];
        axis += axis < 0 ? rank : 0;
        if (axis < 0 || axis >= rank || (*mask >> axis & 1))
            return false;
        *mask |= 1U << axis;
        const int64_t cut[LISTS] = {lists[STARTS].at[i], lists[ENDS].at[i], axis,
                                    lists[STEPS].count < 0 ? 1 : lists[STEPS].at[i]};
        for (int k = 0; k < LISTS; k++)
            cuts[k].dims[cuts[k].rank++] = cut[k];
    }
    return true;
}

static bool merge_slices(fp_pass *p, fp_node *node)
{
    const fp_node *inner = fp_producer(node, 0, "Slice");
    fp_shape cuts[LISTS] = {0};
    uint32_t mask = 0;
    if (!inner || node->version < LISTS_AS_INPUTS_SINCE || !add_cuts(p, inner, cuts, &mask) ||
        !add_cuts(p, node, cuts, &mask))
        return false;
    fp_value *inputs[1 + LISTS] = {fp_node_input(inner, 0)};
    for (int k = 0; k < LISTS; k++)
        inputs[1 + k] = fp_emit_ints(node, fp_derived_name(node->outputs[0], list_names[k]),
                                     (fp_ints){cuts[k].rank, cuts[k].dims});
    fp_replace_node(p, node, "Slice", 1 + LISTS, inputs);
    return true;
}

static int64_t concat_axis(const fp_node *node)
{
    int64_t axis = fp_attr_int(node, "axis", 0);
    int rank = node->outputs[0]->type.rank;
    return axis < 0 && rank > 0 ? axis + rank : axis;
}

/* The limit on parts keeps a long chain linear. A constant part is better folded. */
static bool merge_concats(fp_pass *p, fp_node *node)
{
    for (int at = 0; at < node->input_count && node->input_count < MAX_PARTS; at++) {
        const fp_node *inner = fp_sole_producer(node, at, "Concat");
        if (!inner || inner->outputs[0]->constant || concat_axis(inner) != concat_axis(node) ||
            inner->input_count > MAX_PARTS - node->input_count)
            continue;
        fp_value *parts[MAX_PARTS];
        int count = 0;
        for (int i = 0; i < node->input_count; i++)
            for (int j = 0; j < (i == at ? inner->input_count : 1); j++)
                parts[count++] = i == at ? fp_node_input(inner, j) : fp_node_input(node, i);
        int64_t axis = fp_attr_int(node, "axis", 0);
        fp_set_int(fp_replace_node(p, node, "Concat", count, parts), "axis", axis);
        return true;
    }
    return false;
}

const fp_rewrite fp_slice_rewrites[] = {{"Slice", merge_slices}, {"Concat", merge_concats}, {0}};
