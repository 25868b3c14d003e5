/* Decides which modules to open and which neighbours to merge. It holds a few dozen boxes at a
 * time, however many nodes there are. */
#include "viz/graph/outline.h"

#include <math.h>
#include <string.h>

enum {
    MOST_PANELS = 3,
    MOST_BOXES = 8,         /* in a panel: what a laptop's screen holds */
    MOST_BOXES_ASKED = 500, /* under --depth: what `dot` lays out in a few seconds */
    SPARE_BOXES = 64,       /* held beyond the limit, so that merging has a choice */
    FEW_CHILDREN = 3,       /* too few for a panel of their own */
    MOST_LEVELS = 32,
};

typedef struct {
    const fp_view *view;
    const fp_live *live;
    fp_panel *panel;
    int focus; /* a node */
    int limit; /* of boxes */
    int room;  /* for boxes that opening a module would add */
    int depth; /* levels to open whatever the room; 0 for none */
    bool is_first;
    bool is_last; /* no panel follows, so open all the way to the focus */
} builder;

static bool holds(const fp_part *part, int node)
{
    return node >= part->begin && node < part->end;
}

/* The focus outranks the makers of what is live there and its neighbours, and they all others. But
 * the first panel is for the model's shape, so lone operators there are left to the second. */
static double standing_of(const builder *b, const fp_part *part)
{
    double unit = b->panel->whole.bulk + b->panel->whole.node_count;
    double standing = part->bulk + part->node_count + (part->node_count > 1 ? unit / 40 : 0);
    if (b->is_first && part->node_count == 1)
        return standing;
    if (holds(part, b->focus))
        return 1000 * unit;
    if (part->end == b->focus || part->begin == b->focus + 1)
        standing += unit / 4;
    for (int i = 0; i < b->live->count; i++) {
        int value = b->live->items[i].value;
        if (value >= 0 && holds(part, b->view->producer[value]))
            standing += 4 * unit * (double)fp_max(b->live->items[i].buffer->size_bytes, 0) /
                        (double)fp_max(fp_step_bytes(b->view, b->view->focus_step), 1);
    }
    return standing;
}

/* Merges a box with the next. */
static void merge(fp_panel *panel, fp_panel_box *box)
{
    const fp_panel_box *last = &panel->boxes.items[--panel->boxes.count];
    const fp_panel_box *next = box + 1;
    box->last = next->last;
    if (next->chief.bulk > box->chief.bulk)
        box->chief = next->chief;
    box->part_count += next->part_count;
    box->node_count += next->node_count;
    box->bulk += next->bulk;
    box->standing += next->standing;
    memmove(box + 1, box + 2, (size_t)(last - next) * sizeof *box);
}

/* The first of the two neighbours with least standing, of at least two boxes. */
static fp_panel_box *least_pair(const fp_panel *panel)
{
    fp_panel_box *least = panel->boxes.items, *last = least + panel->boxes.count - 1;
    for (fp_panel_box *box = least; box < last; box++)
        if (box[0].standing + box[1].standing < least[0].standing + least[1].standing)
            least = box;
    return least;
}

/* Merges down to the limit. An overview also merges trifles, such as the making of a mask. */
static void thin_out(const builder *b)
{
    fp_panel *panel = b->panel;
    bool is_overview = b->is_first && b->depth == 0 && panel->whole.node_count > b->limit;
    while (panel->boxes.count > 1) {
        fp_panel_box *pair = least_pair(panel);
        bool is_negligible = pair[0].standing + pair[1].standing < panel->whole.bulk / 200;
        if (panel->boxes.count <= (size_t)b->limit && !(is_overview && is_negligible))
            return;
        merge(panel, pair);
    }
}

static void add_box(builder *b, fp_part part)
{
    FP_PUSH(b->view->arena, b->panel->boxes,
            (fp_panel_box){part, part, part, 1, part.node_count, part.bulk, standing_of(b, &part)});
    if (b->panel->boxes.count > (size_t)b->limit + SPARE_BOXES)
        merge(b->panel, least_pair(b->panel));
}

/* Where the names of a part's children begin in their paths. */
static int inner_skip(const fp_part *part)
{
    return part->copies > 1 ? part->name_begin : part->name_end ? part->name_end + 1 : 0;
}

static fp_part child_at(const fp_view *view, const fp_part *parent, int at)
{
    return fp_next_part(view, at, parent->end, inner_skip(parent), parent->copies == 1);
}

/* Stops counting once past the limit. */
static int count_children(const builder *b, const fp_part *parent)
{
    int count = 0;
    for (int at = parent->begin; at < parent->end && count <= b->limit; count++)
        at = child_at(b->view, parent, at).end;
    return count;
}

