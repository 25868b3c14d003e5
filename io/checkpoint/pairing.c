#include "io/checkpoint/pairing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "io/checkpoint/checkpoint.h"
#include "io/checkpoint/spellings.h"

enum {
    MOST_PREFIX_BYTES = 128,
    MOST_NAMESAKES = 64, /* an ending that more of their names share says nothing of prefixes */
};

typedef struct {
    fp_prefixes prefixes;
    int64_t votes;
    bool is_refuted;
    const char *our_example, *their_example;
} candidate;

typedef struct {
    fp_pairing *pairing;
    fp_texts by_ending;        /* their usual spellings, sorted as if written backwards */
    size_t exchangeable_bytes; /* of our names */
    fp_map *by_prefixes;
    FP_LIST(candidate *) candidates;
} election;

static int compare_backwards(const void *a, const void *b)
{
    const char *x = *(const char *const *)a, *y = *(const char *const *)b;
    size_t i = strlen(x), j = strlen(y);
    while (i && j && x[i - 1] == y[j - 1])
        i--, j--;
    return i && j ? x[i - 1] - y[j - 1] : (i > 0) - (j > 0);
}

/* Where their names that end in `ending` begin. */
static size_t find_ending(const election *e, const char *ending)
{
    size_t low = 0, high = e->by_ending.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_backwards(&e->by_ending.items[middle], &ending) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_ending(const election *e, size_t place, const char *ending)
{
    return place < e->by_ending.count && fp_text_ends_with(e->by_ending.items[place], ending);
}

/* For two names that end alike. The prefixes are what comes before the parts that they share. */
static bool vote(election *e, const char *ours, const char *theirs, size_t shared_bytes,
                 bool refutes)
{
    fp_arena *arena = e->pairing->arena;
    size_t our_bytes = strlen(ours) - shared_bytes, their_bytes = strlen(theirs) - shared_bytes;
    if (their_bytes > MOST_PREFIX_BYTES)
        return false;
    char key[2 * MOST_PREFIX_BYTES + 1];
    memcpy(key, ours, our_bytes);
    key[our_bytes] = '\0';
    memcpy(key + our_bytes + 1, theirs, their_bytes);
    void **slot = fp_map_slot(e->by_prefixes, key, our_bytes + 1 + their_bytes);
    if (!*slot) {
        candidate new = {
            {fp_strndup(arena, ours, our_bytes), fp_strndup(arena, theirs, their_bytes)},
            .our_example = ours,
            .their_example = theirs};
        FP_PUSH(arena, e->candidates, *slot = FP_COPY(arena, &new, 1));
    }
    candidate *c = *slot;
    c->votes++;
    c->is_refuted |= refutes;
    return true;
}

/* The next dot that could end a prefix, or NULL. */
static const char *next_dot(const char *name, const char *from)
{
    const char *dot = strchr(from, '.');
    return dot && dot - name < MOST_PREFIX_BYTES ? dot : NULL;
}

/* Votes for prefixes of which one is empty. False if there are none. */
static bool vote_whole(election *e, const char *name)
{
    const fp_map *theirs = e->pairing->theirs;
    int votes = fp_map_get_text(theirs, name) && vote(e, name, name, strlen(name), false);
    for (const char *dot = next_dot(name, name); dot; dot = next_dot(name, dot + 1))
        if (fp_map_get_text(theirs, dot + 1))
            votes += vote(e, name, dot + 1, strlen(dot + 1), false);
    const char *ending = fp_format(e->pairing->arena, ".%s", name);
    for (size_t at = find_ending(e, ending); has_ending(e, at, ending); at++)
        votes += vote(e, name, e->by_ending.items[at], strlen(name), false);
    return votes > 0;
}

static bool has_number(const char *name, size_t length)
{
    for (const char *part = name; part < name + length; part += strcspn(part, ".") + 1)
        if (strspn(part, "0123456789") == strcspn(part, "."))
            return true;
    return false;
}

static bool end_in_one_part(const char *a, size_t a_bytes, const char *b, size_t b_bytes)
{
    while (a_bytes && b_bytes && a[a_bytes - 1] == b[b_bytes - 1] && a[a_bytes - 1] != '.')
        a_bytes--, b_bytes--;
    return (!a_bytes || a[a_bytes - 1] == '.') && (!b_bytes || b[b_bytes - 1] == '.');
}

/* Votes for one prefix in the place of another. That is the weaker claim: the names must share a
 * module too, no layer may stand for another, and a name that has a better match refutes it. */
static void vote_exchanged(election *e, const char *name, bool has_better)
{
    for (const char *dot = next_dot(name, name); dot; dot = next_dot(name, dot + 1)) {
        size_t first = find_ending(e, dot);
        if ((size_t)(dot - name) >= e->exchangeable_bytes || has_number(name, (size_t)(dot - name)))
            return;
        if (!strchr(dot + 1, '.') || has_ending(e, first + MOST_NAMESAKES, dot))
            continue;
        for (size_t at = first; has_ending(e, at, dot); at++) {
            const char *theirs = e->by_ending.items[at];
            size_t their_bytes = strlen(theirs) - strlen(dot);
            if (!has_number(theirs, their_bytes) &&
                !end_in_one_part(name, (size_t)(dot - name), theirs, their_bytes))
                vote(e, name, theirs, strlen(dot + 1), has_better);
        }
    }
}

/* More votes win, and then fewer prefixes. */
static int64_t score(const candidate *c)
{
    return c->is_refuted ? 0 : 3 * c->votes - !!*c->prefixes.ours - !!*c->prefixes.theirs;
}

static fp_status count_votes(const election *e, fp_error *err)
{
    const candidate *best = NULL, *rival = NULL;
    FP_EACH (each, e->candidates) {
        int64_t lead = score(*each) - (best ? score(best) : 0);
        rival = lead > 0 ? NULL : lead == 0 && best ? *each : rival;
        best = lead > 0 ? *each : best;
    }
    if (rival && strcmp(best->our_example, rival->our_example) == 0)
        return fp_fail(err, FP_INVALID,
                       "its names are ambiguous: the model's '%.200s' could be '%.200s' or "
                       "'%.200s'; save the tensors under the model's names",
                       best->our_example, best->their_example, rival->their_example);
    if (rival)
        return fp_fail(err, FP_INVALID,
                       "its names are ambiguous: '%.150s' could be the model's '%.150s', or "
                       "'%.150s' its '%.150s'; save the tensors under the model's names",
                       best->their_example, best->our_example, rival->their_example,
                       rival->our_example);
    e->pairing->prefixes = best ? best->prefixes : (fp_prefixes){"", ""};
    return FP_OK;
}

/* What the name is with the first bytes of our prefix exchanged for the first of theirs. */
static const char **translate(const fp_pairing *p, const char *name, size_t our_bytes,
                              size_t their_bytes)
{
    name = fp_usual_spelling(p->arena, name);
    if (strncmp(name, p->prefixes.ours, our_bytes) != 0)
        return NULL;
    char theirs[2 * FP_MOST_NAME_BYTES];
    snprintf(theirs, sizeof theirs, "%.*s%s", (int)their_bytes, p->prefixes.theirs,
             name + our_bytes);
    return fp_map_get_text(p->theirs, theirs);
}

/* The length of the prefix without its last part; -1 after the empty one. */
static int64_t shorter(const char *prefix, int64_t length)
{
    for (length--; length > 0 && prefix[length - 1] != '.';)
        length--;
    return length;
}

/* A head lies outside the base model, so what the prefixes leave over is tried with shorter ones.
 */
static void pair_up(fp_pairing *p, const fp_texts *ours)
{
    bool *is_taken = FP_NEW(p->arena, bool, p->their_names->count);
    const fp_prefixes *x = &p->prefixes;
    for (int64_t i = (int64_t)strlen(x->ours); i >= 0; i = shorter(x->ours, i))
        for (int64_t j = (int64_t)strlen(x->theirs); j >= 0; j = shorter(x->theirs, j))
            FP_EACH (name, *ours) {
                if (fp_map_get_text(p->partners, *name))
                    continue;
                const char **theirs = translate(p, *name, (size_t)i, (size_t)j);
                if (theirs && !is_taken[theirs - p->their_names->items]) {
                    is_taken[theirs - p->their_names->items] = true;
                    *fp_map_slot_text(p->partners, *name) = theirs;
                }
            }
}

/* Of the names that have a module. */
static size_t common_bytes(const fp_texts *names)
{
    const char *first = NULL;
    size_t length = SIZE_MAX;
    FP_EACH (name, *names) {
        if (!strchr(*name, '.'))
            continue;
        first = first ? first : *name;
        size_t same = 0;
        while (same < length && first[same] && first[same] == (*name)[same])
            same++;
        length = same;
    }
    return length;
}

fp_status fp_pair_names(fp_arena *arena, const fp_texts *ours, const fp_texts *theirs,
                        fp_name_coverage coverage, fp_pairing *pairing, fp_error *err)
{
    *pairing = (fp_pairing){arena, .theirs = fp_map_new(arena), .partners = fp_map_new(arena),
                            .their_names = theirs};
    election e = {pairing, .by_prefixes = fp_map_new(arena)};
    e.exchangeable_bytes = coverage == FP_ALL_NAMES ? SIZE_MAX : common_bytes(ours);
    bool has_old_vit = fp_has_old_vit_names(theirs) && !fp_has_old_vit_names(ours);
    FP_EACH (name, *theirs) {
        const char *usual =
            fp_usual_spelling(arena, has_old_vit ? fp_new_vit_name(arena, *name) : *name);
        void **slot = fp_map_slot_text(pairing->theirs, usual);
        if (*slot)
            return fp_fail(err, FP_INVALID, "it has both '%.200s' and '%.200s'", *name,
                           *(const char **)*slot);
        *slot = name;
        FP_PUSH(arena, e.by_ending, usual);
    }
    if (e.by_ending.count > 1)
        qsort(e.by_ending.items, e.by_ending.count, sizeof *e.by_ending.items, compare_backwards);
    FP_EACH (name, *ours) {
        const char *usual = fp_usual_spelling(arena, *name);
        vote_exchanged(&e, usual, vote_whole(&e, usual));
    }
    FP_TRY(count_votes(&e, err));
    pair_up(pairing, ours);
    return FP_OK;
}

static int64_t place_of(const fp_pairing *pairing, const char **theirs)
{
    return theirs ? theirs - pairing->their_names->items : -1;
}

int64_t fp_partner_of(const fp_pairing *pairing, const char *our_name)
{
    return place_of(pairing, fp_map_get_text(pairing->partners, our_name));
}

int64_t fp_namesake_of(const fp_pairing *pairing, const char *name)
{
    const fp_prefixes *x = &pairing->prefixes;
    return place_of(pairing, translate(pairing, name, strlen(x->ours), strlen(x->theirs)));
}

const char *fp_names_text(fp_arena *arena, const fp_texts *names)
{
    enum { ENOUGH_BYTES = 300 };
    const char *text = "";
    size_t shown = 0;
    for (; shown < names->count && strlen(text) < ENOUGH_BYTES; shown++) {
        const char *joint = shown == 0 ? "" : shown + 1 == names->count ? " and " : ", ";
        text = fp_format(arena, "%s%s'%.150s'", text, joint, names->items[shown]);
    }
    return shown == names->count ? text
                                 : fp_format(arena, "%s and %zu more", text, names->count - shown);
}
