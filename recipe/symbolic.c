/* Follows integer recipes element by element, as expressions. This is what carries dynamic
 * dimensions through any operator's lowering: Shape, Gather, Concat, Mul, Where and the rest. */
#include "recipe/evaluate.h"

#include "recipe/formula.h"
#include "recipe/region.h"

typedef struct {
    fp_dims *dims;
    int fuel; /* primitives that may still be visited */
} follower;

static fp_dim follow(follower *f, const fp_expr *x, const fp_box *at);

static fp_dim opaque(follower *f)
{
    return fp_dim_any_integer(f->dims, "it is computed from values known only at run time");
}

static fp_dim follow_operand(follower *f, const fp_expr *x, int index, const fp_box *at,
                             const fp_box *chunk)
{
    fp_box place;
    fp_region_of(x, index, at, chunk, &place);
    return follow(f, x->operands[index], &place);
}

static bool is_within(fp_dim a, int64_t low, int64_t high)
{
    fp_range range = fp_dim_range(a);
    return range.low >= low && range.high <= high;
}

static fp_dim map(follower *f, fp_map_kind kind, fp_dim x, fp_dim y)
{
    fp_dims *dims = f->dims;
    if (fp_dim_is_static(x) && fp_dim_is_static(y)) {
        bool ok = true;
        int64_t result = fp_map_i64(kind, x.n, y.n, &ok);
        return ok ? fp_dim_of(result) : opaque(f);
    }
    /* Truncating and flooring agree when nothing is negative. */
    bool are_sizes = is_within(x, 0, INT64_MAX) && is_within(y, 0, INT64_MAX);
    bool are_truths = is_within(x, 0, 1) && is_within(y, 0, 1);
    fp_dim zero = fp_dim_of(0), one = fp_dim_of(1);
    switch (kind) {
    case FP_ADD:
        return fp_dim_add(dims, x, y);
    case FP_SUB:
        return fp_dim_sub(dims, x, y);
    case FP_MUL:
        return fp_dim_mul(dims, x, y);
    case FP_DIV: {
        fp_dim down = fp_dim_floor_div(dims, x, y);
        if (are_sizes || fp_dim_same(fp_dim_mul(dims, down, y), x))
            return down;
        if (!is_within(y, 0, INT64_MAX))
            return opaque(f);
        return fp_dim_add(dims, fp_dim_floor_div(dims, fp_dim_max(dims, x, zero), y),
                          fp_dim_ceil_div(dims, fp_dim_min(dims, x, zero), y));
    }
    case FP_FMOD:
        return are_sizes ? fp_dim_mod(dims, x, y) : opaque(f);
    case FP_MOD:
        return fp_dim_mod(dims, x, y);
    case FP_MIN:
        return fp_dim_min(dims, x, y);
    case FP_MAX:
        return fp_dim_max(dims, x, y);
    case FP_EQUAL:
        return fp_dim_equal(dims, x, y);
    case FP_LESS:
        return fp_dim_less(dims, x, y);
    case FP_LESS_EQUAL:
        return fp_dim_sub(dims, one, fp_dim_less(dims, y, x));
    case FP_AND:
        return are_truths ? fp_dim_min(dims, x, y) : opaque(f);
    case FP_OR:
        return are_truths ? fp_dim_max(dims, x, y) : opaque(f);
    case FP_XOR:
        return are_truths ? fp_dim_sub(dims, one, fp_dim_equal(dims, x, y)) : opaque(f);
    case FP_PROVIDED: /* y is 0 or 1, so x / y is x where it is defined */
        return is_within(y, 1, INT64_MAX) ? x : fp_dim_floor_div(dims, x, y);
    case FP_NEG:
        return fp_dim_sub(dims, zero, x);
    case FP_ABS:
        return fp_dim_max(dims, x, fp_dim_sub(dims, zero, x));
    default:
        return opaque(f);
    }
}

