/* Drops assertions about the dtype and device of a constant. Export puts one before every `to`, and
 * each held then; left in, it would keep a weight in the file beside its converted copy. */
#include "passes/aten.h"

fp_status fp_pass_aten_asserts(fp_pass *p)
{
    FP_EACH_NODE (node, p->graph) {
        const fp_value *subject = fp_node_input(node, 0);
        if (!node->is_pinned && node->input_count == 1 && node->output_count == 0 && subject &&
            subject->constant && fp_aten_node_is(node, "_assert_tensor_metadata")) {
            fp_node_remove(node);
            p->rewrites++;
        }
    }
    return FP_OK;
}
