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
    ACROSS_MODULES = 4, /* how much more it costs to merge neighbours in different modules */
};

typedef struct {
    const fp_view *view;
    const fp_live *live;
    fp_panel *panel;
    int focus; /* a place */
    int limit; /* of boxes */
    int room;  /* for boxes that opening a module would add */
    int depth; /* levels to open whatever the room; 0 for none */
    bool is_first;
    bool is_last; /* no panel follows, so open all the way to the focus */
} builder;

/* The focus outranks the makers of what is live there and its neighbours, and they all others. But
 * the first panel is for the model's shape, so lone operators there are left to the second. */
static double importance_of(const builder *b, const fp_part *part)
{
    double unit = b->panel->whole.bulk + fp_part_size(&b->panel->whole);
    double importance = part->bulk + fp_part_size(part) + (fp_part_size(part) > 1 ? unit / 40 : 0);
    if (b->is_first && fp_part_size(part) == 1)
        return importance;
    if (fp_part_holds(part, b->focus))
        return 1000 * unit;
    if (part->end == b->focus || part->begin == b->focus + 1)
        importance += unit / 4;
    for (int i = 0; i < b->live->count; i++) {
        int value = b->live->items[i].value;
        if (value >= 0 && fp_part_holds(part, fp_place_of_maker(b->view, value)))
            importance += 4 * unit * (double)fp_max(b->live->items[i].buffer->size_bytes, 0) /
                          (double)fp_max(fp_step_bytes(b->view, b->view->focus_step), 1);
    }
    return importance;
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
    box->bulk += next->bulk;
    box->importance += next->importance;
    memmove(box + 1, box + 2, (size_t)(last - next) * sizeof *box);
}

/* Neighbours in different modules are the last to be merged. */
static double pair_importance(const fp_panel_box *pair)
{
    bool are_siblings = pair[0].last.name_begin == pair[1].first.name_begin ||
                        pair[0].last.name_end == 0 || pair[1].first.name_end == 0;
    return (pair[0].importance + pair[1].importance) * (are_siblings ? 1 : ACROSS_MODULES);
}

/* The first of the two neighbours with least importance, of at least two boxes. */
static fp_panel_box *least_pair(const fp_panel *panel)
{
    fp_panel_box *least = panel->boxes.items, *last = least + panel->boxes.count - 1;
    for (fp_panel_box *box = least; box < last; box++)
        if (pair_importance(box) < pair_importance(least))
            least = box;
    return least;
}

/* Merges down to the limit. An overview also merges trifles, such as the making of a mask. */
static void thin_out(const builder *b)
{
    fp_panel *panel = b->panel;
    bool is_overview = b->is_first && b->depth == 0 && fp_part_size(&panel->whole) > b->limit;
    while (panel->boxes.count > 1) {
        fp_panel_box *pair = least_pair(panel);
        bool is_negligible = pair[0].importance + pair[1].importance < panel->whole.bulk / 200;
        if (panel->boxes.count <= (size_t)b->limit && !(is_overview && is_negligible))
            return;
        merge(panel, pair);
    }
}

static void add_box(builder *b, fp_part part)
{
    FP_PUSH(b->view->arena, b->panel->boxes,
            (fp_panel_box){part, part, part, 1, part.bulk, importance_of(b, &part)});
    if (b->panel->boxes.count > (size_t)b->limit + SPARE_BOXES)
        merge(b->panel, least_pair(b->panel));
}

/* Stops counting once past the limit. */
static int count_children(const builder *b, const fp_part *parent)
{
    int count = 0;
    for (int at = parent->begin; at < parent->end && count <= b->limit; count++)
        at = fp_child_at(b->view, parent, at).end;
    return count;
}

static bool is_most_of_panel(const builder *b, const fp_part *part, double share)
{
    return part->copies == 1 && fp_part_size(part) >= share * fp_part_size(&b->panel->whole);
}

/* The part itself, or the innermost module in it that holds all of its nodes. */
static fp_part unwrapped(const fp_view *view, fp_part part)
{
    while (fp_part_region(view, &part) < 0 && part.copies == 1) {
        fp_part child = fp_child_at(view, &part, part.begin);
        if (child.end < part.end || child.name_end == 0)
            break;
        part = child;
    }
    return part;
}

static bool is_region(const fp_view *view, fp_part part)
{
    if (part.name_end == 0)
        return false;
    part = unwrapped(view, part);
    return fp_part_region(view, &part) >= 0;
}

/* A chunked region stays one box, and the next panel shows one of its pieces. */
static bool should_open(builder *b, const fp_part *parent, const fp_part *part, int level)
{
    if (fp_part_size(part) == 1)
        return false;
    if (b->depth > 0)
        return level < b->depth || is_most_of_panel(b, part, 0.97);
    if (is_region(b->view, *part))
        return false;
    bool fills_parent = part->copies == 1 && fp_part_size(part) >= 0.9 * fp_part_size(parent);
    bool must = fills_parent || is_most_of_panel(b, part, 0.8) ||
                (b->is_last && fp_part_holds(part, b->focus));
    if (!must && !fp_part_holds(part, b->focus) && !is_most_of_panel(b, part, 0.3))
        return false;
    int added = count_children(b, part) - 1;
    bool has_few_children = fp_part_holds(part, b->focus) && part->copies == 1 &&
                            added < FEW_CHILDREN && (!b->is_first || added <= b->room);
    if (!must && !has_few_children && (added > b->room || !is_most_of_panel(b, part, 0.3)))
        return false;
    b->room -= added;
    return true;
}

