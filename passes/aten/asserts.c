/* Drops assertions that are known to hold. Export puts one about dtype and device before every
 * `to`. On a constant, it would keep a weight in the file beside its converted copy. On any other
 * result of a node, it says what the graph's own inputs have settled, and would keep casts from
 * merging. Those on the inputs stay. */
#include "passes/aten/aten.h"

static bool is_known_to_hold(fp_pass *p, const fp_node *node)
{
    const fp_value *subject = fp_node_input(node, 0);
    if (node->input_count != 1 || node->output_count != 0 || !subject)
        return false;
    bool is_settled =
        subject->constant || (subject->producer && !p->settings->no_rewrite &&
                              !fp_attr_find(node, "size") && !fp_attr_find(node, "stride"));
    return (is_settled && fp_aten_node_is(node, "_assert_tensor_metadata")) ||
           (fp_aten_node_is(node, "_assert_async") && fp_constant_is_all(p, subject, 1));
}

fp_status fp_pass_aten_asserts(fp_pass *p)
{
    FP_EACH_NODE (node, p->graph) {
        if (!node->is_pinned && is_known_to_hold(p, node)) {
            fp_node_remove(node);
            p->rewrites++;
        }
    }
    return FP_OK;
}
