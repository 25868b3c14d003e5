/* Judges what a rewrite has added, before it changes anything. */
#include "ops/dialect.h"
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
    if (node->op || !node->is_stale)
        return true;
    int64_t spare_bytes = p->inference->spare_bytes;
    p->inference->spare_bytes = 0;
    fp_error ignored;
    fp_status status = fp_infer_node(p->inference, node, &ignored);
    p->inference->spare_bytes = spare_bytes;
    node->is_stale = true;
    return status == FP_OK;
}

bool fp_infer_additions(fp_pass *p)
{
    fp_node *first = p->edit.at;
    while (first->prev && first->prev->id >= p->edit.first_id && !first->prev->op)
        first = first->prev;
    for (fp_node *node = first; node != p->edit.at; node = node->next)
        if (!infer_on_paper(p, node))
            return false;
    return true;
}

static bool are_additions_sound(fp_pass *p)
{
    const fp_model *model = p->graph->model;
    bool (*allows)(const fp_node *) = fp_rules_of(model)->allows;
    bool has_elements = !model->lacks_data && !model->cannot_fold; /* else it is only planned */
    bool computes = false;
    for (fp_node *node = first_added(&p->edit); node != p->edit.at; node = node->next) {
        const fp_value *result = fp_node_output(node, 0);
        if (node->origin) /* a copy of one of the file's own */
            continue;
        /* One without a result is to take another's. A pinned one only holds a value for now. */
        if ((result && !infer_on_paper(p, node)) || (allows && !node->is_pinned && !allows(node)))
            return false;
        computes |=
            node->is_stale && node->input_count > 0 && !fp_kind_moves_elements(fp_node_kind(node));
        if (computes && result && result->constant && !fp_value_is_read(result) && has_elements &&
            !fp_weight_is_in_range(p->scratch, result->constant))
            return false;
    }
    return true;
}

bool fp_admit(fp_pass *p)
{
    if (p->edit.state == FP_EDIT_OPEN)
        p->edit.state = are_additions_sound(p) ? FP_EDIT_ADMITTED : FP_EDIT_REFUSED;
    return p->edit.state != FP_EDIT_REFUSED;
}

bool fp_refuse(fp_pass *p)
{
    p->edit.state = FP_EDIT_REFUSED;
    return false;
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
