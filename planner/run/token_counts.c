/* Finds a decoder's three token counts. The cache gives two of them. The total is the length of the
 * mask: the one input that ends in a dimension that nothing else has. */
#include <string.h>

#include "base/map.h"
#include "ops/op.h"
#include "planner/run/lengths.h"

static const fp_symbol *input_symbol(fp_dim dim)
{
    const fp_symbol *symbol = fp_dim_as_symbol(dim);
    return symbol && !symbol->why ? symbol : NULL;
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
    return fp_dim_is_static(*added) || input_symbol(*added);
}

static bool may_be_mask(const fp_value *input)
{
    return input->type.rank >= 2 && !strstr(input->name, "position") &&
           (!fp_dtype_is_float(input->type.dtype) || strcasestr(input->name, "mask"));
}

/* NULL unless there is exactly one. */
static const fp_symbol *find_total(fp_arena *arena, const fp_values *inputs, fp_dim added)
{
    fp_map *others = fp_map_new(arena);
    FP_EACH (input, *inputs)
        for (int axis = 0; axis < (*input)->type.rank - may_be_mask(*input); axis++)
            *fp_map_slot_pointer(others, fp_dim_first_symbol((*input)->type.dims[axis])) = *input;
    const fp_symbol *total = NULL;
    FP_EACH (input, *inputs) {
        const fp_type *type = &(*input)->type;
        const fp_symbol *last =
            may_be_mask(*input) ? input_symbol(type->dims[type->rank - 1]) : NULL;
        if (!last || last == total || last == input_symbol(added) ||
            fp_map_get_pointer(others, last))
            continue;
        if (total)
            return NULL;
        total = last;
    }
    return total;
}

bool fp_find_token_counts(fp_arena *arena, const fp_model *model, const fp_kv_cache *cache,
                          fp_token_counts *counts)
{
    const fp_cache_tensor *pair = cache->tensors.items;
    if (!pair || !pair->writer || !find_added(pair, &counts->added))
        return false;
    counts->past = input_symbol(pair->past->type.dims[pair->axis]);
    counts->total = find_total(arena, &model->graph->inputs, counts->added);
    return counts->past && counts->total && counts->past != input_symbol(counts->added);
}
