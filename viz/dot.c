/* The graph as DOT, through cgraph. Each panel is a cluster, and each box a card in its column.
 * Users' text goes only into labels; ids and tooltips are ours. */
#include <cgraph.h>
#include <pthread.h>
#include <string.h>

#include "viz/label.h"
#include "viz/theme.h"
#include "viz/viz.h"
#include "viz/words.h"

enum {
    MOST_EDGES_OUT = 4, /* a mask that feeds every block would cost `dot` minutes */
    MINOR_RATIO = 16,   /* an edge this much smaller than a box's largest input is left out */
};

/* cgraph keeps its state in globals, and jobs may run on several threads. */
static pthread_mutex_t cgraph_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    fp_picture picture;
    fp_arena *arena; /* holds the lock and the graph */
    Agraph_t *root;
} drawing;

/* The largest tensor that passes from one box to another. */
typedef struct {
    bool exists, is_live;
    int64_t bytes;
} flow;

static void set(void *object, const char *name, const char *value)
{
    agsafeset(object, (char *)name, (char *)value, "");
}

static void set_default(drawing *d, int kind, const char *name, const char *value)
{
    agattr(d->root, kind, (char *)name, (char *)value);
}

static void set_label(drawing *d, void *object, const char *label)
{
    agsafeset(object, "label", agstrdup_html(d->root, (char *)label), "");
}

static Agraph_t *add_cluster(drawing *d, Agraph_t *parent, const char *name)
{
    Agraph_t *cluster = agsubg(parent, fp_format(d->arena, "cluster_%s", name), 1);
    set(cluster, "tooltip", " ");
    return cluster;
}

static bool is_live(const fp_picture *picture, int value)
{
    for (int i = 0; i < picture->live.count; i++)
        if (picture->live.items[i].value == value)
            return true;
    return false;
}

/* Fills `from`, by position: 0 is what enters the panel, and box i is i + 1. */
static void find_flows(const fp_picture *picture, const fp_panel *panel, size_t index, flow *from)
{
    const fp_view *view = picture->view;
    const fp_box *box = &panel->boxes.items[index];
    for (int node = box->first.begin; node < box->last.end; node++) {
        if (view->step_of[node] < 0)
            continue;
        FP_EACH (value, view->nodes[node].inputs) {
            int maker = view->producer[*value];
            size_t source = (size_t)fp_panel_find(panel, maker) + 1;
            if (source > index || (maker < 0 && view->values[*value].role != FP_ROLE_INPUT))
                continue;
            flow *f = &from[source];
            if (!f->exists || view->values[*value].size_bytes > f->bytes)
                f->bytes = view->values[*value].size_bytes;
            f->exists = true;
            f->is_live |= is_live(picture, *value);
        }
    }
}

static void add_edge(drawing *d, Agnode_t *tail, Agnode_t *head, flow f, bool is_next)
{
    Agedge_t *edge = agedge(d->root, tail, head, NULL, 1);
    if (is_next)
        set(edge, "weight", "100"); /* neighbours are always joined, to keep the column */
    if (!f.exists) {
        set(edge, "style", "invis");
        return;
    }
    set(edge, "tooltip", fp_size_text(f.bytes).text);
    if (f.is_live) {
        set(edge, "color", FP_PEAK_COLOUR);
        set(edge, "penwidth", "2");
    }
}

/* An edge that passes boxes by, on one side of their column. */
typedef struct {
    size_t tail, head;
    bool is_left;
} bypass;

typedef struct {
    const fp_panel *panel;
    Agnode_t **nodes; /* by position, like the next two */
    flow *from;
    int *edges_out;
    FP_LIST(bypass) bypasses;
} column;

/* An edge that would cross others on both sides has no place: `dot` would weave it between the
 * boxes. */
static bool claim_side(drawing *d, column *c, size_t tail, size_t head)
{
    bool is_taken[2] = {false, false};
    FP_EACH (other, c->bypasses)
        is_taken[other->is_left] |=
            (other->tail < tail && tail < other->head && other->head < head) ||
            (tail < other->tail && other->tail < head && head < other->head);
    if (is_taken[0] && is_taken[1])
        return false;
    FP_PUSH(d->arena, c->bypasses, (bypass){tail, head, is_taken[0]});
    return true;
}

