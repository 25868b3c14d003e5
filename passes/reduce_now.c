/* A recipe is halved until its parts can be computed, and their results are joined. */
#include "passes/reduce_now.h"

#include "base/size.h"
#include "recipe/evaluate.h"

#define WORKING_BYTES (4 * FP_MIB)
enum { PART_ELEMENTS = 1 << 16, MIN_PART_ELEMENTS = 1 << 8 };

static int axis_to_halve(fp_ex x, bool by_rows)
{
    int best = 0;
    for (int axis = 1; axis < x->rank; axis++)
        if (by_rows ? x->dims[best] == 1 : x->dims[axis] > x->dims[best])
            best = axis;
    return best;
}

static fp_status evaluate(fp_builder *b, fp_ex x, int64_t limit_bytes, fp_ex *leaf)
{
    fp_error ignored;
    return x ? fp_expr_evaluate(b->arena, x, limit_bytes, NULL, leaf, &ignored) : FP_OVER_BUDGET;
}

static fp_status reduce_whole(fp_builder *b, const fp_reduction *how, fp_ex part, fp_ex *leaf)
{
    if (fp_expr_count(part) > PART_ELEMENTS)
        return FP_OVER_BUDGET;
    if (!how->digest)
        return evaluate(b, fp_ex_reduce(b, how->map, part, how->axes), WORKING_BYTES, leaf);
    FP_TRY(evaluate(b, part, WORKING_BYTES, leaf));
    *leaf = how->digest(how->context, b, *leaf);
    return FP_OK;
}

static fp_ex join(fp_builder *b, const fp_reduction *how, const fp_ex halves[2], int axis)
{
    return how->axes >> axis & 1 ? fp_ex_binary(b, how->map, halves[0], halves[1])
                                 : fp_ex_concat(b, halves, 2, axis);
}

static fp_status reduce_part(fp_arena *arena, const fp_reduction *how, fp_ex part, bool by_rows,
                             fp_ex *result)
{
    if (!part)
        return FP_OVER_BUDGET;
    fp_builder b = {fp_arena_child(arena), .node = -1};
    fp_ex leaf = NULL;
    fp_status status = reduce_whole(&b, how, part, &leaf);
    if (status == FP_OVER_BUDGET && fp_expr_count(part) > MIN_PART_ELEMENTS) {
        int axis = axis_to_halve(part, by_rows);
        int64_t half = part->dims[axis] / 2, rest = part->dims[axis] - half;
        fp_ex halves[] = {fp_ex_slice(&b, part, axis, 0, half, 1),
                          fp_ex_slice(&b, part, axis, half, rest, 1)};
        status = reduce_part(b.arena, how, halves[0], by_rows, &halves[0]);
        if (status == FP_OK)
            status = reduce_part(b.arena, how, halves[1], by_rows, &halves[1]);
        if (status == FP_OK)
            status = evaluate(&b, join(&b, how, halves, axis), 2 * WORKING_BYTES, &leaf);
    }
    if (status == FP_OK)
        *result = fp_ex_data(&(fp_builder){arena, .node = -1}, leaf->dtype, fp_expr_shape(leaf),
                             fp_expr_memory(leaf));
    fp_arena_free(b.arena);
    return status;
}

/* Whole rows make long reads, unless a view has put the stored elements in another order: then
 * squares are safest. */
fp_status fp_reduce_now(fp_arena *arena, const fp_reduction *how, fp_ex x, fp_ex *leaf)
{
    fp_ex source = x;
    while (source && source->primitive != FP_VIEW && source->operand_count > 0)
        source = source->operands[0];
    return reduce_part(arena, how, x, source && source->primitive == FP_LEAF, leaf);
}
