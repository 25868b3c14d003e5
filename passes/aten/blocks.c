/* Moves constants out of no_grad blocks, so that they fold together with what reads them outside.
 * Gradient mode changes no value, and nodes under autocast are pinned and so never constant. A
 * block that is left with nothing to return is dead code. */
#include "passes/aten/aten.h"

static bool can_move_out(const fp_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (!node->outputs[i] || !node->outputs[i]->constant)
            return false;
    for (int i = 0; i < node->input_count; i++)
        if (fp_node_input(node, i) && fp_node_input(node, i)->graph == node->graph)
            return false;
    return node->output_count > 0;
}

/* What has moved out is no longer returned: an alias of it stands for the block's result. */
static void drop_moved_results(fp_node *block, fp_graph *body)
{
    size_t kept = 0;
    for (size_t i = 0; i < body->outputs.count; i++) {
        fp_value *inner = body->outputs.items[i], *outer = block->outputs[i];
        if (inner->graph == body) {
            body->outputs.items[kept] = inner;
            block->outputs[kept++] = outer;
            continue;
        }
        inner->is_output = false;
        fp_node_set_output(fp_aten_node(block->graph, block, "alias.default", inner), 0, outer);
    }
    body->outputs.count = kept;
    block->output_count = (int)kept;
}

static void move_constants_out(fp_pass *p, fp_node *block, fp_graph *body)
{
    /* One that stays for its effects has to return something. */
    bool keeps_results = !fp_node_is_pure(block);
    for (fp_node *node = body->first, *next; node; node = next) {
        next = node->next;
        bool is_returned = false;
        for (int i = 0; i < node->output_count; i++)
            is_returned |= node->outputs[i] && node->outputs[i]->is_output;
        if (can_move_out(node) && !(is_returned && keeps_results)) {
            fp_node_move(node, block->graph, block);
            p->rewrites++;
        }
    }
    drop_moved_results(block, body);
}

fp_status fp_pass_aten_blocks(fp_pass *p)
{
    FP_EACH_NODE (node, p->graph)
        if (fp_node_kind(node) == FP_KIND_BLOCK && fp_node_can_change(node))
            move_constants_out(p, node, fp_node_subgraph(node, 0));
    return FP_OK;
}
