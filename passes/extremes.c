/* Nearly every weight is far within range, and the stored tensors that it is made of show that. So
 * a recipe is first bounded by these, which are read once, and only computed if that leaves doubt.
 */
#include "passes/extremes.h"

#include <string.h>

#include "base/size.h"
#include "recipe/build.h"
#include "recipe/cpu/cpu.h"
#include "recipe/evaluate.h"

#define WORKING_BYTES (4 * FP_MIB)
enum { PART = 1 << 15, LEAST_PART = 1 << 8 }; /* elements */

static fp_extremes joined(fp_extremes a, fp_extremes b)
{
    return (fp_extremes){fmin(a.lowest, b.lowest), fmax(a.highest, b.highest)};
}

/* Floats of one sign are ordered as their bits are. `count` is a multiple of LEAST_PART. */
FP_CLONES static fp_extremes extremes_of_bits(const uint32_t *bits, int64_t count)
{
    const uint32_t sign = 1U << 31, infinity = 0x7f800000;
    int32_t highest = 0;
    uint32_t lowest = sign;
    for (; count > 0; count -= LEAST_PART, bits += LEAST_PART)
        for (int i = 0; i < LEAST_PART; i++) {
            uint32_t finite = (bits[i] & infinity) == infinity ? 0 : bits[i];
            highest = (int32_t)finite > highest ? (int32_t)finite : highest;
            lowest = finite > lowest ? finite : lowest;
        }
    float low, high;
    memcpy(&low, &lowest, sizeof low);
    memcpy(&high, &highest, sizeof high);
    return (fp_extremes){low, high};
}

static fp_extremes read_leaf(fp_arena *arena, fp_ex leaf)
{
    int64_t total = fp_expr_count(leaf);
    uint32_t *bits = FP_NEW(arena, uint32_t, fp_round_up(fp_min(total, PART), LEAST_PART));
    fp_extremes extremes = {0};
    fp_error ignored; /* a file that cannot be read is reported when the output is written */
    for (int64_t done = 0; done < total; done += PART) {
        int64_t count = fp_min(PART, total - done);
        if (fp_bytes_read(leaf->bytes, done * (int64_t)sizeof *bits, bits,
                          (size_t)count * sizeof *bits, &ignored) != FP_OK)
            break;
        extremes = joined(extremes, extremes_of_bits(bits, fp_round_up(count, LEAST_PART)));
    }
    return extremes;
}

/* Computes a recipe of float32 in halves, along its longest axis. */
static fp_extremes measure(fp_arena *parent, fp_ex x)
{
    fp_builder b = {fp_arena_child(parent), .node = -1};
    fp_extremes extremes = {0};
    fp_error ignored;
    fp_ex leaf = x;
    fp_status status = !x || x->primitive == FP_LEAF ? FP_OK : FP_OVER_BUDGET;
    if (status != FP_OK && fp_expr_count(x) <= PART)
        status = fp_expr_evaluate(b.arena, x, WORKING_BYTES, NULL, &leaf, &ignored);
    if (status == FP_OK && leaf) {
        extremes = read_leaf(b.arena, leaf);
    } else if (status == FP_OVER_BUDGET && fp_expr_count(x) > LEAST_PART) {
        int axis = 0;
        for (int i = 1; i < x->rank; i++)
            axis = x->dims[i] > x->dims[axis] ? i : axis;
        int64_t half = x->dims[axis] / 2, rest = x->dims[axis] - half;
        extremes = measure(b.arena, fp_ex_slice(&b, x, axis, 0, half, 1));
        if (isfinite(extremes.highest))
            extremes = joined(extremes, measure(b.arena, fp_ex_slice(&b, x, axis, half, rest, 1)));
    } else if (status == FP_OVER_BUDGET || !x) {
        extremes = (fp_extremes){-INFINITY, INFINITY};
    }
    fp_arena_free(b.arena);
    return extremes;
}

static fp_extremes measured(fp_known_extremes *known, fp_ex x)
{
    void **slot = fp_map_slot_pointer(known->measured, x);
    if (!*slot) {
        fp_builder b = {known->arena, .node = -1};
        fp_extremes extremes = {0};
        if (!known->skips_large || fp_expr_count(x) <= PART)
            extremes = measure(known->arena, fp_ex_cast(&b, x, FP_F32));
        *slot = FP_COPY(known->arena, &extremes, 1);
    }
    return *(const fp_extremes *)*slot;
}

/* No finite element is larger. Recurses down to the cuts, which limit the size of a tree. */
static double bound_of(fp_known_extremes *known, fp_ex x)
{
    const fp_ex *operands = x->operands;
    double bound = 0;
    switch (x->primitive) {
    case FP_CAST:
    case FP_VIEW: /* unless it reads the bits as another dtype */
        if (x->primitive == FP_VIEW && x->dtype != operands[0]->dtype)
            break;
        return bound_of(known, operands[0]);
    case FP_RESHAPE:
    case FP_GATHER:
        return bound_of(known, operands[0]);
    case FP_CONCAT:
        for (int i = 0; i < x->operand_count; i++)
            bound = fmax(bound, bound_of(known, operands[i]));
        return bound;
    case FP_PRODUCT:
        return (double)operands[0]->dims[x->rank - 1] * bound_of(known, operands[0]) *
               bound_of(known, operands[1]);
    case FP_MAP:
        if (x->map == FP_ADD || x->map == FP_SUB)
            return bound_of(known, operands[0]) + bound_of(known, operands[1]);
        if (x->map == FP_MUL)
            return bound_of(known, operands[0]) * bound_of(known, operands[1]);
        break;
    default:
        break;
    }
    return fp_largest_size(measured(known, x));
}

fp_extremes fp_extremes_within(fp_known_extremes *known, const fp_expr *x, double limit)
{
    fp_dtype from = x->primitive == FP_CAST ? x->operands[0]->dtype : x->dtype;
    double bound = from == FP_F16                          ? 65504
                   : from == FP_BF16 && limit > 0x1.fep127 ? 0x1.fep127
                                                           : bound_of(known, x);
    return bound < limit ? (fp_extremes){-bound, bound} : measured(known, x);
}
