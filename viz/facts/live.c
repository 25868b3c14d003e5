/* Finds the buffers that are alive at a step, and groups those that are alike. */
#include "viz/facts/live.h"

#include <string.h>

#include "base/map.h"
#include "viz/facts/words.h"

enum { LEAST_GROUP = 3, LONGEST_STEM = 200 };

typedef FP_LIST(const fp_plan_buffer *) buffer_list;

static int step_making(const fp_view *view, int value)
{
    return view->producer[value] < 0 ? -1 : view->step_of[view->producer[value]];
}

/* Is `value` made by that step, but for last touches such as a reshape or a bias? */
static bool is_all_but_made(const fp_view *view, int value, int step)
{
    while (step_making(view, value) > step) {
        int source = -1;
        FP_EACH (input, view->nodes[view->producer[value]].inputs) {
            if (view->values[*input].size_bytes < view->values[value].size_bytes)
                continue;
            if (source >= 0)
                return false;
            source = *input;
        }
        if (source < 0 || step_making(view, source) >= step_making(view, value))
            return false;
        value = source;
    }
    return true;
}

/* The value that a buffer is known by at a step, or -1 if it holds no tensor. An output or input of
 * the graph goes by its own name. Otherwise it is the largest value made so far, and of those the
 * latest. */
static int held_value(const fp_view *view, const fp_plan_buffer *buffer, int step)
{
    int held = buffer->values.count ? buffer->values.items[0] : -1;
    FP_EACH (value, buffer->values) {
        int made = step_making(view, *value);
        if (made <= step && made > step_making(view, held) &&
            view->values[*value].size_bytes >= view->values[held].size_bytes)
            held = *value;
    }
    FP_EACH (value, buffer->values)
        if (view->values[*value].is_output &&
            view->values[*value].size_bytes >= view->values[held].size_bytes &&
            is_all_but_made(view, *value, step))
            return *value;
    bool is_input = held >= 0 && view->values[buffer->values.items[0]].role == FP_ROLE_INPUT;
    return is_input ? buffer->values.items[0] : held;
}

/* The name up to its first number, without the mark before that: "add" for add and add_12. */
static int stem_length(const char *name)
{
    size_t length = fp_min(strcspn(name, "0123456789"), LONGEST_STEM);
    return (int)length - (length > 0 && strchr("._", name[length - 1]));
}

/* The same for tensors that are alike. */
static const char *likeness(fp_arena *arena, const fp_view *view, int id)
{
    const fp_plan_value *value = &view->values[id];
    int node = view->producer[id];
    return fp_format(arena, "%s %d %d %.100s %.*s", fp_type_words(arena, value), value->is_output,
                     (int)value->certainty, node < 0 ? "" : view->nodes[node].op,
                     stem_length(value->name), value->name);
}

static bool is_in_a_word(char byte)
{
    return !strchr("._/:-", byte);
}

/* What the names begin and end with, in whole words, around a star. */
static const char *pattern_of(const fp_view *view, const fp_ids *values)
{
    const char *first = view->values[values->items[0]].name;
    size_t length = strlen(first), head = length, tail = length, shortest = length;
    FP_EACH (value, *values) {
        const char *name = view->values[*value].name;
        size_t own = strlen(name), same = 0;
        shortest = fp_min(shortest, own);
        while (same < head && name[same] == first[same])
            same++;
        head = same;
        same = 0;
        while (same < tail && same < own && name[own - 1 - same] == first[length - 1 - same])
            same++;
        tail = same;
    }
    while (head > (size_t)stem_length(first) && is_in_a_word(first[head - 1]))
        head--;
    tail = fp_min(tail, shortest - head);
    while (tail > 0 && is_in_a_word(first[length - tail]))
        tail--;
    return fp_format(view->arena, "%.*s*%s", (int)head, first, first + length - tail);
}

/* Lists of the live buffers, one for each likeness, in the order of their first. */
typedef FP_LIST(buffer_list *) likenesses;

static likenesses sort_by_likeness(fp_arena *arena, const fp_view *view, int step)
{
    likenesses lists = {0};
    fp_map *by_likeness = fp_map_new(arena);
    FP_EACH (buffer, view->plan->run.buffers) {
        if (buffer->first > step || buffer->last < step)
            continue;
        int value = held_value(view, buffer, step);
        void *alone = NULL;
        void **slot =
            value < 0 ? &alone : fp_map_slot_text(by_likeness, likeness(arena, view, value));
        if (!*slot) {
            *slot = FP_NEW(arena, buffer_list, 1);
            FP_PUSH(arena, lists, (buffer_list *)*slot);
        }
        FP_PUSH(arena, *(buffer_list *)*slot, buffer);
    }
    return lists;
}

/* A group before it has been described. */
typedef struct {
    const fp_plan_buffer **buffers;
    int64_t count, bytes;
} contender;

typedef struct {
    contender best[FP_MOST_LIVE];
    int most;
    fp_live live;
} ranking;

static void add_to_rest(fp_live *live, contender c)
{
    live->rest_count += c.count;
    live->rest_bytes = fp_add_sat(live->rest_bytes, fp_max(c.bytes, 0));
}

/* An unknown size ranks first: it may well be the largest. */
static void rank(ranking *r, const fp_plan_buffer **buffers, size_t count)
{
    contender c = {buffers, (int64_t)count, buffers[0]->size_bytes};
    for (size_t i = 1; i < count && c.bytes != FP_NO_SIZE; i++)
        c.bytes = fp_add_sat(c.bytes, fp_max(buffers[i]->size_bytes, 0));
    bool has_place = false;
    for (int i = 0; i < r->live.count; i++)
        if ((has_place |= (uint64_t)c.bytes > (uint64_t)r->best[i].bytes)) {
            contender displaced = r->best[i];
            r->best[i] = c;
            c = displaced;
        }
    if (r->live.count < r->most)
        r->best[r->live.count++] = c;
    else
        add_to_rest(&r->live, c);
}

static bool is_negligible(const fp_view *view, int step, contender c)
{
    return c.bytes != FP_NO_SIZE && c.bytes < fp_step_bytes(view, step) / 100;
}

static fp_live_group describe(const fp_view *view, int step, contender c)
{
    fp_live_group group = {c.buffers[0], held_value(view, c.buffers[0], step), c.count, c.bytes};
    for (int64_t i = 0; i < c.count && group.value >= 0; i++)
        FP_PUSH(view->arena, group.values, held_value(view, c.buffers[i], step));
    if (c.count > 1)
        group.name = pattern_of(view, &group.values);
    return group;
}

fp_live fp_live_at(const fp_view *view, int step, int most)
{
    fp_arena *scratch = fp_arena_child(view->arena);
    likenesses lists = sort_by_likeness(scratch, view, step);
    ranking r = {.most = most};
    FP_EACH (list, lists) {
        size_t size = (*list)->count >= LEAST_GROUP ? (*list)->count : 1;
        for (size_t i = 0; i < (*list)->count; i += size)
            rank(&r, (*list)->items + i, size);
    }
    while (r.live.count > 1 && is_negligible(view, step, r.best[r.live.count - 1]))
        add_to_rest(&r.live, r.best[--r.live.count]);
    for (int i = 0; i < r.live.count; i++)
        r.live.items[i] = describe(view, step, r.best[i]);
    fp_arena_free(scratch);
    return r.live;
}