/* Adds the edges into a box that carry a live tensor, or else the others. */
static void add_edges_into(drawing *d, column *c, size_t index, bool are_live)
{
    memset(c->from, 0, (index + 1) * sizeof *c->from);
    find_flows(&d->picture, c->panel, index, c->from);
    int64_t largest = 0;
    for (size_t source = 0; source <= index; source++)
        largest = fp_max(largest, c->from[source].bytes);
    for (size_t source = index + 1; source-- > 0;) {
        flow f = c->from[source];
        if (f.is_live != are_live)
            continue;
        int64_t least = source == 0 ? largest : largest / MINOR_RATIO;
        bool matters = f.exists && (f.is_live || f.bytes < 0 || f.bytes >= least);
        if (source == index || (matters && c->edges_out[source]++ < MOST_EDGES_OUT &&
                                claim_side(d, c, source, index + 1)))
            add_edge(d, c->nodes[source], c->nodes[index + 1], f, source == index);
    }
}

static void add_edges(drawing *d, const fp_panel *panel, Agnode_t **nodes)
{
    size_t count = panel->boxes.count;
    column c = {panel, nodes, FP_NEW(d->arena, flow, count), FP_NEW(d->arena, int, count)};
    for (size_t index = 0; index < count; index++)
        add_edges_into(d, &c, index, true);
    for (size_t index = 0; index < count; index++)
        add_edges_into(d, &c, index, false);
}

/* The model's one input with its type, or the names of several. */
static const char *input_words(const fp_view *view)
{
    const char *names = "", *type = "";
    int count = 0;
    for (int id = 0; id < (int)view->plan->graph.values.count; id++)
        if (view->values[id].role == FP_ROLE_INPUT && count++ < 3) {
            names = fp_joined(view->arena, names, ", ", fp_value_words(view, id, 18));
            type = fp_shorten(view->arena, fp_type_words(view->arena, &view->values[id]), 36);
        }
    if (count == 0)
        return "no inputs";
    return fp_joined(view->arena, names, " ", count == 1 ? type : count > 3 ? "…" : "");
}

static Agnode_t *add_node(drawing *d, Agraph_t *cluster, size_t panel, const char *name)
{
    Agnode_t *node = agnode(cluster, fp_format(d->arena, "p%zu_%s", panel + 1, name), 1);
    set(node, "id", agnameof(node));
    set(node, "group", fp_format(d->arena, "p%zu", panel + 1));
    return node;
}

/* Its id holds its range of nodes, which is how the report finds a step's box. */
static Agnode_t *add_card(drawing *d, Agraph_t *cluster, size_t panel, const fp_box *box,
                          fp_card card)
{
    Agnode_t *node = add_node(d, cluster, panel,
                              fp_format(d->arena, "box_%d_%d", box->first.begin, box->last.end));
    set_label(d, node, card.label);
    set(node, "tooltip", card.tooltip);
    return node;
}

/* Returns its first node. */
static Agnode_t *add_panel(drawing *d, Agraph_t *body, size_t index)
{
    const fp_panel *panel = &d->picture.outline.items[index];
    fp_page *title = fp_page_new(d->arena);
    fputs("<table border=\"0\" cellspacing=\"0\" cellpadding=\"4\"><tr><td>", title->out);
    fp_label_text(
        title->out, FP_INK, 13, true,
        fp_format(d->arena, "%zu. %s", index + 1,
                  index ? fp_panel_title(d->picture.view, panel - 1, panel) : "The whole model"));
    fputs("</td></tr></table>", title->out);
    Agraph_t *cluster = add_cluster(d, body, fp_format(d->arena, "%zu", index + 1));
    set_label(d, cluster, fp_page_close(title));
    set(cluster, "labelloc", "t");
    set(cluster, "style", "filled");
    set(cluster, "fillcolor", FP_WASH);
    set(cluster, "penwidth", "8"); /* in the body's white, as a gutter */
    set(cluster, "margin", "10");

    Agnode_t **nodes = FP_NEW(d->arena, Agnode_t *, panel->boxes.count + 1);
    const fp_card *cards = fp_label_cards(&d->picture, index);
    nodes[0] = add_node(d, cluster, index, "entry");
    for (size_t i = 0; i < panel->boxes.count; i++)
        nodes[i + 1] = add_card(d, cluster, index, &panel->boxes.items[i], cards[i]);
    add_edges(d, panel, nodes);

    fp_page *entry = fp_page_new(d->arena);
    fp_label_text(entry->out, FP_GREY, 10, false,
                  index ? "from outside" : input_words(d->picture.view));
    set_label(d, nodes[0], fp_page_close(entry));
    return nodes[0];
}

