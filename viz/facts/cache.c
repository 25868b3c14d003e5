/* The key-value cache, on one line. */
#include "viz/facts/facts.h"
#include "viz/facts/words.h"

static const char *copies_words(const fp_plan_cache *cache)
{
    if (cache->is_shared)
        return cache->present.count ? "held once" : "written in place";
    return cache->can_share && !cache->obstacle ? "held twice without --share-cache" : "held twice";
}

fp_table fp_cache_table(const fp_view *view)
{
    fp_arena *arena = view->arena;
    const fp_plan_cache *cache = view->plan->run.cache;
    if (!cache)
        return (fp_table){0};
    fp_table table = {"Cache", .columns = "p"};
    table.caption =
        fp_format(arena, "%s = %s x %s tokens x %s; %s", fp_size_text(cache->bytes).text,
                  fp_count_words(arena, cache->sequences), fp_count_words(arena, cache->length),
                  fp_size_text(cache->bytes_per_token).text, copies_words(cache));
    if (cache->obstacle && view->is_verbose)
        FP_ROW(arena, &table, {fp_sentence(arena, cache->obstacle), FP_QUIET});
    return table;
}
