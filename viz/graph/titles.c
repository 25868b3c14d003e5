/* Names boxes and panels. */
#include <string.h>

#include "viz/facts/words.h"
#include "viz/graph/outline.h"

/* The module that a part lies in. An operator lies in the whole of its path. */
static fp_path context_of(const fp_view *view, const fp_part *part, bool is_operator)
{
    fp_path path = fp_path_at(view, part->begin);
    if (part->name_end && !is_operator)
        path.length = (int)fp_max(part->name_begin - 1, 0);
    return path;
}

static fp_path box_context(const fp_view *view, const fp_panel_box *box)
{
    bool is_operator = fp_box_size(box) == 1;
    return fp_shared_path(context_of(view, &box->first, is_operator),
                          context_of(view, &box->last, is_operator));
}

/* What a path adds to those levels of `known` that it has too. */
static const char *words_after(const fp_view *view, fp_path known, fp_path path, size_t limit)
{
    int shared = fp_shared_path(known, path).length;
    return fp_path_words(view->arena, path, shared + (shared > 0), path.length, limit);
}

/* In a box that spans modules, a part is named with as much of its path as tells it apart. */
static const char *member_name(const fp_view *view, fp_path known, const fp_part *part,
                               size_t limit)
{
    fp_path context = context_of(view, part, false);
    const char *outer = words_after(view, known, context, 14);
    const char separator[] = {context.separator, '\0'};
    return fp_joined(view->arena, outer, separator, fp_part_name(view, part, limit));
}

const char *fp_box_title(const fp_view *view, const fp_panel *panel, const fp_panel_box *box)
{
    if (fp_box_size(box) == 1)
        return fp_op_words(view, view->modules->node_at[box->first.begin], 34);
    if (box->part_count == 1)
        return fp_part_name(view, &box->first, 30);
    fp_path known = box_context(view, box);
    known = known.length < panel->shared.length ? panel->shared : known;
    const char *first = member_name(view, known, &box->first, 20);
    const char *last = member_name(view, known, &box->last, 20);
    bool is_long = fp_text_width(first) + fp_text_width(last) > 40;
    if (box->part_count == 2 && !is_long && box->chief.bulk < box->bulk)
        return fp_format(view->arena, "%s, %s", first, last);
    bool hides_module = box->chief.name_end && !box->first.name_end && !box->last.name_end;
    if (box->chief.bulk >= 0.6 * box->bulk || hides_module || is_long || strcmp(first, last) == 0)
        return fp_format(view->arena, "%s + %s more", member_name(view, known, &box->chief, 26),
                         fp_count_words(view->arena, box->part_count - 1));
    return fp_format(view->arena, "%s … %s", first, last);
}

const char *fp_box_context(const fp_view *view, const fp_panel *panel, const fp_panel_box *box)
{
    return words_after(view, panel->shared, box_context(view, box), 36);
}

const char *fp_panel_title(const fp_view *view, const fp_panel *outer, const fp_panel *panel)
{
    const fp_part *whole = &panel->whole;
    fp_path path = fp_path_at(view, whole->begin);
    path.length = whole->name_end;
    const char *name = words_after(view, outer->shared, path, 40);
    if (!*name || whole->name_begin == whole->name_end)
        name = fp_box_title(view, outer, &outer->boxes.items[fp_panel_find(outer, whole->begin)]);
    return fp_format(view->arena, "Inside %s", name);
}