static fp_dim cast(follower *f, fp_dtype dtype, fp_dim x)
{
    if (fp_dim_is_static(x)) {
        int64_t element;
        fp_store_integer(dtype, &element, x.n);
        return fp_dim_of(fp_load_integer(dtype, &element));
    }
    if (dtype == FP_BOOL && !is_within(x, 0, 1))
        return fp_dim_sub(f->dims, fp_dim_of(1), fp_dim_equal(f->dims, x, fp_dim_of(0)));
    /* A model that holds a size in 32 bits is taken at its word that the size fits. */
    bool fits = dtype == FP_I64 || is_within(x, 0, 1) || (dtype == FP_I32 && x.n == (int32_t)x.n);
    return fits ? x : opaque(f);
}

static fp_dim gather(follower *f, const fp_expr *x, const fp_box *at)
{
    fp_dim index = follow(f, x->operands[1], at);
    int64_t extent = x->operands[0]->dims[x->axis];
    if (!fp_dim_is_static(index) || !is_within(index, -extent, extent - 1))
        return opaque(f);
    return follow_operand(f, x, 0, at, &(fp_box){1, {index.n + (index.n < 0 ? extent : 0)}, {1}});
}

static fp_dim reduce(follower *f, const fp_expr *x, const fp_box *at)
{
    fp_box inner = fp_region_inner(x);
    if (fp_box_count(&inner) > f->fuel)
        return opaque(f);
    fp_dim result = {0};
    for (int64_t i = 0; i < fp_box_count(&inner); i++) {
        fp_box place = fp_grid_cell(&inner, at->size, i);
        fp_dim next = follow_operand(f, x, 0, at, &place);
        result = i ? map(f, x->reduce.map, result, next) : next;
    }
    return result;
}

/* The element of `x` in the one-element box `at`. */
static fp_dim follow(follower *f, const fp_expr *x, const fp_box *at)
{
    if (f->fuel-- <= 0 || fp_dtype_wide(x->dtype) != FP_I64)
        return opaque(f);
    int64_t position = fp_region_position(at, x->dims, 0, x->rank);
    fp_box place;
    switch (x->primitive) {
    case FP_LEAF:
        return fp_expr_memory(x) ? fp_dim_of(fp_leaf_integer(x, position)) : opaque(f);
    case FP_SYMBOLIC:
        return x->elements[position];
    case FP_IOTA:
        return fp_dim_of(position);
    case FP_VIEW:
    case FP_RESHAPE:
        return x->dtype == x->operands[0]->dtype ? follow_operand(f, x, 0, at, NULL) : opaque(f);
    case FP_CONCAT:
        for (int i = 0;; i++)
            if (fp_region_of(x, i, at, NULL, &place))
                return follow(f, x->operands[i], &place);
    case FP_CAST:
        return cast(f, x->dtype, follow(f, x->operands[0], at));
    case FP_MAP: {
        fp_dim first = follow(f, x->operands[0], at);
        fp_dim second = x->operand_count == 2 ? follow(f, x->operands[1], at) : first;
        return cast(f, x->dtype, map(f, x->map, first, second));
    }
    case FP_SELECT: {
        fp_dim truth = cast(f, FP_BOOL, follow(f, x->operands[0], at));
        fp_dim then = follow(f, x->operands[1], at);
        return fp_dim_select(f->dims, truth, then, follow(f, x->operands[2], at));
    }
    case FP_GATHER:
        return gather(f, x, at);
    case FP_REDUCE:
        return cast(f, x->dtype, reduce(f, x, at));
    default:
        return opaque(f);
    }
}

void fp_expr_elements(fp_dims *dims, const fp_expr *expr, fp_dim *elements)
{
    fp_box whole = fp_box_whole(expr->dims, expr->rank);
    int64_t ones[FP_MAX_RANK];
    for (int axis = 0; axis < FP_MAX_RANK; axis++)
        ones[axis] = 1;
    for (int64_t i = 0; i < fp_expr_count(expr); i++) {
        fp_box at = fp_grid_cell(&whole, ones, i);
        elements[i] = follow(&(follower){dims, 4 * FP_MAX_TREE}, expr, &at);
    }
}
