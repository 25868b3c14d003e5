#include "viz/graph/arrows.h"

#include <string.h>

enum {
    MOST_ARROWS_OUT = 4, /* a mask that feeds every block would cost `dot` minutes */
    MINOR_RATIO = 16,    /* a flow this much smaller than a box's largest input is left out */
};

typedef struct {
    const fp_view *view;
    const bool *is_live; /* by value */
    const fp_panel *panel;
    fp_traffic *from; /* by position: into the box at hand */
    int *arrows_out;  /* by position */
    fp_arrows arrows;
} column;

static void find_flows(column *c, size_t index)
{
    const fp_view *view = c->view;
    const fp_panel_box *box = &c->panel->boxes.items[index];
    memset(c->from, 0, (index + 1) * sizeof *c->from);
    for (int place = box->first.begin; place < box->last.end; place++) {
        FP_EACH (value, view->nodes[view->modules->node_at[place]].inputs) {
            int maker = fp_place_of_maker(view, *value);
            size_t tail = (size_t)fp_panel_find(c->panel, maker) + 1;
            if (tail > index || (maker < 0 && view->values[*value].role != FP_ROLE_INPUT))
                continue;
            fp_traffic *flow = &c->from[tail];
            if (!flow->exists || view->values[*value].size_bytes > flow->bytes)
                flow->bytes = view->values[*value].size_bytes;
            flow->exists = true;
            flow->is_live |= c->is_live[*value];
        }
    }
}

static bool begins_before_and_crosses(const fp_arrow *a, const fp_arrow *b)
{
    return a->tail < b->tail && b->tail < a->head && a->head < b->head;
}

/* An arrow that would cross others on both sides of the column has no place: `dot` would weave it
 * between the boxes. */
static bool find_side(const column *c, fp_arrow *arrow)
{
    bool is_taken[2] = {false, false};
    FP_EACH (other, c->arrows)
        is_taken[other->is_left] |=
            begins_before_and_crosses(other, arrow) || begins_before_and_crosses(arrow, other);
    arrow->is_left = is_taken[false];
    return !is_taken[arrow->is_left];
}

/* Adds the arrows into a box that carry a live tensor, or else the others. */
static void add_arrows_into(column *c, size_t index, bool are_live)
{
    find_flows(c, index);
    int64_t largest = 0;
    for (size_t tail = 0; tail <= index; tail++)
        largest = fp_max(largest, c->from[tail].bytes);
    for (size_t tail = index + 1; tail-- > 0;) {
        fp_traffic flow = c->from[tail];
        if (flow.is_live != are_live)
            continue;
        fp_arrow arrow = {tail, index + 1, flow};
        int64_t least = tail == 0 ? largest : largest / MINOR_RATIO;
        bool matters = flow.exists && (flow.is_live || flow.bytes < 0 || flow.bytes >= least);
        if (tail == index ||
            (matters && c->arrows_out[tail]++ < MOST_ARROWS_OUT && find_side(c, &arrow)))
            FP_PUSH(c->view->arena, c->arrows, arrow);
    }
}

fp_arrows fp_arrows_of(const fp_view *view, const bool *is_live, const fp_panel *panel)
{
    size_t count = panel->boxes.count;
    column c = {view, is_live, panel, FP_NEW(view->arena, fp_traffic, count),
                FP_NEW(view->arena, int, count)};
    for (size_t index = 0; index < count; index++)
        add_arrows_into(&c, index, true);
    for (size_t index = 0; index < count; index++)
        add_arrows_into(&c, index, false);
    return c.arrows;
}
