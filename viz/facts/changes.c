#include "viz/facts/changes.h"

#include <stdlib.h>
#include <string.h>

#include "viz/facts/words.h"

const char *fp_growth_words(fp_arena *arena, int64_t before, int64_t after)
{
    if (before < 0 || after < 0)
        return "";
    int64_t growth = after - before;
    const char *sign = growth < 0 ? "-" : "+";
    const char *size = fp_format(arena, "%s%s", sign, fp_size_text(llabs(growth)).text);
    if (before == 0 || growth / 1000 > before)
        return size;
    int tenths = (int)((double)llabs(growth) * 1000 / (double)before + 0.5);
    if (tenths == 0)
        return size;
    return fp_format(arena, "%s (%s%d.%d%%)", size, sign, tenths / 10, tenths % 10);
}

fp_tone fp_growth_tone(int64_t before, int64_t after)
{
    if (before < 0 || after < 0)
        return FP_DOUBT;
    return after > before ? FP_BAD : after < before ? FP_GOOD : FP_QUIET;
}

fp_headline fp_picture_headline(const fp_view *view)
{
    if (!view->diff)
        return fp_plan_headline(view);
    fp_arena *arena = view->arena;
    fp_view old = {arena, view->diff->before};
    int64_t before = fp_shown_need_bytes(old.plan), after = fp_shown_need_bytes(view->plan);
    fp_cell answer = {fp_format(arena, "The peak stays at %s", fp_need_words(view))};
    if (before != after)
        answer = (fp_cell){fp_format(arena, "The peak %s from %s to %s",
                                     after > before ? "grew" : "fell", fp_need_words(&old),
                                     fp_need_words(view)),
                           fp_growth_tone(before, after)};
    if (old.plan->run.unknown.count || view->plan->run.unknown.count)
        answer.tone = FP_DOUBT;
    const char *notes = "";
    FP_EACH (note, view->diff->notes)
        notes = fp_joined(arena, notes, "; ", fp_sentence(arena, *note));
    const char *old_name = fp_model_words(&old);
    if (strcmp(old_name, fp_model_words(view)) != 0)
        notes = fp_joined(arena, fp_format(arena, "the model was %s", old_name), "; ", notes);
    return (fp_headline){answer, *notes ? fp_format(arena, "Also, %s.", notes) : ""};
}

static fp_table change_table(const fp_view *view, fp_table table, const fp_size_changes *changes,
                             size_t most)
{
    fp_arena *arena = view->arena;
    table.columns = "rrln";
    table.has_heading = true;
    FP_ROW(arena, &table, {"old"}, {"new"}, {"change"}, {""});
    for (const fp_size_change *c = changes->items;
         c < changes->items + fp_min(changes->count, most); c++)
        FP_ROW(arena, &table, {fp_size_words(arena, c->before)}, {fp_size_words(arena, c->after)},
               {fp_growth_words(arena, c->before, c->after), fp_growth_tone(c->before, c->after)},
               {fp_short_name(arena, c->what, 88)});
    fp_table_omit(arena, &table, most, changes->count, "change");
    return table;
}

fp_table fp_totals_table(const fp_view *view)
{
    if (!view->diff || view->diff->totals.count == 0)
        return (fp_table){0};
    const fp_size_changes *totals = &view->diff->totals;
    return change_table(view, (fp_table){"Totals", "those that changed, by phase"}, totals,
                        totals->count);
}

fp_table fp_causes_table(const fp_view *view, size_t most)
{
    if (!view->diff || view->diff->causes.count == 0)
        return (fp_table){0};
    return change_table(view, (fp_table){"What grew", "by node and cause"}, &view->diff->causes,
                        most);
}
