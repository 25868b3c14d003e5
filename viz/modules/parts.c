/* Finds modules, and repeats of them, in the paths of neighbouring nodes. */
#include "viz/modules/parts.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "viz/facts/words.h"

/* What tells whether two modules are copies of each other. */
typedef struct {
    double weight_bytes, made_bytes, largest_bytes;
} footprint;

static footprint footprint_of(const fp_view *view, int begin, int end)
{
    footprint seen = {0};
    for (int place = begin; place < end; place++) {
        const fp_plan_node *node = &view->nodes[view->modules->node_at[place]];
        FP_EACH (value, node->inputs)
            if (fp_role_is_weight(view->values[*value].role))
                seen.weight_bytes += (double)fp_max(view->values[*value].size_bytes, 0);
        FP_EACH (value, node->outputs) {
            double bytes = (double)fp_max(view->values[*value].size_bytes, 0);
            seen.made_bytes += bytes;
            seen.largest_bytes = fmax(seen.largest_bytes, bytes);
        }
    }
    return seen;
}

static fp_part next_single(const fp_view *view, int at, int end, int skip, footprint *seen)
{
    fp_part part = {at, at + 1, .copies = 1, .last_copy = at};
    fp_path path = fp_path_at(view, at);
    if (path.length > skip) {
        part.name_begin = skip;
        part.name_end = fp_level_end(path, skip);
    }
    for (; part.name_end > 0 && part.end < end; part.end++) {
        fp_path other = fp_path_at(view, part.end);
        if (fp_level_end(other, skip) != part.name_end ||
            memcmp(other.text, path.text, part.name_end) != 0)
            break;
    }
    *seen = footprint_of(view, at, part.end);
    part.bulk = seen->weight_bytes + seen->made_bytes;
    return part;
}

/* The end of a name without the number that it ends in. */
static int stem_end(fp_path path, int name_begin, int name_end)
{
    while (name_end > name_begin && isdigit((unsigned char)path.text[name_end - 1]))
        name_end--;
    return name_end;
}

static bool has_stem(const fp_view *view, const fp_part *part, const char *stem)
{
    fp_path path = fp_path_at(view, part->begin);
    int length = stem_end(path, part->name_begin, part->name_end) - part->name_begin;
    return length == (int)strlen(stem) && memcmp(path.text + part->name_begin, stem, length) == 0;
}

int fp_part_region(const fp_view *view, const fp_part *part)
{
    if (!has_stem(view, part, "R"))
        return -1;
    long number = strtol(fp_path_at(view, part->begin).text + part->name_begin + 1, NULL, 10);
    const fp_chunk_piece *piece = fp_first_piece(view, view->modules->node_at[part->begin]);
    while (piece && piece->chunk + 1 != number)
        piece = fp_outer_piece(view, piece);
    return piece ? (int)piece->chunk : -1;
}

static bool is_piece(const fp_view *view, const fp_part *part)
{
    return fp_first_piece(view, view->modules->node_at[part->begin]) &&
           has_stem(view, part, "piece.");
}

static bool are_numbered_alike(const fp_view *view, const fp_part *a, int place)
{
    fp_path own = fp_path_at(view, a->begin), other = fp_path_at(view, place);
    int name_end = fp_level_end(other, a->name_begin);
    int stem = stem_end(own, a->name_begin, a->name_end);
    if (name_end == a->name_end && memcmp(own.text, other.text, name_end) == 0)
        return false; /* the same module, called again */
    return stem < a->name_end && stem < name_end &&
           stem == stem_end(other, a->name_begin, name_end) &&
           memcmp(own.text, other.text, stem) == 0;
}

/* Not equal: the first copy often computes what the others share, and the last of a long row may
 * have lost a branch that nothing reads. */
static bool are_copies(footprint a, footprint b, bool may_be_pruned)
{
    double least = may_be_pruned ? 0.5 : 0.95;
    return b.weight_bytes >= least * a.weight_bytes && b.weight_bytes <= 1.05 * a.weight_bytes &&
           fabs(a.made_bytes - b.made_bytes) <= 0.25 * a.made_bytes &&
           a.largest_bytes == b.largest_bytes;
}

/* Where the next module with the same stem begins, or -1. A few operators may come first, as a
 * residual sum or a U-Net's Concat does. */
static int next_alike(const fp_view *view, const fp_part *part, int from, int end)
{
    enum { MOST_BETWEEN = 3 };
    for (int place = from; place < end && place <= from + MOST_BETWEEN; place++)
        if (fp_path_at(view, place).length > part->name_begin)
            return are_numbered_alike(view, part, place) ? place : -1;
    return -1;
}

/* A region's pieces are copies whatever their sizes, and two regions never are. */
static void add_copies(const fp_view *view, fp_part *part, int end, footprint first)
{
    bool are_pieces = is_piece(view, part);
    if (!are_pieces && (fp_part_size(part) == 1 || fp_part_region(view, part) >= 0))
        return;
    for (int begin; (begin = next_alike(view, part, part->end, end)) >= 0;) {
        footprint other;
        fp_part next = next_single(view, begin, end, part->name_begin, &other);
        bool is_last = next_alike(view, part, next.end, end) < 0;
        if (!are_pieces && !are_copies(first, other, is_last && part->copies >= 3))
            return;
        part->end = next.end;
        part->copies++;
        part->last_copy = next.begin;
        part->bulk += next.bulk;
    }
}

fp_part fp_whole_model(const fp_view *view)
{
    fp_part whole = {0, view->step_count, .copies = 1};
    FP_EACH (value, view->plan->graph.values)
        whole.bulk += (double)fp_max(value->size_bytes, 0);
    return whole;
}

/* Where the names of a part's children begin in their paths. */
static int children_skip(const fp_part *part)
{
    return part->copies > 1 ? part->name_begin : part->name_end ? part->name_end + 1 : 0;
}

fp_part fp_child_at(const fp_view *view, const fp_part *parent, int place)
{
    footprint first;
    fp_part part = next_single(view, place, parent->end, children_skip(parent), &first);
    if (parent->copies == 1)
        add_copies(view, &part, parent->end, first);
    return part;
}

const char *fp_part_name(const fp_view *view, const fp_part *part, size_t limit)
{
    fp_arena *arena = view->arena;
    if (part->name_end == 0)
        return fp_op_words(view, view->modules->node_at[part->begin], limit);
    fp_path path = fp_path_at(view, part->begin), last = fp_path_at(view, part->last_copy);
    const char *name = fp_path_words(arena, path, part->name_begin, part->name_end, limit);
    int region = fp_part_region(view, part);
    if (region >= 0 && fp_text_width(view->modules->regions[region].span) <= limit)
        return fp_joined(arena, name, ": ", view->modules->regions[region].span);
    if (part->copies == 1)
        return name;
    int stem = stem_end(path, part->name_begin, part->name_end);
    return fp_format(arena, "%s–%s ×%d", name,
                     fp_path_words(arena, last, stem, fp_level_end(last, part->name_begin), 8),
                     part->copies);
}
