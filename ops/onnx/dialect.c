/* ONNX as a dialect: values never change, and a row's flags are all that there is to say. */
#include "ops/dialect.h"

static void identify(const fp_op_table *table, fp_node *node)
{
    node->op = fp_op_find(table, node);
    node->flags = node->op ? node->op->flags : 0;
}

static fp_status read_operands(fp_rule *c, fp_meaning *m)
{
    for (int i = 0; i < (int)FP_COUNT(m->operands); i++)
        m->operands[i] = (fp_operand){fp_node_input(c->node, i)};
    return FP_OK;
}

const fp_dialect_rules fp_onnx_rules = {.identify = identify, .read_operands = read_operands};
