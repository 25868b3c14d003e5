/* If: each output has what its two branches have in common. */
#include "ops/infer.h"
#include "ops/onnx/control/control.h"

static fp_status infer_branch(fp_rule *c, const char *name, fp_graph **branch)
{
    const fp_attr *attr = fp_attr_find(c->node, name);
    if (!attr || attr->kind != FP_ATTR_GRAPHS || attr->count != 1)
        return FP_REJECT(c, "it has no %s", name);
    *branch = attr->graphs[0];
    if ((*branch)->inputs.count > 0 || (*branch)->outputs.count != (size_t)c->node->output_count)
        return FP_REJECT(c, "its %s has %zu inputs and %zu outputs, not 0 and %d", name,
                         (*branch)->inputs.count, (*branch)->outputs.count, c->node->output_count);
    return fp_infer(c->inference, *branch, c->err);
}

static fp_status if_shape(fp_rule *c)
{
    fp_graph *then, *otherwise;
    FP_TRY(infer_branch(c, "then_branch", &then));
    FP_TRY(infer_branch(c, "else_branch", &otherwise));
    int64_t truth;
    if (fp_in_int(c, 0, &truth))
        then = otherwise = truth ? then : otherwise;
    for (int i = 0; i < c->node->output_count; i++) {
        const fp_type *a = &then->outputs.items[i]->type, *b = &otherwise->outputs.items[i]->type;
        FP_TRY(fp_set_out_type(c, i, fp_type_join(c, a, b, "it depends on the branch taken")));
    }
    return FP_OK;
}

static const fp_op rows[] = {
    {"If", .since = 1, .in = {1, 1}, .flags = FP_ANY_RANK, .kind = FP_KIND_BRANCH,
     .shape = if_shape},
};

FP_FAMILY(fp_if_family, "", rows);
