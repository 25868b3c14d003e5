/* Maximum flow, without recursion: paths are as long as the graph is deep. */
#include "planner/order/network.h"

#include <string.h>

fp_network fp_network_new(fp_arena *arena, int vertex_count)
{
    fp_network network = {arena, vertex_count, FP_NEW(arena, int, vertex_count)};
    for (int vertex = 0; vertex < vertex_count; vertex++)
        network.first_arc[vertex] = FP_NONE;
    return network;
}

void fp_network_add(fp_network *n, int from, int to, int64_t capacity)
{
    FP_PUSH(n->arena, n->arcs, (fp_arc){to, n->first_arc[from], capacity});
    n->first_arc[from] = (int)n->arcs.count - 1;
    FP_PUSH(n->arena, n->arcs, (fp_arc){from, n->first_arc[to], 0});
    n->first_arc[to] = (int)n->arcs.count - 1;
}

/* Distances plus 1 from the source, or to the sink, over arcs with room; 0 where there is no way.
 */
static void find_levels(const fp_network *n, int end, int *levels, int *queue)
{
    memset(levels, 0, (size_t)n->vertex_count * sizeof *levels);
    levels[end] = 1;
    queue[0] = end;
    for (int at = 0, count = 1; at < count; at++) {
        for (int a = n->first_arc[queue[at]]; a != FP_NONE; a = n->arcs.items[a].next) {
            int to = n->arcs.items[a].to;
            if (!levels[to] && n->arcs.items[a ^ (end == FP_SINK)].capacity > 0) {
                levels[to] = levels[queue[at]] + 1;
                queue[count++] = to;
            }
        }
    }
}

/* Fills a path, and shortens it to end before its first full arc. */
static int64_t augment(fp_arc *arcs, const int *path, int *length)
{
    int64_t amount = INT64_MAX;
    for (int i = 0; i < *length; i++)
        amount = fp_min(amount, arcs[path[i]].capacity);
    for (int i = *length - 1; i >= 0; i--) {
        arcs[path[i] ^ 1].capacity += amount;
        if ((arcs[path[i]].capacity -= amount) == 0)
            *length = i;
    }
    return amount;
}

/* Fills every shortest path. */
static int64_t block(fp_network *n, const int *levels, int *next_arc, int *path, int64_t *steps)
{
    fp_arc *arcs = n->arcs.items;
    int64_t total = 0;
    for (int length = 0;; ++*steps) {
        int vertex = length ? arcs[path[length - 1]].to : FP_SOURCE, a = next_arc[vertex];
        if (vertex == FP_SINK) {
            *steps += length;
            total += augment(arcs, path, &length);
        } else if (a != FP_NONE && arcs[a].capacity > 0 &&
                   levels[arcs[a].to] == levels[vertex] - 1) {
            path[length++] = a;
        } else if (a != FP_NONE) {
            next_arc[vertex] = arcs[a].next;
        } else if (length) {
            int from = arcs[path[--length] ^ 1].to;
            next_arc[from] = arcs[next_arc[from]].next;
        } else {
            return total;
        }
    }
}

int64_t fp_network_cut(fp_network *n, int64_t most_steps, int64_t *steps)
{
    int *levels = FP_NEW(n->arena, int, n->vertex_count);
    int *next_arc = FP_NEW(n->arena, int, n->vertex_count);
    int *path = FP_NEW(n->arena, int, n->vertex_count);
    int64_t total = 0;
    while (*steps < most_steps) {
        find_levels(n, FP_SINK, levels, path);
        *steps += (int64_t)n->arcs.count / 2;
        if (!levels[FP_SOURCE])
            break;
        memcpy(next_arc, n->first_arc, (size_t)n->vertex_count * sizeof *next_arc);
        total += block(n, levels, next_arc, path, steps);
    }
    return total;
}

const bool *fp_network_side(const fp_network *n, int end)
{
    int *levels = FP_NEW(n->arena, int, n->vertex_count);
    bool *is_reached = FP_NEW(n->arena, bool, n->vertex_count);
    find_levels(n, end, levels, FP_NEW(n->arena, int, n->vertex_count));
    for (int vertex = 0; vertex < n->vertex_count; vertex++)
        is_reached[vertex] = levels[vertex] > 0;
    return is_reached;
}
