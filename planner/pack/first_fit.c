/* First fit, without comparing every pair of pieces.
 *
 * A binary tree over time keeps at each node the offsets that are taken, as merged ranges: those of
 * pieces that cover the node's whole span, and those of pieces anywhere within it. A lifetime then
 * meets a logarithmic number of lists, and packed regions merge into few ranges. */
#include <string.h>

#include "planner/pack/puzzle.h"

typedef struct {
    int64_t low, high;
} range;

typedef struct {
    range *items; /* sorted, and not touching */
    int count, room;
} ranges;

/* Pieces are entered in at most this many stretches of equal length, and their ancestors. Lists
 * near the root then hold all that is in their way, and merge far more. */
enum { STRETCHES = 32, MOST_LISTS = 2 * STRETCHES + 4 * 32 };

/* For finding gaps: about a second in all, unless there are very many pieces. */
enum { SEARCH_STEPS = 300000000, LEAST_STEPS_A_PIECE = 2000 };

/* The nodes that a lifetime is made of, and those above them. */
typedef struct {
    const fp_puzzle_piece *piece;
    int widest; /* of a whole node */
    int whole[MOST_LISTS], above[MOST_LISTS];
    int whole_count, above_count;
} nodes;

static void descend(nodes *found, int node, int low, int high)
{
    const fp_puzzle_piece *piece = found->piece;
    if (piece->from <= low && high <= piece->to && high - low <= found->widest) {
        found->whole[found->whole_count++] = node;
        return;
    }
    int middle = low + (high - low) / 2;
    found->above[found->above_count++] = node;
    if (piece->from < middle)
        descend(found, node + 1, low, middle);
    if (piece->to > middle)
        descend(found, node + 2 * (middle - low), middle, high);
}

static void find_nodes(nodes *found, const fp_puzzle_piece *piece, int slice_count, int widest)
{
    found->piece = piece;
    found->widest = widest;
    found->whole_count = found->above_count = 0;
    descend(found, 0, 0, slice_count);
}

/* The first range from `at` on that ends above `offset`. */
static int first_above(const ranges *list, int at, int64_t offset)
{
    int end = list->count;
    if (at < end && list->items[at].high > offset)
        return at;
    while (at < end) {
        int middle = at + (end - at) / 2;
        if (list->items[middle].high > offset)
            end = middle;
        else
            at = middle + 1;
    }
    return at;
}

static void take(fp_arena *arena, ranges *list, range taken)
{
    int from = first_above(list, 0, taken.low - 1), to = from;
    for (; to < list->count && list->items[to].low <= taken.high; to++) {
        taken.low = fp_min(taken.low, list->items[to].low);
        taken.high = fp_max(taken.high, list->items[to].high);
    }
    if (to == from && list->count == list->room) {
        range *old = list->items;
        list->room = list->room ? 2 * list->room : 1;
        list->items = FP_NEW(arena, range, list->room);
        if (old)
            memcpy(list->items, old, (size_t)list->count * sizeof(range));
    }
    if (to != from + 1)
        memmove(list->items + from + 1, list->items + to,
                (size_t)(list->count - to) * sizeof(range));
    list->items[from] = taken;
    list->count += from + 1 - to;
}

/* Rises past whatever is in the way, until no list objects. */
static int64_t lowest_gap(const ranges *const *lists, int count, int64_t size, int64_t *steps)
{
    int at[MOST_LISTS];
    memset(at, 0, (size_t)count * sizeof *at);
    int64_t offset = 0;
    for (int i = 0, agreed = 0; agreed < count; i = i + 1 < count ? i + 1 : 0) {
        const ranges *list = lists[i];
        agreed++;
        *steps += 4;
        for (at[i] = first_above(list, at[i], offset);
             at[i] < list->count && list->items[at[i]].low < offset + size; at[i]++) {
            offset = list->items[at[i]].high;
            agreed = 1;
            ++*steps;
        }
    }
    return offset;
}

/* The pieces placed so far in one band of offsets. */
typedef struct {
    fp_arena *arena;
    int slices;
    ranges *covering, *within; /* by node */
    int64_t search_steps, entry_steps;
} band;

static int64_t find_room(band *b, const fp_puzzle_piece *piece)
{
    const ranges *lists[MOST_LISTS];
    nodes met;
    int count = 0;
    find_nodes(&met, piece, b->slices, b->slices);
    for (int n = 0; n < met.whole_count; n++)
        if (b->within[met.whole[n]].count)
            lists[count++] = &b->within[met.whole[n]];
    for (int n = 0; n < met.above_count; n++)
        if (b->covering[met.above[n]].count)
            lists[count++] = &b->covering[met.above[n]];
    return lowest_gap(lists, count, piece->size, &b->search_steps);
}

static void enter(band *b, const fp_puzzle_piece *piece, range taken)
{
    nodes met;
    find_nodes(&met, piece, b->slices, (int)fp_ceil_div(b->slices, STRETCHES));
    for (int n = 0; n < met.whole_count; n++) {
        take(b->arena, &b->covering[met.whole[n]], taken);
        take(b->arena, &b->within[met.whole[n]], taken);
    }
    for (int n = 0; n < met.above_count; n++)
        take(b->arena, &b->within[met.above[n]], taken);
    b->entry_steps += INT64_C(16) * (met.whole_count + met.above_count);
}

/* With tens of thousands alive at once, looking through all the gaps below would take quadratic
 * time. So a band is closed once that costs too much, and the next begins on top of it. */
void fp_first_fit(fp_arena *arena, const fp_puzzle *puzzle, const int *order, int64_t *steps,
                  int64_t *offsets)
{
    int64_t steps_a_piece = fp_max(SEARCH_STEPS / puzzle->count, LEAST_STEPS_A_PIECE), top = 0;
    for (int i = 0; i < puzzle->count;) {
        band b = {fp_arena_child(arena), puzzle->slice_count};
        b.covering = FP_NEW(b.arena, ranges, 2 * b.slices);
        b.within = FP_NEW(b.arena, ranges, 2 * b.slices);
        int64_t base = top, allowed_steps = 0;
        for (; i < puzzle->count && b.search_steps <= allowed_steps; i++) {
            const fp_puzzle_piece *piece = &puzzle->pieces[order[i]];
            int64_t offset = find_room(&b, piece);
            enter(&b, piece, (range){offset, offset + piece->size});
            offsets[order[i]] = base + offset;
            top = fp_max(top, base + offset + piece->size);
            allowed_steps += steps_a_piece;
        }
        *steps -= b.search_steps + b.entry_steps;
        fp_arena_free(b.arena);
    }
}
