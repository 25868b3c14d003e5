/* Finds repeated blocks in a model that does not name its modules.
 *
 * Each short row of nodes votes for the distance to its last occurrence. The likeliest distances
 * are then tried as periods, so the work is linear in the nodes. */
#include "viz/modules/modules.h"

#include <string.h>

enum { ROW = 8, LONGEST_PERIOD = 4096, ROWS_REMEMBERED = 4 * LONGEST_PERIOD, MOST_PERIODS = 16 };

typedef struct {
    const fp_view *view;
    uint32_t *marks;    /* by node: equal for nodes of one operator and like sizes */
    bool *is_taken;     /* by node: it has a module, or is in a block */
    bool *begins_block; /* by node */
} finder;

static uint32_t mix(uint32_t hash, uint64_t number)
{
    return (uint32_t)((number + hash + 1) * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

static uint32_t mark_of(const fp_view *view, const fp_plan_node *node)
{
    uint32_t mark = 0;
    for (const char *at = node->op; *at; at++)
        mark = mix(mark, (unsigned char)*at);
    FP_EACH (value, node->inputs)
        mark = mix(mark, (uint64_t)view->values[*value].size_bytes);
    FP_EACH (value, node->outputs)
        mark = mix(mark, (uint64_t)view->values[*value].size_bytes);
    return mark;
}

/* By period. A long one gets more of a vote, so that blocks win over the repeats inside them. */
static int64_t *votes_of(const finder *f, fp_arena *arena)
{
    int64_t *votes = FP_NEW(arena, int64_t, LONGEST_PERIOD + 1);
    struct sighting {
        uint32_t row;
        int end;
    } *seen = FP_NEW(arena, struct sighting, ROWS_REMEMBERED);
    for (int end = ROW; end <= f->view->node_count; end++) {
        uint32_t row = 0;
        for (int node = end - ROW; node < end; node++)
            row = mix(row, f->marks[node]);
        struct sighting *last = &seen[row % ROWS_REMEMBERED];
        if (last->end && last->row == row && end - last->end <= LONGEST_PERIOD)
            votes[end - last->end] += end - last->end;
        *last = (struct sighting){row, end};
    }
    return votes;
}

static bool recurs(const finder *f, int node, int period)
{
    return node + period < f->view->node_count && !f->is_taken[node] &&
           !f->is_taken[node + period] && f->marks[node] == f->marks[node + period];
}

/* Takes the whole copies in every stretch that has two or more. */
static void take_blocks(finder *f, int period)
{
    for (int begin = 0; begin < f->view->node_count;) {
        int length = 0;
        while (recurs(f, begin + length, period))
            length++;
        int taken = length >= fp_max(period, ROW) ? (length / period + 1) * period : 0;
        for (int i = 0; i < taken; i++) {
            f->is_taken[begin + i] = true;
            f->begins_block[begin + i] = i % period == 0;
        }
        begin += taken ? taken : length + 1;
    }
}

/* A block is two nodes or more. */
static void take_likeliest(finder *f, int64_t *votes)
{
    for (int tried = 0; tried < MOST_PERIODS; tried++) {
        int best = 2;
        for (int period = best; period <= LONGEST_PERIOD; period++)
            best = votes[period] > votes[best] ? period : best;
        if (!votes[best])
            return;
        votes[best] = 0;
        take_blocks(f, best);
    }
}

static void name_blocks(const finder *f, fp_path *paths)
{
    const char *name = "";
    for (int node = 0, count = 0; node < f->view->node_count; node++) {
        if (f->begins_block[node])
            name = fp_format(f->view->arena, "block.%d", count++);
        if (f->is_taken[node] && paths[node].length == 0)
            paths[node] = (fp_path){name, (int)strlen(name), '.'};
    }
}

void fp_name_blocks(const fp_view *view, fp_path *paths)
{
    int named = 0;
    for (int node = 0; node < view->node_count; node++)
        named += paths[node].length > 0 || view->nodes[node].piece;
    if (named >= view->node_count - named)
        return;

    fp_arena *scratch = fp_arena_child(view->arena);
    finder f = {view, FP_NEW(scratch, uint32_t, view->node_count),
                FP_NEW(scratch, bool, view->node_count), FP_NEW(scratch, bool, view->node_count)};
    for (int node = 0; node < view->node_count; node++) {
        f.marks[node] = mark_of(view, &view->nodes[node]);
        f.is_taken[node] = paths[node].length > 0 || view->nodes[node].piece;
    }
    take_likeliest(&f, votes_of(&f, scratch));
    name_blocks(&f, paths);
    fp_arena_free(scratch);
}
