/* Finds the value of a symbol from the value of an expression, by bisection. */
#include "ir/dim.h"

static fp_dim with(fp_dims *dims, fp_dim a, const fp_symbol *symbol, int64_t value)
{
    fp_bindings one = {&(fp_binding){symbol->name, value}, 1};
    return fp_dim_substitute(dims, a, &one);
}

const fp_symbol *fp_dim_solve(fp_dims *dims, fp_dim a, int64_t size, int64_t *value)
{
    const fp_symbol *symbol = fp_dim_first_symbol(a);
    if (!symbol || !fp_dim_is_static(with(dims, a, symbol, 1)))
        return NULL;
    int64_t low = 0, high = FP_DIM_LIMIT;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        fp_dim result = with(dims, a, symbol, middle);
        if (fp_dim_is_static(result) && result.n < size)
            low = middle + 1;
        else
            high = middle;
    }
    *value = low;
    return symbol;
}
