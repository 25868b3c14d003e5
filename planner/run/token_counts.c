/* Finds the dimension that counts all tokens: the one that attention holds against the cache's
 * length, in its scores, its mask or its present output. */
#include "ops/kinds/past.h"
#include "planner/run/lengths.h"

static void add_axis(fp_arena *arena, const fp_value *value, int from_end, fp_symbols *symbols)
{
    if (!value || value->type.rank < 2)
        return;
    fp_symbols more = fp_dim_symbols(arena, value->type.dims[value->type.rank - from_end]);
    FP_EACH (symbol, more)
        if (!(*symbol)->why)
            FP_PUSH(arena, *symbols, *symbol);
}

/* The input dimensions that say how many keys the node works with. */
static fp_symbols key_symbols(fp_arena *arena, const fp_node *node)
{
    fp_symbols symbols = {0};
    if (fp_node_kind(node) == FP_KIND_SOFTMAX)
        add_axis(arena, fp_node_input(node, 0), 1, &symbols);
    if (fp_node_kind(node) != FP_KIND_ATTENTION)
        return symbols;
    add_axis(arena, fp_attention_past(node, 1) ? fp_node_output(node, 1) : fp_node_input(node, 1),
             2, &symbols);
    for (int i = 0; i < node->input_count; i++)
        add_axis(arena, node->inputs[i].value, 1, &symbols);
    return symbols;
}

static const fp_symbol *total_at(fp_arena *arena, const fp_node *node,
                                 const fp_token_counts *counts)
{
    const fp_symbol *total = NULL;
    bool has_past = false;
    fp_symbols symbols = key_symbols(arena, node);
    FP_EACH (symbol, symbols) {
        has_past |= *symbol == counts->past;
        if (*symbol == counts->past || *symbol == fp_dim_as_symbol(counts->added))
            continue;
        if (total && total != *symbol)
            return NULL;
        total = *symbol;
    }
    return has_past ? total : NULL;
}

/* An attention operator adds a key for each query. A Concat adds its other part. */
static bool find_added(const fp_cache_tensor *pair, fp_dim *added)
{
    const fp_node *writer = pair->writer;
    bool is_attention = fp_node_kind(writer) == FP_KIND_ATTENTION;
    const fp_value *part = fp_node_input(writer, is_attention ? 0 : 1);
    int from_end = is_attention ? 2 : pair->past->type.rank - pair->axis;
    if (fp_node_kind(writer) == FP_KIND_SCATTER || !part || part->type.rank < from_end)
        return false;
    *added = part->type.dims[part->type.rank - from_end];
    const fp_symbol *symbol = fp_dim_as_symbol(*added);
    return fp_dim_is_static(*added) || (symbol && !symbol->why);
}

bool fp_find_token_counts(fp_arena *arena, const fp_model *model, const fp_kv_cache *cache,
                          fp_token_counts *counts)
{
    const fp_cache_tensor *pair = cache->tensors.items;
    if (!pair || !pair->writer || !find_added(pair, &counts->added))
        return false;
    counts->past = fp_dim_as_symbol(pair->past->type.dims[pair->axis]);
    counts->total = NULL;
    if (!counts->past || counts->past->why || counts->past == fp_dim_as_symbol(counts->added))
        return false;
    fp_graphs graphs = {0};
    fp_graph_collect(arena, model->graph, &graphs);
    FP_EACH (graph, graphs)
        for (const fp_node *node = (*graph)->first; node && !counts->total; node = node->next)
            counts->total = total_at(arena, node, counts);
    return counts->total != NULL;
}
