/* Puts chunked regions into the paths, so that a region is drawn as a module and its pieces as
 * repeats. A copy of up.3.conv1 becomes up.3.R2.piece.5.conv1. */
#include <string.h>

#include "viz/facts/words.h"
#include "viz/modules/modules.h"

enum { MOST_NESTED = 8 };
#define HOME_SHARE 0.7 /* of the bytes that a region makes */

typedef struct {
    int node;
    int64_t piece;
    bool is_copy; /* of one of the model's nodes; the others cut and join, and have no names */
} member;

typedef FP_LIST(member) members;

static const fp_chunk_piece *if_below(const fp_chunk_piece *piece, int64_t limit)
{
    return piece && piece->chunk < limit ? piece : NULL;
}

const fp_chunk_piece *fp_first_piece(const fp_view *view, int node)
{
    return if_below(view->nodes[node].piece, (int64_t)view->plan->fold.chunks.count);
}

const fp_chunk_piece *fp_outer_piece(const fp_view *view, const fp_chunk_piece *piece)
{
    return if_below(view->plan->fold.chunks.items[piece->chunk].within, piece->chunk);
}

/* By region. In one where no node has a name, all count as copies. */
static members *list_members(fp_arena *arena, const fp_view *view)
{
    size_t count = view->plan->fold.chunks.count;
    members *lists = FP_NEW(arena, members, count);
    bool *has_names = FP_NEW(arena, bool, count);
    for (int node = 0; node < view->node_count; node++) {
        const fp_chunk_piece *piece = fp_first_piece(view, node);
        for (int depth = 0; piece && depth < MOST_NESTED; depth++) {
            bool is_named = *view->nodes[node].name;
            FP_PUSH(arena, lists[piece->chunk], (member){node, piece->index, is_named});
            has_names[piece->chunk] |= is_named;
            piece = fp_outer_piece(view, piece);
        }
    }
    for (size_t i = 0; i < count; i++)
        FP_EACH (m, lists[i])
            m->is_copy |= !has_names[i];
    return lists;
}

static double weight_of(const fp_view *view, const member *m)
{
    double bytes = 1;
    FP_EACH (value, view->nodes[m->node].outputs)
        bytes += (double)fp_max(view->values[*value].size_bytes, 0);
    return m->is_copy ? bytes : 0;
}

static double weight_within(const fp_view *view, const fp_path *paths, const members *list,
                            fp_path module)
{
    double weight = 0;
    FP_EACH (m, *list)
        if (fp_shared_path(module, paths[m->node]).length == module.length)
            weight += weight_of(view, m);
    return weight;
}

/* The innermost module that holds most of the region. It need not hold all: a region often takes in
 * the last node of the layer before, and the layers should still be drawn as repeats. */
static fp_path home_of(const fp_view *view, const fp_path *paths, const members *list)
{
    const member *heaviest = list->items;
    FP_EACH (m, *list)
        heaviest = weight_of(view, m) > weight_of(view, heaviest) ? m : heaviest;
    fp_path path = paths[heaviest->node], home = {path.text, 0, path.separator};
    double least = HOME_SHARE * weight_within(view, paths, list, home);
    while (home.length < path.length) {
        fp_path inner = {path.text, fp_level_end(path, home.length + (home.length > 0)),
                         path.separator};
        if (weight_within(view, paths, list, inner) < least)
            break;
        home = inner;
    }
    return home;
}

/* What a member's path adds to the home's. */
static fp_path rest_of(fp_path home, fp_path path, const member *m)
{
    int shared = fp_shared_path(home, path).length;
    int skip = m->is_copy ? (int)fp_min(shared + (shared > 0), path.length) : path.length;
    return (fp_path){path.text + skip, path.length - skip, path.separator};
}

static const char *member_words(const fp_view *view, fp_path home, fp_path path, const member *m)
{
    fp_path rest = rest_of(home, path, m);
    return rest.length > 0 ? fp_path_words(view->arena, rest, 0, fp_level_end(rest, 0), 20)
                           : fp_op_words(view, m->node, 20);
}

static const char *span_words(const fp_view *view, const fp_path *paths, const members *list,
                              fp_path home)
{
    const member *first = list->items, *last = first + list->count - 1;
    while (!first->is_copy)
        first++;
    while (!last->is_copy)
        last--;
    const char *from = member_words(view, home, paths[first->node], first);
    const char *to = member_words(view, home, paths[last->node], last);
    return strcmp(from, to) == 0 ? from : fp_format(view->arena, "%s to %s", from, to);
}

static void extend_paths(const fp_view *view, fp_path *paths, const members *list, fp_path home,
                         size_t number)
{
    bool has_pieces = false;
    FP_EACH (m, *list)
        has_pieces |= m->piece >= 0;
    const char *aside = has_pieces ? "prepare" : "", separator[] = {home.separator, '\0'};
    fp_arena *scratch = fp_arena_child(view->arena);
    const char *region = fp_joined(scratch, fp_strndup(scratch, home.text, home.length), separator,
                                   fp_format(scratch, "R%zu", number));
    const char *previous = "";
    FP_EACH (m, *list) {
        aside = m->piece >= 0 ? "join" : aside;
        const char *level = m->piece < 0 ? aside : fp_format(scratch, "piece.%d", (int)m->piece);
        fp_path rest = rest_of(home, paths[m->node], m);
        const char *text = fp_joined(scratch, fp_joined(scratch, region, separator, level),
                                     separator, fp_strndup(scratch, rest.text, rest.length));
        previous = strcmp(text, previous) == 0 ? previous : fp_strdup(view->arena, text);
        paths[m->node] = (fp_path){previous, (int)strlen(previous), home.separator};
    }
    fp_arena_free(scratch);
}

fp_region_place *fp_name_regions(const fp_view *view, fp_path *paths)
{
    size_t count = view->plan->fold.chunks.count;
    fp_region_place *names = FP_NEW(view->arena, fp_region_place, count);
    fp_arena *scratch = fp_arena_child(view->arena);
    const members *lists = list_members(scratch, view);
    for (size_t i = 0; i < count; i++) {
        names[i] = (fp_region_place){"", ""};
        if (lists[i].count == 0)
            continue;
        fp_path home = home_of(view, paths, &lists[i]);
        names[i] = (fp_region_place){fp_path_words(view->arena, home, 0, home.length, 48),
                                     span_words(view, paths, &lists[i], home)};
        extend_paths(view, paths, &lists[i], home, i + 1);
    }
    fp_arena_free(scratch);
    return names;
}
