/* Nearly every weight is far within range, and the stored tensors that it is made of show that. So
 * a recipe is first bounded by these, which are read once, and only computed if that leaves doubt.
 */
#include "passes/extremes.h"

#include <string.h>

#include "base/size.h"
#include "passes/reduce_now.h"
#include "recipe/cpu/cpu.h"
#include "recipe/evaluate.h"

#define LARGEST_HALF 65504
enum { PART = 1 << 15, LEAST_PART = 1 << 8 }; /* elements */

static fp_extremes joined(fp_extremes a, fp_extremes b)
{
    return (fp_extremes){fmin(a.lowest, b.lowest), fmax(a.highest, b.highest)};
}

/* Floats of one sign are ordered as their bits are. `count` is a multiple of LEAST_PART. */
FP_CLONES static fp_extremes extremes_of_bits(const uint32_t *bits, int64_t count, bool *has_others)
{
    const uint32_t sign = 1U << 31, infinity = 0x7f800000;
    int32_t highest = 0;
    uint32_t lowest = sign, others = 0;
    for (; count > 0; count -= LEAST_PART, bits += LEAST_PART)
        for (int i = 0; i < LEAST_PART; i++) {
            uint32_t finite = bits[i] & -(uint32_t)((bits[i] & infinity) != infinity);
            others |= finite ^ bits[i];
            highest = (int32_t)finite > highest ? (int32_t)finite : highest;
            lowest = finite > lowest ? finite : lowest;
        }
    *has_others |= others != 0;
    float low, high;
    memcpy(&low, &lowest, sizeof low);
    memcpy(&high, &highest, sizeof high);
    return (fp_extremes){low, high};
}

static fp_extremes read_leaf(fp_known_extremes *known, fp_arena *arena, fp_ex leaf)
{
    int64_t total = fp_expr_count(leaf);
    uint32_t *bits = FP_NEW(arena, uint32_t, fp_round_up(fp_min(total, PART), LEAST_PART));
    fp_extremes extremes = {0};
    fp_error ignored; /* a file that cannot be read is reported when the output is written */
    for (int64_t done = 0; done < total; done += PART) {
        int64_t count = fp_min(PART, total - done);
        if (fp_bytes_read(leaf->bytes, done * (int64_t)sizeof *bits, bits,
                          (size_t)count * sizeof *bits, &ignored) != FP_OK) {
            known->has_skipped_some = true;
            break;
        }
        extremes = joined(extremes, extremes_of_bits(bits, fp_round_up(count, LEAST_PART),
                                                     &known->has_skipped_some));
    }
    return extremes;
}

/* The sizes of a part's extremes, so that one FP_MAX joins both. */
static fp_ex digest(void *known, fp_builder *b, fp_ex part)
{
    fp_extremes extremes = read_leaf(known, b->arena, part);
    return fp_ex_data(b, FP_F64, FP_SHAPE(2), (double[]){-extremes.lowest, extremes.highest});
}

static fp_extremes measure(fp_known_extremes *known, const fp_expr *recipe)
{
    fp_builder b = {fp_arena_child(known->arena), .node = -1};
    fp_ex x = fp_ex_cast(&b, recipe, FP_F32), sizes;
    fp_reduction how = {FP_MAX, UINT32_MAX, digest, known};
    fp_status status = FP_OK;
    if (x && x->primitive == FP_LEAF)
        sizes = digest(known, &b, x);
    else
        status = fp_reduce_now(b.arena, &how, x, &sizes);
    fp_extremes extremes = {0};
    if (status == FP_OK)
        extremes = (fp_extremes){-fp_leaf_real(sizes, 0), fp_leaf_real(sizes, 1)};
    else if (status == FP_OVER_BUDGET)
        extremes = (fp_extremes){-INFINITY, INFINITY};
    known->has_skipped_some |= status != FP_OK;
    fp_arena_free(b.arena);
    return extremes;
}

static fp_extremes measured(fp_known_extremes *known, fp_ex x)
{
    void **slot = fp_map_slot_pointer(known->measured, x);
    if (!*slot) {
        bool is_skipped = known->skips_large && fp_expr_count(x) > PART;
        fp_extremes extremes = is_skipped ? (fp_extremes){0} : measure(known, x);
        *slot = FP_COPY(known->arena, &extremes, 1);
    }
    return *(const fp_extremes *)*slot;
}

/* Recurses down to the cuts, which limit the size of a tree. */
double fp_size_bound(fp_known_extremes *known, fp_ex x)
{
    const fp_ex *operands = x->operands;
    double bound = 0;
    switch (x->primitive) {
    case FP_CAST: /* unless it may overflow */
        bound = fp_size_bound(known, operands[0]);
        if (x->dtype == FP_F16 && bound > LARGEST_HALF)
            break;
        return bound;
    case FP_VIEW: /* unless it reads the bits as another dtype */
        if (x->dtype != operands[0]->dtype)
            break;
        return fp_size_bound(known, operands[0]);
    case FP_RESHAPE:
    case FP_GATHER:
        return fp_size_bound(known, operands[0]);
    case FP_CONCAT:
        for (int i = 0; i < x->operand_count; i++)
            bound = fmax(bound, fp_size_bound(known, operands[i]));
        return bound;
    case FP_PRODUCT:
        return (double)operands[0]->dims[x->rank - 1] * fp_size_bound(known, operands[0]) *
               fp_size_bound(known, operands[1]);
    case FP_MAP:
        if (x->map == FP_ADD || x->map == FP_SUB)
            return fp_size_bound(known, operands[0]) + fp_size_bound(known, operands[1]);
        if (x->map == FP_MUL)
            return fp_size_bound(known, operands[0]) * fp_size_bound(known, operands[1]);
        break;
    default:
        break;
    }
    return fp_largest_size(measured(known, x));
}

fp_extremes fp_extremes_within(fp_known_extremes *known, const fp_expr *x, double limit)
{
    fp_dtype from = x->primitive == FP_CAST ? x->operands[0]->dtype : x->dtype;
    double bound = from == FP_F16                          ? LARGEST_HALF
                   : from == FP_BF16 && limit > 0x1.fep127 ? 0x1.fep127
                                                           : fp_size_bound(known, x);
    return bound < limit ? (fp_extremes){-bound, bound} : measured(known, x);
}