static bool is_most_of_panel(const builder *b, const fp_part *part, double share)
{
    return part->copies == 1 && part->node_count >= share * b->panel->whole.node_count;
}

static bool should_open(builder *b, const fp_part *part, int level)
{
    if (part->node_count == 1)
        return false;
    if (b->depth > 0)
        return level < b->depth || is_most_of_panel(b, part, 0.97);
    bool must = is_most_of_panel(b, part, 0.8) || (b->is_last && holds(part, b->focus));
    if (!must && !holds(part, b->focus) && !is_most_of_panel(b, part, 0.3))
        return false;
    int added = count_children(b, part) - 1;
    bool has_few_children = holds(part, b->focus) && part->copies == 1 && added < FEW_CHILDREN &&
                            (!b->is_first || added <= b->room);
    if (!must && !has_few_children && (added > b->room || !is_most_of_panel(b, part, 0.3)))
        return false;
    b->room -= added;
    return true;
}

static void share_path(const fp_view *view, fp_panel *panel, const fp_part *module)
{
    panel->shared_path = fp_node_path(view, module->begin).text;
    panel->shared = inner_skip(module);
}

static void add_children(builder *b, const fp_part *parent, int level, int nesting)
{
    for (int at = parent->begin; at < parent->end;) {
        fp_part part = child_at(b->view, parent, at);
        at = part.end;
        if (nesting == MOST_LEVELS || !should_open(b, &part, level)) {
            add_box(b, part);
            continue;
        }
        /* A wrapper around all but a few stray nodes is no level of its own, nor is a repeat. */
        bool is_wrapper = is_most_of_panel(b, &part, 0.97);
        if (is_wrapper)
            share_path(b->view, b->panel, &part);
        add_children(b, &part, level + !(is_wrapper || part.copies > 1), nesting + 1);
    }
}

static fp_panel open_panel(const fp_view *view, const fp_live *live, fp_part whole, size_t index)
{
    fp_panel panel = {whole};
    share_path(view, &panel, &whole);
    builder b = {view, live, &panel, view->plan->run.order.items[view->focus_step]};
    b.is_first = index == 0;
    b.depth = b.is_first ? view->depth : 0;
    b.limit = b.depth > 0 ? MOST_BOXES_ASKED : MOST_BOXES;
    b.is_last = index == MOST_PANELS - 1;
    b.room = b.limit - count_children(&b, &whole);
    add_children(&b, &whole, 1, 0);
    thin_out(&b);
    return panel;
}

static fp_part whole_model(const fp_view *view)
{
    fp_part whole = {0, view->node_count, .copies = 1, .node_count = view->step_count};
    while (view->step_of[whole.begin] < 0)
        whole.begin++;
    FP_EACH (value, view->plan->graph.values)
        whole.bulk += (double)fp_max(value->size_bytes, 0);
    return whole;
}

/* What the next panel shows of the box that holds the focus. */
static fp_part part_to_open(const fp_view *view, const fp_panel *panel, int focus)
{
    const fp_panel_box *box = &panel->boxes.items[fp_panel_find(panel, focus)];
    fp_part part = box->first;
    if (box->part_count > 1)
        return (fp_part){part.begin, box->last.end, .copies = 1, .node_count = box->node_count,
                         .bulk = box->bulk};
    for (int at = part.begin; box->first.copies > 1 && at <= focus; at = part.end)
        part = child_at(view, &box->first, at);
    return part;
}

/* A panel of a few boxes that only leads on to `next` is passed over, unless it shows a repeat. */
static bool says_little(const fp_panel *panel, const fp_part *next, int focus)
{
    const fp_panel_box *box = &panel->boxes.items[fp_panel_find(panel, focus)];
    bool leads_on = next->node_count > 1 && next->node_count < panel->whole.node_count;
    return leads_on && panel->boxes.count <= FEW_CHILDREN && box->first.copies == 1;
}

fp_outline fp_outline_of(const fp_view *view, const fp_live *live)
{
    fp_outline outline = {0};
    if (view->step_count == 0)
        return outline;
    int focus = view->plan->run.order.items[view->focus_step];
    fp_part part = whole_model(view);
    do {
        fp_panel panel = open_panel(view, live, part, outline.count);
        part = part_to_open(view, &panel, focus);
        if (outline.count == 0 || !says_little(&panel, &part, focus))
            FP_PUSH(view->arena, outline, panel);
    } while (part.node_count > 1 && outline.count < MOST_PANELS);
    return outline;
}

int fp_panel_find(const fp_panel *panel, int node)
{
    if (!holds(&panel->whole, node))
        return -1;
    size_t low = 0, high = panel->boxes.count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (node < panel->boxes.items[middle].last.end)
            high = middle;
        else
            low = middle + 1;
    }
    return (int)low;
}
