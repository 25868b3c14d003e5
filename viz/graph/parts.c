/* Finds modules, and repeats of them, in the paths of neighbouring nodes; and names them. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "viz/facts/words.h"
#include "viz/graph/outline.h"

/* Where the level that starts at `skip` ends. An index stays with its list: "layer.3". */
static int level_end(fp_path path, int skip)
{
    for (int at = skip; at < path.length; at++) {
        bool index_follows = at + 1 < path.length && isdigit((unsigned char)path.text[at + 1]);
        if (path.text[at] == path.separator && at > skip &&
            !(index_follows && !isdigit((unsigned char)path.text[at - 1])))
            return at;
    }
    return path.length;
}

/* Nodes without a path belong to the module that goes on after them. */
static int module_end(const fp_view *view, int at, int end, int skip, int name_end)
{
    fp_path path = fp_node_path(view, at);
    int last = at;
    for (int node = at + 1; node < end; node++) {
        fp_path other = fp_node_path(view, node);
        if (view->step_of[node] < 0 || other.length == 0)
            continue;
        if (level_end(other, skip) != name_end || memcmp(other.text, path.text, name_end) != 0)
            break;
        last = node;
    }
    return last + 1;
}

/* What tells whether two modules are copies of each other. */
typedef struct {
    double weight_bytes, made_bytes, largest_bytes;
} profile;

static fp_part next_single(const fp_view *view, int at, int end, int skip, profile *seen)
{
    fp_part part = {at, at + 1, .copies = 1, .last_copy = at};
    fp_path path = fp_node_path(view, at);
    if (path.length > skip) {
        part.name_begin = skip;
        part.name_end = level_end(path, skip);
        part.end = module_end(view, at, end, skip, part.name_end);
    }
    while (part.end < end && view->step_of[part.end] < 0)
        part.end++;

    *seen = (profile){0};
    for (int node = at; node < part.end; node++) {
        if (view->step_of[node] < 0)
            continue;
        part.node_count++;
        FP_EACH (value, view->nodes[node].inputs)
            if (fp_role_is_weight(view->values[*value].role))
                seen->weight_bytes += (double)fp_max(view->values[*value].size_bytes, 0);
        FP_EACH (value, view->nodes[node].outputs) {
            double bytes = (double)fp_max(view->values[*value].size_bytes, 0);
            seen->made_bytes += bytes;
            seen->largest_bytes = fmax(seen->largest_bytes, bytes);
        }
    }
    part.bulk = seen->weight_bytes + seen->made_bytes;
    return part;
}

/* The end of a part's name without the number that it ends in. */
static int stem_end(const fp_view *view, int node, int name_begin, int name_end)
{
    const char *text = fp_node_path(view, node).text;
    while (name_end > name_begin && isdigit((unsigned char)text[name_end - 1]))
        name_end--;
    return name_end;
}

static bool are_numbered_alike(const fp_view *view, const fp_part *a, int node)
{
    fp_path path = fp_node_path(view, node);
    int name_end = level_end(path, a->name_begin);
    int stem = stem_end(view, a->begin, a->name_begin, a->name_end);
    return stem < a->name_end && stem < name_end &&
           stem == stem_end(view, node, a->name_begin, name_end) &&
           memcmp(fp_node_path(view, a->begin).text, path.text, stem) == 0;
}

/* Not equal: the first copy often computes what the others share, and the last of a long row may
 * have lost a branch that nothing reads. */
static bool are_copies(profile a, profile b, bool may_be_pruned)
{
    double least = may_be_pruned ? 0.5 : 0.95;
    return b.weight_bytes >= least * a.weight_bytes && b.weight_bytes <= 1.05 * a.weight_bytes &&
           fabs(a.made_bytes - b.made_bytes) <= 0.25 * a.made_bytes &&
           a.largest_bytes == b.largest_bytes;
}

