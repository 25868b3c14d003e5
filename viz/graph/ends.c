/* Names the model's inputs and outputs in one line. */
#include <string.h>

#include "viz/facts/words.h"
#include "viz/graph/label.h"

enum { MOST_NAMED = 4, MOST_LISTED = 3 };

/* Values whose names are the same up to the first digit, as a cache's are. */
typedef struct {
    int first[MOST_LISTED], count;
    size_t stem;
} family;

static bool is_end(const fp_plan_value *value, bool is_output)
{
    return is_output ? value->is_output : value->role == FP_ROLE_INPUT;
}

static const char *family_words(const fp_view *view, family f)
{
    const char *list = "";
    for (int i = 0; i < f.count && f.count <= MOST_LISTED; i++)
        list = fp_joined(view->arena, list, ", ", fp_value_words(view, f.first[i], 18));
    if (*list)
        return list;
    const char *stem = fp_strndup(view->arena, view->values[f.first[0]].name, f.stem);
    return fp_format(view->arena, "%d × %s*", f.count, fp_short_name(view->arena, stem, 18));
}

const char *fp_ends_words(const fp_view *view, bool are_outputs)
{
    family families[MOST_NAMED];
    int count = 0, total = 0, named = 0;
    for (int id = 0; id < (int)view->plan->graph.values.count; id++) {
        if (!is_end(&view->values[id], are_outputs))
            continue;
        const char *name = view->values[id].name;
        size_t stem = strcspn(name, "0123456789");
        family *own = families;
        while (own < families + count &&
               (own->stem != stem || memcmp(view->values[own->first[0]].name, name, stem) != 0))
            own++;
        if (own == families + count && count < MOST_NAMED)
            families[count++] = (family){{id}, 0, stem};
        if (own < families + count && own->count++ < MOST_LISTED)
            own->first[own->count - 1] = id;
        total++;
    }
    const char *text = "";
    for (int i = 0; i < count && fp_text_width(text) < 36; named += families[i++].count)
        text = fp_joined(view->arena, text, ", ", family_words(view, families[i]));
    if (total == 1) {
        const char *type = fp_type_words(view->arena, &view->values[families->first[0]]);
        return fp_joined(view->arena, text, " ", fp_shorten(view->arena, type, 36));
    }
    return total == 0 ? "none" : fp_joined(view->arena, text, ", ", named < total ? "…" : "");
}