static void share_path(const fp_view *view, fp_panel *panel, const fp_part *module)
{
    panel->shared = fp_path_at(view, module->begin);
    panel->shared.length = module->name_end;
}

static void add_children(builder *b, const fp_part *parent, int level, int nesting)
{
    for (int at = parent->begin; at < parent->end;) {
        fp_part part = fp_child_at(b->view, parent, at);
        at = part.end;
        if (nesting == MOST_LEVELS || !should_open(b, parent, &part, level)) {
            add_box(b, part);
            continue;
        }
        /* A wrapper around all but a few stray nodes is no level of its own, nor is a repeat. */
        bool is_wrapper = is_most_of_panel(b, &part, 0.97);
        if (is_most_of_panel(b, &part, 0.9))
            share_path(b->view, b->panel, &part);
        add_children(b, &part, level + !(is_wrapper || part.copies > 1), nesting + 1);
    }
}

static fp_panel open_panel(const fp_view *view, const fp_live *live, fp_part whole, int focus,
                           size_t index)
{
    fp_panel panel = {whole};
    share_path(view, &panel, &whole);
    builder b = {view, live, &panel, focus};
    b.is_first = index == 0;
    b.depth = b.is_first ? view->depth : 0;
    b.limit = b.depth > 0 ? MOST_BOXES_ASKED : MOST_BOXES;
    b.is_last = index == MOST_PANELS - 1;
    b.room = b.limit - count_children(&b, &whole);
    add_children(&b, &whole, 1, 0);
    thin_out(&b);
    return panel;
}

static fp_part child_holding(const fp_view *view, const fp_part *parent, int place)
{
    fp_part child = fp_child_at(view, parent, parent->begin);
    while (child.end <= place)
        child = fp_child_at(view, parent, child.end);
    return child;
}

/* A box's nodes as a part without a name, inside the modules that they all lie in. */
static fp_part stretch_of(const fp_view *view, const fp_panel_box *box)
{
    fp_path shared = fp_path_at(view, box->first.begin);
    for (int place = box->first.begin; place < box->last.end; place++)
        shared = fp_shared_path(shared, fp_path_at(view, place));
    return (fp_part){box->first.begin, box->last.end, shared.length,
                     shared.length,    .copies = 1,   .bulk = box->bulk};
}

/* What the next panel shows of the box that holds the focus. */
static fp_part part_to_open(const fp_view *view, const fp_panel *panel, int focus)
{
    const fp_panel_box *box = &panel->boxes.items[fp_panel_find(panel, focus)];
    fp_part part = box->first;
    if (box->part_count > 1)
        return stretch_of(view, box);
    if (is_region(view, part)) {
        fp_part region = unwrapped(view, part);
        part = child_holding(view, &region, focus);
        part = part.name_end > 0 && fp_part_size(&part) > 1 ? part : region;
    }
    if (part.copies == 1)
        return part;
    fp_part copy = child_holding(view, &part, focus);
    return copy.name_end > 0 ? copy : stretch_of(view, box);
}

/* A panel of a few boxes that only leads on to `next` is passed over, unless it shows a repeat
 * or a region. */
static bool says_little(const fp_view *view, const fp_panel *panel, const fp_part *next, int focus)
{
    const fp_panel_box *box = &panel->boxes.items[fp_panel_find(panel, focus)];
    bool leads_on = fp_part_size(next) > 1 && fp_part_size(next) < fp_part_size(&panel->whole);
    return leads_on && panel->boxes.count <= FEW_CHILDREN && box->first.copies == 1 &&
           !is_region(view, box->first);
}

/* Where the first panel already shows the focus's operator, the others go to where the largest
 * buffers come from: a decoder's peak is at its head, but its cache is made in its layers. */
static int place_to_open(const fp_view *view, const fp_live *live, const fp_panel *first)
{
    int focus = fp_place_of_step(view, view->focus_step), place = focus;
    for (int i = 0; fp_box_size(&first->boxes.items[fp_panel_find(first, place)]) == 1; i++) {
        if (i == live->count)
            return focus;
        int maker = live->items[i].value < 0 ? -1 : fp_place_of_maker(view, live->items[i].value);
        place = maker < 0 ? focus : maker;
    }
    return place;
}

fp_outline fp_outline_of(const fp_view *view, const fp_live *live)
{
    fp_outline outline = {0};
    if (view->step_count == 0)
        return outline;
    int focus = fp_place_of_step(view, view->focus_step);
    fp_part part = fp_whole_model(view);
    do {
        fp_panel panel = open_panel(view, live, part, focus, outline.count);
        focus = outline.count == 0 ? place_to_open(view, live, &panel) : focus;
        part = part_to_open(view, &panel, focus);
        if (outline.count == 0 || !says_little(view, &panel, &part, focus))
            FP_PUSH(view->arena, outline, panel);
    } while (fp_part_size(&part) > 1 && outline.count < MOST_PANELS);
    return outline;
}

int fp_panel_find(const fp_panel *panel, int place)
{
    if (!fp_part_holds(&panel->whole, place))
        return -1;
    size_t low = 0, high = panel->boxes.count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (place < panel->boxes.items[middle].last.end)
            high = middle;
        else
            low = middle + 1;
    }
    return (int)low;
}
