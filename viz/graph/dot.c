/* The graph as DOT, through cgraph. Each panel is a cluster, and each box a card in its column.
 * Users' text goes only into labels; ids and tooltips are ours. */
#include <cgraph.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "base/size.h"
#include "viz/facts/words.h"
#include "viz/graph/arrows.h"
#include "viz/graph/label.h"
#include "viz/theme.h"
#include "viz/viz.h"

/* cgraph keeps its state in globals, and jobs may run on several threads. */
static pthread_mutex_t cgraph_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct {
    fp_picture picture;
    fp_arena *arena; /* holds the lock and the graph */
    Agraph_t *root;
} drawing;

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

static void add_edge(drawing *d, Agnode_t **nodes, const fp_arrow *arrow)
{
    Agedge_t *edge = agedge(d->root, nodes[arrow->tail], nodes[arrow->head], NULL, 1);
    if (arrow->head == arrow->tail + 1)
        set(edge, "weight", "100"); /* to keep the column straight */
    if (!arrow->flow.exists) {
        set(edge, "style", "invis");
        return;
    }
    set(edge, "tooltip", fp_size_text(arrow->flow.bytes).text);
    if (arrow->flow.is_live) {
        set(edge, "color", FP_PEAK_COLOUR);
        set(edge, "penwidth", "2");
    }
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
static Agnode_t *add_card(drawing *d, Agraph_t *cluster, size_t panel, const fp_panel_box *box,
                          fp_box_card card)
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
    const fp_box_card *cards = fp_label_cards(&d->picture, index);
    nodes[0] = add_node(d, cluster, index, "entry");
    for (size_t i = 0; i < panel->boxes.count; i++)
        nodes[i + 1] = add_card(d, cluster, index, &panel->boxes.items[i], cards[i]);
    fp_arrows arrows = fp_arrows_of(d->picture.view, &d->picture.live, panel);
    FP_EACH (arrow, arrows)
        add_edge(d, nodes, arrow);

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

/* cgraph writes subgraphs in the order of their ids, by default the addresses of their names. We
 * count them instead, so that one plan always gives one file. (cgraph can count too, but then leaks
 * an entry for each.) The lock guards this; no two subgraphs have one name. */
static struct {
    fp_arena *arena;
    FP_LIST(IDTYPE) usual_ids; /* by ours, which count from 1 */
} numbered;

static long map_name(void *state, int kind, char *name, IDTYPE *id, int creates)
{
    if (kind != AGRAPH)
        return AgIdDisc.map(state, kind, name, id, creates);
    if (!creates || !AgIdDisc.map(state, kind, name, id, creates))
        return 0;
    FP_PUSH(numbered.arena, numbered.usual_ids, *id);
    *id = numbered.usual_ids.count;
    return 1;
}

static IDTYPE usual_id(int kind, IDTYPE id)
{
    return kind == AGRAPH ? numbered.usual_ids.items[id - 1] : id;
}

static char *print_name(void *state, int kind, IDTYPE id)
{
    return AgIdDisc.print(state, kind, usual_id(kind, id));
}

static void free_name(void *state, int kind, IDTYPE id)
{
    AgIdDisc.free(state, kind, usual_id(kind, id));
}

/* cgraph crashes when an allocation fails, so see first that several times its need can be had. */
static void check_room(const drawing *d)
{
    size_t bytes = 2 * FP_MIB;
    FP_EACH (panel, d->picture.outline)
        bytes += panel->boxes.count * 32 * FP_KIB;
    void *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        fp_arena_exhausted(d->arena);
    munmap(room, bytes);
}

static void open_graph(drawing *d)
{
    check_room(d);
    Agiddisc_t *ids = FP_COPY(d->arena, &AgIdDisc, 1);
    Agdisc_t *discipline = FP_COPY(d->arena, &AgDefaultDisc, 1);
    ids->map = map_name;
    ids->print = print_name;
    ids->free = free_name;
    discipline->id = ids;
    pthread_mutex_lock(&cgraph_lock);
    fp_arena_defer(d->arena, unlock, &cgraph_lock);
    memset(&numbered, 0, sizeof numbered);
    numbered.arena = d->arena;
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
