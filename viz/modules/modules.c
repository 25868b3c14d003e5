/* Gives every node a path, and finds a node or module by name. */
#include "viz/modules/modules.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "viz/facts/words.h"

enum { LONGEST_PATH = 1000 };

int fp_level_end(fp_path path, int skip)
{
    for (int at = skip; at < path.length; at++) {
        bool index_follows = at + 1 < path.length && isdigit((unsigned char)path.text[at + 1]);
        if (path.text[at] == path.separator && at > skip &&
            !(index_follows && !isdigit((unsigned char)path.text[at - 1])))
            return at;
    }
    return path.length;
}

fp_path fp_shared_path(fp_path a, fp_path b)
{
    int length = 0;
    for (int skip = 0; skip < a.length && a.separator == b.separator; skip = length + 1) {
        int end = fp_level_end(a, skip);
        if (end != fp_level_end(b, skip) ||
            memcmp(a.text + length, b.text + length, end - length) != 0)
            break;
        length = end;
    }
    return (fp_path){a.text, length, a.separator};
}

const char *fp_path_words(fp_arena *arena, fp_path path, int begin, int end, size_t limit)
{
    end = (int)fp_min(end, path.length);
    if (begin >= end)
        return "";
    return fp_short_name(arena, fp_strndup(arena, path.text + begin, end - begin), limit);
}

/* The module that the file gives, or else that of a name such as /a/b.0/Conv. A node that has been
 * renamed may still have such a result. The text is NULL if nothing says where the node is. */
static fp_path stated_path(const fp_view *view, const fp_plan_node *node)
{
    if (node->module)
        return (fp_path){node->module, (int)strnlen(node->module, LONGEST_PATH), '.'};
    const char *name = node->name;
    if (!strchr(name, '/') && node->outputs.count > 0)
        name = view->values[node->outputs.items[0]].name;
    const char *slash = memrchr(name, '/', strnlen(name, LONGEST_PATH));
    if (!slash)
        return (fp_path){0};
    name += name[0] == '/';
    return (fp_path){name, (int)fp_max(slash - name, 0), '/'};
}

/* By node: the path of the nearest node with one that it reads from, or with `is_reader`, that
 * reads from it. */
static fp_path *neighbours_paths(fp_arena *arena, const fp_view *view, const fp_path *paths,
                                 bool is_reader)
{
    fp_path *found = FP_COPY(arena, paths, view->node_count);
    for (int i = 0; i < view->node_count; i++) {
        int node = is_reader ? view->node_count - 1 - i : i;
        FP_EACH (value, view->nodes[node].inputs) {
            int maker = view->producer[*value];
            int from = is_reader ? node : maker, to = is_reader ? maker : node;
            if (maker >= 0 && !paths[to].text && found[from].text && (is_reader || !found[to].text))
                found[to] = found[from];
        }
    }
    return found;
}

/* An optimizer or a rewrite adds nodes that belong to no module. Each joins the one that is on both
 * sides of it. Where modules come from names, one that only prepares a weight joins its reader. */
static void adopt_strays(const fp_view *view, fp_path *paths)
{
    fp_arena *scratch = fp_arena_child(view->arena);
    const fp_path *before = neighbours_paths(scratch, view, paths, false);
    const fp_path *after = neighbours_paths(scratch, view, paths, true);
    for (int node = 0; node < view->node_count; node++) {
        if (paths[node].text)
            continue;
        if (before[node].text && after[node].text)
            paths[node] = fp_shared_path(before[node], after[node]);
        else
            paths[node] = after[node].separator == '/' ? after[node] : (fp_path){"", 0, '.'};
    }
    fp_arena_free(scratch);
}

static void place_regions(const fp_view *view, fp_modules *m)
{
    for (size_t i = 0; i < view->plan->fold.chunks.count; i++)
        m->regions[i].begin = m->regions[i].end = -1;
    for (int place = 0; place < view->step_count; place++)
        for (const fp_chunk_piece *piece = fp_first_piece(view, m->node_at[place]); piece;
             piece = fp_outer_piece(view, piece)) {
            fp_region_place *region = &m->regions[piece->chunk];
            region->begin = region->begin < 0 ? place : region->begin;
            region->end = place + 1;
        }
}

void fp_find_modules(fp_view *view)
{
    if (view->modules)
        return;
    fp_modules *m = FP_NEW(view->arena, fp_modules, 1);
    m->paths = FP_NEW(view->arena, fp_path, view->node_count);
    for (int node = 0; node < view->node_count; node++)
        m->paths[node] = stated_path(view, &view->nodes[node]);
    fp_name_blocks(view, m->paths);
    adopt_strays(view, m->paths);
    m->regions = fp_name_regions(view, m->paths);
    m->node_at = fp_gather_modules(view, m->paths);
    m->place_of = FP_NEW(view->arena, int, view->node_count);
    for (int place = 0; place < view->step_count; place++)
        m->place_of[m->node_at[place]] = place;
    for (int node = 0; node < view->node_count; node++)
        if (view->step_of[node] < 0 && view->nodes[node].parent >= 0)
            m->place_of[node] = m->place_of[view->nodes[node].parent];
    place_regions(view, m);
    view->modules = m;
}

/* Is `name` a run of whole levels in the path? Dots and slashes stand for each other. */
static bool is_in_module(fp_path path, const char *name)
{
    int length = (int)strnlen(name, (size_t)path.length + 1);
    for (int start = 0; length > 0 && start + length <= path.length; start++) {
        if (start > 0 && !strchr("./", path.text[start - 1]))
            continue;
        const char *at = path.text + start;
        int same = 0;
        while (same < length &&
               (at[same] == name[same] || (strchr("./", at[same]) && strchr("./", name[same]))))
            same++;
        if (same == length && (start + length == path.length || strchr("./", at[length])))
            return true;
    }
    return false;
}

static int node_named(const fp_view *view, const char *name)
{
    for (int node = 0; node < view->node_count; node++)
        if (strcmp(view->nodes[node].name, name) == 0)
            return node;
    char *end;
    long id = strtol(name, &end, 10);
    return end != name && !*end && id >= 0 && id < view->node_count ? (int)id : -1;
}

static int step_named(const fp_view *view, const char *name)
{
    int node = node_named(view, name), worst = -1;
    while (node >= 0 && view->step_of[node] < 0)
        node = view->nodes[node].parent;
    if (node >= 0)
        return view->step_of[node];
    for (int step = 0; step < view->step_count; step++)
        if ((worst < 0 || fp_step_bytes(view, step) > fp_step_bytes(view, worst)) &&
            is_in_module(view->modules->paths[view->plan->run.order.items[step]], name))
            worst = step;
    return worst;
}

fp_status fp_view_focus(fp_view *view, const char *name, fp_error *err)
{
    if (strcmp(name, "peak") == 0)
        return FP_OK;
    fp_find_modules(view);
    int step = step_named(view, name);
    if (step >= 0) {
        view->focus_step = step;
        return FP_OK;
    }
    fp_suggestion suggestion = {name};
    fp_suggest(&suggestion, "peak");
    for (int node = 0; node < view->node_count; node++)
        fp_suggest(&suggestion, view->nodes[node].name);
    const char *hint =
        suggestion.best ? fp_format(view->arena, "; did you mean '%s'?", suggestion.best) : "";
    return fp_fail(err, FP_USAGE, "--focus: the folded model has no node or module '%.200s'%s",
                   name, hint);
}