fp_part fp_next_part(const fp_view *view, int at, int end, int skip, bool repeats)
{
    profile first, other;
    fp_part part = next_single(view, at, end, skip, &first);
    while (repeats && part.node_count > 1 && part.end < end &&
           are_numbered_alike(view, &part, part.end)) {
        fp_part next = next_single(view, part.end, end, skip, &other);
        bool is_last = next.end == end || !are_numbered_alike(view, &part, next.end);
        if (!are_copies(first, other, is_last && part.copies >= 3))
            break;
        part.end = next.end;
        part.copies++;
        part.last_copy = next.begin;
        part.node_count += next.node_count;
        part.bulk += next.bulk;
    }
    return part;
}

static const char *path_words(const fp_view *view, int node, int begin, int end, size_t limit)
{
    fp_path path = fp_node_path(view, node);
    end = (int)fp_min(end, path.length);
    if (begin >= end)
        return "";
    return fp_short_name(view->arena, fp_strndup(view->arena, path.text + begin, end - begin),
                         limit);
}

static const char *part_name(const fp_view *view, const fp_part *part, size_t limit)
{
    if (part->name_end == 0)
        return fp_op_words(view, part->begin, limit);
    const char *name = path_words(view, part->begin, part->name_begin, part->name_end, limit);
    if (part->copies == 1)
        return name;
    int stem = stem_end(view, part->begin, part->name_begin, part->name_end);
    int end = level_end(fp_node_path(view, part->last_copy), part->name_begin);
    return fp_format(view->arena, "%s–%s ×%d", name,
                     path_words(view, part->last_copy, stem, end, 8), part->copies);
}

const char *fp_box_title(const fp_view *view, const fp_panel_box *box)
{
    if (box->node_count == 1)
        return fp_op_words(view, box->first.begin, 30);
    if (box->part_count == 1)
        return part_name(view, &box->first, 30);
    const char *first = part_name(view, &box->first, 20), *last = part_name(view, &box->last, 20);
    if (box->part_count == 2)
        return fp_format(view->arena, "%s, %s", first, last);
    if (box->chief.bulk >= 0.6 * box->bulk || strcmp(first, last) == 0)
        return fp_format(view->arena, "%s + %s more", part_name(view, &box->chief, 26),
                         fp_count_words(view->arena, box->part_count - 1));
    return fp_format(view->arena, "%s … %s", first, last);
}

/* An operator sits in the whole of its path, and a module in what comes before its name. */
static int context_end(const fp_view *view, const fp_panel_box *box, const fp_part *part)
{
    return part->name_end && box->node_count > 1 ? part->name_begin - 1
                                                 : fp_node_path(view, part->begin).length;
}

/* Where a path of that length leaves what the panel's boxes share. */
static int unshared_begin(const fp_panel *panel, const char *path, int length)
{
    bool is_shared = length + 1 >= panel->shared &&
                     strncmp(path, panel->shared_path, fp_max(panel->shared - 1, 0)) == 0;
    return is_shared ? panel->shared : 0;
}

const char *fp_box_context(const fp_view *view, const fp_panel *panel, const fp_panel_box *box)
{
    int end = context_end(view, box, &box->first);
    const char *path = fp_node_path(view, box->first.begin).text;
    if (end <= 0 || end != context_end(view, box, &box->last) ||
        memcmp(path, fp_node_path(view, box->last.begin).text, end) != 0)
        return "";
    return path_words(view, box->first.begin, unshared_begin(panel, path, end), end, 36);
}

const char *fp_panel_title(const fp_view *view, const fp_panel *outer, const fp_panel *panel)
{
    if (panel->whole.name_end == 0)
        return fp_format(view->arena, "Nodes %s to %s",
                         fp_count_words(view->arena, panel->whole.begin),
                         fp_count_words(view->arena, panel->whole.end - 1));
    const fp_part *whole = &panel->whole;
    int begin = unshared_begin(outer, fp_node_path(view, whole->begin).text, whole->name_end - 1);
    return fp_format(view->arena, "Inside %s",
                     path_words(view, whole->begin, begin, whole->name_end, 36));
}
