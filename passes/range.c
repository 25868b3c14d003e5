/* Every real weight has some elements near zero, so a subnormal result is no harm in itself: beside
 * a normal number of the same channel, its error is below that number's rounding. Harm is a channel
 * whose largest element is subnormal, or a normal element that becomes zero. */
#include "passes/range.h"

#include <float.h>
#include <math.h>

#include "passes/extremes.h"
#include "passes/reduce_now.h"
#include "recipe/evaluate.h"

#define MODERATE_FACTOR 0x1p32
enum { ALWAYS_READ_ELEMENTS = 1 << 12 };

static fp_ex reduce_now(fp_arena *arena, fp_map_kind map, fp_ex x, uint32_t axes)
{
    fp_ex leaf;
    return fp_reduce_now(arena, &(fp_reduction){map, axes}, x, &leaf) == FP_OK ? leaf : NULL;
}

static fp_ex magnitude(fp_builder *b, fp_ex x)
{
    return fp_ex_unary(b, FP_ABS, fp_ex_widen(b, x));
}

static double rounded(fp_builder *b, double number, fp_dtype dtype)
{
    fp_arena *arena = fp_arena_child(b->arena);
    fp_ex leaf = fp_ex_real(&(fp_builder){arena, .node = -1}, dtype, number);
    number = leaf ? fp_leaf_real(leaf, 0) : NAN;
    fp_arena_free(arena);
    return number;
}

static double smallest_normal(fp_dtype dtype)
{
    return dtype == FP_F64 ? DBL_MIN : dtype == FP_F32 || dtype == FP_BF16 ? FLT_MIN : 0x1p-14;
}

/* A weight as `map` of its old elements and a factor for each channel. */
typedef struct {
    fp_builder *b;
    fp_known_extremes *known;
    fp_dtype dtype;
    fp_map_kind map;
    fp_ex sizes;   /* of the old elements */
    fp_ex factors; /* their sizes too, as a leaf */
    uint32_t axes; /* that a channel runs along */
} scaling;

static double scaled(const scaling *s, double size, int64_t channel)
{
    double factor = fp_leaf_real(s->factors, channel);
    return s->map == FP_MUL ? size * factor : size / factor;
}

/* Does a factor that is not zero take a normal element to zero? */
static bool loses_elements(const scaling *s)
{
    fp_builder *b = s->b;
    double normal = smallest_normal(s->dtype);
    fp_ex smallest = NULL;
    for (int64_t i = 0; i < fp_expr_count(s->factors); i++) {
        if (fp_leaf_real(s->factors, i) == 0 || rounded(b, scaled(s, normal, i), s->dtype) > 0)
            continue;
        if (!smallest) {
            fp_ex is_subnormal = fp_ex_scalar(b, FP_LESS, s->sizes, normal);
            fp_ex normals =
                fp_ex_select(b, is_subnormal, fp_ex_like(b, s->sizes, INFINITY), s->sizes);
            smallest = reduce_now(b->arena, FP_MIN, normals, s->axes);
        }
        if (!smallest || rounded(b, scaled(s, fp_leaf_real(smallest, i), i), s->dtype) == 0)
            return true;
    }
    return false;
}

/* The exponents of float32 and bfloat16 leave so much room that moderate factors harm only what is
 * beyond 2^±94. A large stored weight is taken to have no channel that small. It is scanned for
 * large elements, which is far quicker than judging each channel, unless no factor enlarges it. */
static bool has_room(const scaling *s, fp_ex weight)
{
    while (weight->primitive == FP_RESHAPE || weight->primitive == FP_VIEW ||
           (weight->primitive == FP_CAST &&
            weight->dtype == fp_dtype_wide(weight->operands[0]->dtype)))
        weight = weight->operands[0];
    double gain = 0;
    for (int64_t i = 0; i < fp_expr_count(s->factors); i++) {
        double factor = fp_leaf_real(s->factors, i);
        if (factor == 0 ? s->map == FP_DIV : !(fmax(factor, 1 / factor) <= MODERATE_FACTOR))
            return false;
        gain = fmax(gain, scaled(s, 1, i));
    }
    if (weight->primitive != FP_LEAF || fp_expr_count(weight) <= ALWAYS_READ_ELEMENTS ||
        smallest_normal(s->dtype) > FLT_MIN || weight->dtype == FP_F64)
        return false;
    double limit = FLT_MAX / 2 / gain;
    return gain <= 1 || fp_largest_size(fp_extremes_within(s->known, weight, limit)) < limit;
}