/* `dot` sets clusters side by side in any order. Hanging them from an unseen row of pegs makes
 * every order but ours cross an edge. */
static void add_panels(drawing *d)
{
    Agraph_t *body = add_cluster(d, d->root, "body"), *row = agsubg(body, "pegs", 1);
    set(body, "labelloc", "b");
    set(body, "color", "white");
    set(body, "margin", "0");
    set(row, "rank", "same");
    Agnode_t *previous = NULL;
    for (size_t index = 0; index < d->picture.outline.count; index++) {
        Agnode_t *peg = add_node(d, row, index, "peg");
        set(peg, "style", "invis");
        set(peg, "shape", "point");
        set(peg, "width", "0");
        if (previous)
            set(agedge(row, previous, peg, NULL, 1), "style", "invis");
        set(agedge(body, peg, add_panel(d, body, index), NULL, 1), "style", "invis");
        previous = peg;
    }
    fp_page *legend = fp_page_new(d->arena);
    fp_label_legend(legend->out, &d->picture);
    set_label(d, body, fp_page_close(legend));
}

static void set_defaults(drawing *d)
{
    set_default(d, AGRAPH, "fontname", FP_FONT);
    set_default(d, AGRAPH, "bgcolor", "white");
    set_default(d, AGRAPH, "labelloc", "t");
    set_default(d, AGRAPH, "labeljust", "l");
    set_default(d, AGRAPH, "label", "");
    set_default(d, AGRAPH, "ranksep", "0.15");
    set_default(d, AGRAPH, "nodesep", "0.12");
    set_default(d, AGRAPH, "pad", "0.15");
    set_default(d, AGRAPH, "tooltip", " ");
    set_default(d, AGNODE, "fontname", FP_FONT);
    set_default(d, AGNODE, "shape", "plain");
    set_default(d, AGNODE, "label", "");
    set_default(d, AGEDGE, "color", "#8894a3");
    set_default(d, AGEDGE, "arrowsize", "0.55");
}

static fp_picture picture_of(const fp_view *view)
{
    fp_picture picture = {view, fp_live_at(view, view->focus_step, FP_MOST_LIVE)};
    picture.outline = fp_outline_of(view, &picture.live);
    picture.counted_in = FP_NEW(view->arena, int, view->plan->graph.values.count);
    const fp_plan_compile *compile = &view->plan->compile;
    if (compile->partitions.count > 1) {
        int *partition_of = FP_NEW(view->arena, int, view->node_count);
        for (size_t i = 0; i < compile->partitions.count; i++)
            FP_EACH (node, compile->partitions.items[i].nodes)
                partition_of[*node] = (int)i;
        picture.partition_of = partition_of;
    }
    return picture;
}

static void unlock(void *lock)
{
    pthread_mutex_unlock(lock);
}

static void close_graph(void *graph)
{
    agclose(graph);
}

/* cgraph writes subgraphs in the order of their ids, by default the addresses of their names.
 * Declining to map those names makes it count instead, so that one plan always gives one file. */
static long map_name(void *state, int kind, char *name, IDTYPE *id, int creates)
{
    return kind == AGRAPH && name ? 0 : AgIdDisc.map(state, kind, name, id, creates);
}

static void open_graph(drawing *d)
{
    Agiddisc_t *ids = FP_COPY(d->arena, &AgIdDisc, 1);
    Agdisc_t *discipline = FP_COPY(d->arena, &AgDefaultDisc, 1);
    ids->map = map_name;
    discipline->id = ids;
    pthread_mutex_lock(&cgraph_lock);
    fp_arena_defer(d->arena, unlock, &cgraph_lock);
    d->root = agopen("plan", Agdirected, discipline);
    if (!d->root)
        fp_arena_exhausted(d->arena);
    fp_arena_defer(d->arena, close_graph, d->root);
}

void fp_draw_dot(FILE *out, const fp_view *view, bool with_facts)
{
    drawing d = {picture_of(view), fp_arena_child(view->arena)};
    open_graph(&d);
    set_defaults(&d);

    if (d.picture.outline.count > 0)
        add_panels(&d);
    if (with_facts) {
        fp_page *facts = fp_page_new(d.arena);
        fp_label_facts(facts->out, &d.picture);
        set_label(&d, d.root, fp_page_close(facts));
    }
    agwrite(d.root, out);
    fp_arena_free(d.arena);
}
