#include "ops/kinds/meaning.h"

#include "ops/dialect.h"

/* The kinds whose operand and result say all. */
static bool needs_no_reading(fp_op_kind kind)
{
    return fp_kind_is_elementwise(kind) || kind == FP_KIND_IDENTITY || kind == FP_KIND_RESHAPE ||
           kind == FP_KIND_EXPAND || kind == FP_KIND_REPEAT || kind == FP_KIND_FILL;
}

fp_status fp_read_meaning(fp_rule *c, fp_meaning *m)
{
    const fp_op *op = c->node->op;
    const fp_type *result = fp_out(c, 0);
    m->kind = op->kind;
    m->x = fp_node_input(c->node, 0);
    m->weight = m->bias = NULL;
    m->result = result ? *result : FP_UNKNOWN_TYPE;
    m->axes = 0;
    m->total = FP_NO_TOTAL;
    m->takes_bias = m->wraps = false;
    m->sizer = NULL;
    if (!m->x && op->kind != FP_KIND_FILL)
        return FP_DECLINE(c, "it has no operand");
    if (!op->read && !needs_no_reading(op->kind))
        return FP_DECLINE(c, "its parameters are not understood");
    if (!op->read)
        return fp_kind_is_elementwise(op->kind)
                   ? fp_rules_of(c->node->graph->model)->read_operands(c, m)
                   : FP_OK;
    if (m->x && m->x->type.rank == FP_NO_RANK)
        return FP_DECLINE(c, "the shape of its input is not known");
    return op->read(c, m);
}

fp_rule *fp_inquire(fp_inquiry *q, const fp_node *node)
{
    fp_model *model = node->graph->model;
    q->builder = (fp_builder){model->arena, node->id};
    q->rule = (fp_rule){(fp_node *)node, model->arena, model->dims, &q->builder, &q->ignored};
    return &q->rule;
}

bool fp_node_meaning(const fp_node *node, fp_meaning *m)
{
    fp_inquiry q;
    return node->op && fp_read_meaning(fp_inquire(&q, node), m) == FP_OK;
}

fp_status fp_read_axis(fp_rule *c, int64_t axis, fp_meaning *m)
{
    int normal;
    FP_TRY(fp_axis(c, axis, m->x->type.rank, &normal));
    m->axes = 1U << normal;
    return FP_OK;
}
