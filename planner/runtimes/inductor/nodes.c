/* Says with which kernel the plan shows each node. A node may have become several kernels, or be
 * computed again in many, so this only labels the steps, and changes none of their bytes. */
#include "planner/runtimes/inductor/buffer.h"

typedef struct {
    enum { NO_KERNEL, LOOPS, LIBRARY } rank; /* of the kernel that it is shown with */
    int turn;                                /* from 1; 0 while it has none */
} showing;

typedef struct {
    const fp_program *program;
    fp_arena *arena;
    showing *showings;
    fp_values reads;
} shower;

/* A node in a block is shown as the block. NULL for one outside the graph. */
static showing *showing_of(const shower *s, const fp_node *node)
{
    const fp_graph *graph = s->program->graph;
    const int *index = s->program->sized->node_index;
    while (node && node->graph != graph)
        node = node->graph->owner;
    return node ? &s->showings[index[node->id] - index[graph->first->id]] : NULL;
}

static fp_values reads_of(shower *s, const fp_node *node)
{
    s->reads.count = 0;
    fp_node_reads(s->arena, node, &s->reads);
    return s->reads;
}

static void show_with_kernel(const shower *s, const fp_buffer *buffer)
{
    showing *own = showing_of(s, buffer->prim->node);
    showing offered = {fp_buffer_has_loops(buffer) ? LOOPS : LIBRARY, buffer->launch->place + 1};
    if (own && own->rank <= offered.rank)
        *own = offered;
}

static void show_with_first_readers(shower *s)
{
    for (const fp_node *node = s->program->graph->last; node; node = node->prev) {
        int turn = showing_of(s, node)->turn;
        fp_values reads = reads_of(s, node);
        FP_EACH (read, reads) {
            showing *maker = showing_of(s, (*read)->producer);
            if (maker && turn && maker->rank == NO_KERNEL && (!maker->turn || turn < maker->turn))
                maker->turn = turn;
        }
    }
}

/* None comes before what it reads, and those that write or have effects keep their order. */
static void list_in_valid_order(shower *s, fp_nodes *lists)
{
    fp_accesses accesses = {0};
    int last_ordered = 1;
    FP_EACH_NODE (node, s->program->graph) {
        showing *own = showing_of(s, node);
        fp_values reads = reads_of(s, node);
        own->turn = (int)fp_max(own->turn, 1);
        FP_EACH (read, reads)
            if (showing_of(s, (*read)->producer))
                own->turn = (int)fp_max(own->turn, showing_of(s, (*read)->producer)->turn);
        accesses.count = 0;
        fp_node_accesses(s->arena, &s->program->storages, node, &accesses);
        if (accesses.count || fp_node_is_ordered(node))
            last_ordered = own->turn = (int)fp_max(own->turn, last_ordered);
        FP_PUSH(s->arena, lists[own->turn - 1], node);
    }
}

const fp_nodes *fp_nodes_by_launch(const fp_prim_graph *g, fp_launches launches)
{
    fp_nodes *lists = FP_NEW(g->arena, fp_nodes, launches.count + 1);
    shower s = {g->program, g->arena,
                FP_NEW(g->arena, showing, fp_graph_count_nodes(g->program->graph))};
    FP_EACH (launch, launches)
        FP_EACH (buffer, (*launch)->buffers)
            show_with_kernel(&s, *buffer);
    show_with_first_readers(&s);
    list_in_valid_order(&s, lists);
    return lists;
}
