/* Changes one value in a text: a number, a string, or all that a pair of brackets holds. */
#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#include "tests/fuzz/mutate.h"

enum { MOST_VALUES = 1 << 13, DEEPEST = 64 };

typedef struct {
    size_t start, end;
    size_t member; /* where its key begins, if it has one */
    uint32_t key;  /* a hash of the nearest key, so that like is swapped for like */
} value;

typedef struct {
    value items[MOST_VALUES];
    size_t count;
} values;

static size_t end_of_word(bytes text, size_t at)
{
    const uint8_t *quote =
        text.data[at] == '"' ? memchr(text.data + at + 1, '"', text.size - at - 1) : NULL;
    if (quote)
        return (size_t)(quote - text.data) + 1;
    for (at++; at < text.size && (isalnum(text.data[at]) || text.data[at] == '.');)
        at++;
    return at;
}

static uint32_t hash(bytes text, size_t start, size_t end)
{
    uint32_t sum = 0;
    while (start < end)
        sum = sum * 31 + text.data[start++];
    return sum;
}

static void list_values(bytes text, values *found)
{
    value open[DEEPEST], next = {0};
    size_t depth = found->count = 0;
    for (size_t at = 0; at < text.size && found->count < MOST_VALUES; at = next.end) {
        int c = text.data[at];
        bool is_word = isalnum(c) || c == '"' || c == '-';
        next.start = at;
        next.end = is_word ? end_of_word(text, at) : at + 1;
        int after = next.end < text.size ? text.data[next.end] : 0;
        if (c == ',') {
            next.member = next.end;
        } else if (after == ':') {
            next.key = hash(text, at, next.end);
        } else if ((is_word ? after == '(' : c == '{' || c == '[' || c == '(') && depth < DEEPEST) {
            open[depth++] = next;
            next.member = next.end += is_word;
        } else if ((c == '}' || c == ']' || c == ')') && depth > 0) {
            next = open[--depth];
            next.end = at + 1;
            found->items[found->count++] = next;
        } else if (is_word) {
            found->items[found->count++] = next;
        }
    }
}

/* One with that key, if there is any. */
static value pick_like(const values *all, uint32_t key, unsigned *seed)
{
    value chosen = all->items[below(seed, all->count)];
    for (size_t i = 0, seen = 0; i < all->count; i++)
        if (all->items[i].key == key && below(seed, ++seen) == 0)
            chosen = all->items[i];
    return chosen;
}

size_t mutate_text(uint8_t *data, size_t size, size_t room, bytes donor, unsigned *seed)
{
    static values ours, theirs;
    list_values((bytes){data, size}, &ours);
    list_values(donor, &theirs);
    if (ours.count == 0 || theirs.count == 0)
        return size;
    value v = ours.items[below(seed, ours.count)], other = pick_like(&theirs, v.key, seed);
    size_t choice = below(seed, 10);
    if (choice == 0) { /* drop it, and a comma */
        size_t start = v.member - (v.member > 0 && data[v.member - 1] == ',');
        size_t end = v.end + (start == v.member && v.end < size && data[v.end] == ',');
        return replace(data, size, room, start, end - start, (bytes){0});
    }
    if (choice == 1) { /* give it a neighbour */
        bytes member = {donor.data + other.member, other.end - other.member};
        size = replace(data, size, room, v.end, 0, member);
        return replace(data, size, room, v.end, 0, (bytes){(const uint8_t *)",", 1});
    }
    bytes with = {donor.data + other.start, other.end - other.start};
    char number[24];
    if (choice > 2 && (isdigit(data[v.start]) || data[v.start] == '-')) {
        int64_t old = isdigit(data[v.start]) ? data[v.start] - '0' : -1;
        with.size = (size_t)sprintf(number, "%" PRId64, awkward_number(seed, old));
        with.data = (const uint8_t *)number;
    }
    return replace(data, size, room, v.start, v.end - v.start, with);
}
