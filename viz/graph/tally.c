#include "viz/graph/tally.h"

#include <limits.h>
#include <string.h>

static void count_node(fp_picture *picture, const fp_plan_node *node, fp_tally *t)
{
    t->nodes++;
    FP_EACH (id, node->inputs) {
        const fp_plan_value *value = &picture->view->values[*id];
        if (!fp_role_is_weight(value->role) || picture->counted_in[*id] == picture->cards)
            continue;
        picture->counted_in[*id] = picture->cards;
        t->weight_bytes = fp_add_sat(t->weight_bytes, fp_max(value->size_bytes, 0));
        t->folded += value->role == FP_ROLE_FOLDED;
    }
    FP_EACH (id, node->outputs) {
        t->unknown += picture->view->values[*id].certainty == FP_UNKNOWN;
        t->bounded += picture->view->values[*id].certainty == FP_UPPER_BOUND;
    }
}

static void count_step(const fp_picture *picture, int step, fp_tally *t)
{
    const fp_view *view = picture->view;
    const fp_plan_run *run = &view->plan->run;
    t->first_step = (int)fp_min(t->first_step, step);
    t->last_step = (int)fp_max(t->last_step, step);
    if (step == view->peak_step || fp_step_bytes(view, step) > fp_step_bytes(view, t->worst_step))
        t->worst_step = step;
    t->workspace_bytes = fp_max(t->workspace_bytes, run->steps.items[step].workspace_bytes);
    t->is_incomplete |= view->is_incomplete[step];
    if (picture->partition_of) {
        int partition = picture->partition_of[run->order.items[step]];
        t->first_partition = (int)fp_min(t->first_partition, partition);
        t->last_partition = (int)fp_max(t->last_partition, partition);
    }
    if (view->diff) {
        t->old_bytes = fp_max(t->old_bytes, view->diff->steps[step].bytes);
        t->weight_growth = fp_add_sat(t->weight_growth, view->diff->steps[step].weight_growth);
    }
}

static bool is_inside(const fp_panel_box *box, const fp_region_place *region)
{
    return fp_box_holds(box, region->begin) && fp_box_holds(box, region->end - 1);
}

static void count_regions(const fp_view *view, const fp_panel_box *box, fp_tally *t)
{
    const fp_region_place *places = view->modules->regions;
    for (int i = 0; i < (int)view->plan->fold.chunks.count; i++) {
        const fp_chunk_piece *outer = fp_outer_piece(view, &(fp_chunk_piece){i});
        if (!is_inside(box, &places[i]) || (outer && is_inside(box, &places[outer->chunk])))
            continue;
        if (t->region_count < FP_REGIONS_NAMED)
            t->regions[t->region_count] = i;
        t->is_one_region =
            ++t->region_count == 1 && places[i].end - places[i].begin == fp_box_size(box);
    }
}

static bool is_same_line(const fp_source_line *a, const fp_source_line *b)
{
    return a && b && a->line == b->line && strcmp(a->file, b->file) == 0;
}

fp_tally fp_tally_of(fp_picture *picture, const fp_panel_box *box)
{
    const fp_view *view = picture->view;
    const fp_source_line *source = view->nodes[view->modules->node_at[box->first.begin]].source;
    fp_tally t = {.first_step = INT_MAX,
                  .worst_step = fp_step_at(view, box->first.begin),
                  .first_partition = INT_MAX,
                  .has_one_source = true,
                  .old_bytes = FP_NO_SIZE};
    picture->cards++;
    for (int place = box->first.begin; place < box->last.end; place++) {
        int node = view->modules->node_at[place];
        count_step(picture, view->step_of[node], &t);
        /* What only cuts or joins a region's pieces comes from no line of the model. */
        t.has_one_source &= is_same_line(source, view->nodes[node].source) &&
                            (*view->nodes[node].name || !view->nodes[node].piece);
        do
            count_node(picture, &view->nodes[node], &t);
        while (++node < view->node_count && view->step_of[node] < 0);
    }
    FP_EACH (kept, view->plan->fold.kept)
        t.kept += fp_box_holds(box, view->modules->place_of[kept->node]);
    count_regions(view, box, &t);
    return t;
}