static bool channels_are_in_range(fp_known_extremes *known, fp_ex product, fp_dtype dtype,
                                  uint32_t axes)
{
    fp_builder *b = &(fp_builder){known->arena, .node = -1};
    scaling s = {b, known, dtype, product->map, magnitude(b, product->operands[0]), .axes = axes};
    fp_ex factors = product->operands[1];
    for (int axis = 0; axis < product->rank; axis++)
        if (axes >> axis & 1)
            factors = fp_ex_slice(b, factors, axis, 0, 1, 1);
    s.factors = reduce_now(b->arena, FP_MAX, magnitude(b, factors), s.axes);
    if (s.factors && has_room(&s, product->operands[0]))
        return true;
    fp_ex largest = s.factors ? reduce_now(b->arena, FP_MAX, s.sizes, s.axes) : NULL;
    for (int64_t i = 0; largest && i < fp_expr_count(largest); i++) {
        double before = fp_leaf_real(largest, i), after = scaled(&s, before, i);
        bool is_exact = before == 0 || fp_leaf_real(s.factors, i) == 0 || after == before;
        if (!isfinite(rounded(b, after, dtype)) || (!is_exact && after < smallest_normal(dtype)))
            return false;
    }
    return largest && !loses_elements(&s);
}

/* A channel is what one factor is spread over. With only one, it may be a row or a column. */
static bool scaling_is_in_range(fp_known_extremes *known, fp_ex product, fp_dtype dtype)
{
    fp_ex factors = product->operands[1];
    uint32_t axes = 0;
    bool is_uniform = true;
    for (int axis = 0; axis < product->rank; axis++) {
        bool is_spread = factors->primitive == FP_VIEW && factors->view.axis[axis] < 0;
        axes |= (uint32_t)is_spread << axis;
        is_uniform &= is_spread || product->dims[axis] == 1;
    }
    if (!is_uniform)
        return channels_are_in_range(known, product, dtype, axes);
    return channels_are_in_range(known, product, dtype, axes & ~1U) &&
           channels_are_in_range(known, product, dtype, axes & ~2U);
}

static bool is_finite(fp_builder *b, fp_ex x)
{
    fp_ex largest = reduce_now(b->arena, FP_MAX, magnitude(b, x), (1U << x->rank) - 1);
    return largest && isfinite(fp_leaf_real(largest, 0));
}

/* Added to a weight of `dtype`, less than half the last step below infinity rounds away. So the
 * weight itself need not be read, nor the product computed. */
static bool adds_too_little_to_overflow(fp_known_extremes *known, fp_ex sum, fp_dtype dtype)
{
    if (sum->primitive != FP_MAP || sum->map != FP_ADD)
        return false;
    fp_ex old =
        sum->operands[0]->primitive == FP_CAST ? sum->operands[0]->operands[0] : sum->operands[0];
    return old->dtype == dtype && fp_dtype_bits(dtype) >= 16 &&
           fp_size_bound(known, sum->operands[1]) < (dtype == FP_F16 ? 15 : 1e30) &&
           !known->has_skipped_some;
}

bool fp_weight_is_in_range(fp_arena *scratch, const fp_expr *weight)
{
    if (!fp_dtype_is_float(weight->dtype) || fp_expr_count(weight) == 0)
        return true;
    if (weight->has_cuts) /* each further link of so long a chain would compute all of it again */
        return false;
    fp_ex last = weight;
    while (last->primitive == FP_CAST || last->primitive == FP_RESHAPE)
        last = last->operands[0];
    bool is_scaling = last->primitive == FP_MAP && (last->map == FP_MUL || last->map == FP_DIV) &&
                      last->rank >= 2 && fp_dtype_is_float(last->dtype);
    fp_builder b = {fp_arena_child(scratch), .node = -1};
    fp_known_extremes known = {b.arena, fp_map_new(b.arena)};
    bool fits = is_scaling ? scaling_is_in_range(&known, last, weight->dtype)
                           : adds_too_little_to_overflow(&known, last, weight->dtype) ||
                                 is_finite(&b, weight);
    fp_arena_free(b.arena);
    return fits;
}
