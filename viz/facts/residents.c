/* The other models in the same memory, on one line. */
#include "viz/facts/facts.h"
#include "viz/facts/words.h"

fp_table fp_residents_table(const fp_view *view)
{
    const char *text = "";
    FP_EACH (resident, view->plan->residents) {
        const char *size = fp_size_words(view->arena, resident->bytes);
        int64_t bytes;
        bool is_nameless = fp_size_parse(resident->name, &bytes);
        text = fp_joined(view->arena, text, ", ",
                         is_nameless
                             ? size
                             : fp_format(view->arena, "%s %s",
                                         fp_short_name(view->arena, resident->name, 40), size));
    }
    return *text ? (fp_table){"Beside it", text, ""} : (fp_table){0};
}
