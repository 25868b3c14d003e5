/* Export ends each torch.tensor(...) with detach_, which refuses a view. If its operand is folded
 * and it stays, it gets one, since PyTorch loads weights as views. detach gives the same result. */
#include "passes/aten/aten.h"

fp_status fp_pass_aten_detach(fp_pass *p)
{
    FP_EACH_NODE (node, p->graph) {
        const fp_value *operand = fp_node_input(node, 0);
        if (operand && operand->constant && fp_aten_node_is(node, "detach_")) {
            node->type = "detach.default";
            node->is_stale = true;
            p->rewrites++;
        }
    }
    return FP_OK;
}
