/* ONNX as a dialect: values never change, and a row's flags are all that there is to say. */
#include "ops/dialect.h"

static void identify(const fp_op_table *table, fp_node *node)
{
    node->op = fp_op_find(table, node);
    node->flags = node->op ? node->op->flags : 0;
}

const fp_dialect_rules fp_onnx_rules = {.identify = identify};
