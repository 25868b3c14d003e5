/* Judges what a rewrite has added, before it changes anything. */
#include <string.h>

#include "ops/onnx/opsets.h"
#include "passes/range.h"
#include "passes/rewrite.h"

/* The first of the nodes that the rewrite has added, or the node that they stand before. */
static fp_node *first_added(const fp_edit *edit)
{
    fp_node *node = edit->at;
    while (node->prev && node->prev->id >= edit->first_id)
        node = node->prev;
    return node;
}

/* Nothing is computed yet, so that even a short result shows the recipe that makes it. */
static bool infer_on_paper(fp_pass *p, fp_node *node)
{
    if (!node->is_stale)
        return true;
    int64_t spare_bytes = p->inference->spare_bytes;
    p->inference->spare_bytes = 0;
    fp_error ignored;
    fp_status status = fp_infer_node(p->inference, node, &ignored);
    p->inference->spare_bytes = spare_bytes;
    node->is_stale = true;
    return status == FP_OK;
}

static bool is_in_opset(const fp_model *model, const char *type, int count, fp_value *const *inputs)
{
    int data = strcmp(type, "Where") == 0;
    /* A Constant always becomes a weight. */
    return model->dialect != FP_ONNX || count <= data || !inputs[data] ||
           fp_opset_has(model, type, &inputs[data]->type);
}

static bool node_is_in_opset(const fp_node *node)
{
    const fp_model *model = node->graph->model;
    if (node->is_pinned) /* it only holds a value until the rewrite ends */
        return true;
    return is_in_opset(model, node->type,
                       FP_INPUTS(fp_node_input(node, 0), fp_node_input(node, 1))) &&
           (!fp_node_is(node, "Cast") || is_in_opset(model, "Cast", 1, node->outputs));
}

static bool are_additions_sound(fp_pass *p)
{
    bool computes = false;
    for (fp_node *node = first_added(&p->edit); node != p->edit.at; node = node->next) {
        if (node->origin) /* a copy of one of the file's own */
            continue;
        if (!infer_on_paper(p, node) || !node_is_in_opset(node))
            return false;
        computes |=
            node->is_stale && node->input_count > 0 && !fp_kind_moves_elements(fp_node_kind(node));
        const fp_value *result = fp_node_output(node, 0);
        if (computes && result && result->constant && !fp_value_is_read(result) &&
            !fp_weight_is_in_range(p->scratch, result->constant))
            return false;
    }
    return true;
}

bool fp_admit(fp_pass *p, const char *type, int count, fp_value *const *inputs)
{
    fp_edit *edit = &p->edit;
    if (edit->state == FP_EDIT_OPEN) {
        bool is_sound =
            are_additions_sound(p) && (!type || is_in_opset(p->graph->model, type, count, inputs));
        edit->state = is_sound ? FP_EDIT_ADMITTED : FP_EDIT_REFUSED;
    }
    return edit->state != FP_EDIT_REFUSED;
}

fp_edit fp_begin_edit(fp_pass *p, fp_node *at)
{
    fp_edit outer = p->edit;
    p->edit = (fp_edit){FP_EDIT_OPEN, at, p->graph->model->node_ids};
    return outer;
}

bool fp_end_edit(fp_pass *p, fp_edit outer)
{
    fp_edit edit = p->edit;
    p->edit = outer;
    if (edit.state != FP_EDIT_REFUSED)
        return true;
    while (edit.at->prev && edit.at->prev->id >= edit.first_id)
        fp_node_remove(edit.at->prev);
    return false;
}
