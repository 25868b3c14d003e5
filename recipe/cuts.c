#include "recipe/cuts.h"

#include "recipe/make.h"

/* Shared parts stay shared, so that a block computes them once. */
typedef struct {
    fp_builder *b;
    const fp_map *stand_ins;
    int count;
    fp_ex old[FP_MAX_TREE], new[FP_MAX_TREE];
} substitution;

static fp_ex substitute(substitution *s, fp_ex x)
{
    fp_ex stand_in = fp_map_get_pointer(s->stand_ins, x->primitive == FP_CUT ? x->operands[0] : x);
    if (stand_in || x->primitive == FP_CUT || x->operand_count == 0)
        return stand_in ? stand_in : x;
    for (int i = 0; i < s->count; i++)
        if (s->old[i] == x)
            return s->new[i];
    fp_ex operands[FP_MAX_OPERANDS];
    bool changed = false;
    for (int i = 0; i < x->operand_count; i++) {
        operands[i] = substitute(s, x->operands[i]);
        changed |= operands[i] != x->operands[i];
    }
    s->old[s->count] = x;
    return s->new[s->count++] = changed ? fp_ex_remake(s->b, x, operands) : x;
}

fp_ex fp_cuts_substitute(fp_builder *b, fp_ex x, const fp_map *stand_ins)
{
    substitution s;
    s.b = b;
    s.stand_ins = stand_ins;
    s.count = 0;
    return substitute(&s, x);
}

/* What some cut in `x` stands for, if it has no stand-in yet. */
static fp_ex find_open_cut(fp_ex x, const fp_map *stand_ins)
{
    if (x->primitive == FP_CUT)
        return fp_map_get_pointer(stand_ins, x->operands[0]) ? NULL : x->operands[0];
    fp_ex open = NULL;
    for (int i = 0; !open && x->has_cuts && i < x->operand_count; i++)
        open = find_open_cut(x->operands[i], stand_ins);
    return open;
}

fp_status fp_cuts_resolve(fp_builder *b, fp_ex x, fp_map *stand_ins, fp_settle *settle,
                          void *context, fp_ex *uncut, fp_error *err)
{
    FP_LIST(fp_ex) waiting = {0};
    for (;;) {
        fp_ex open = find_open_cut(x, stand_ins);
        if (open) {
            FP_PUSH(b->arena, waiting, x);
            x = open;
            continue;
        }
        *uncut = fp_cuts_substitute(b, x, stand_ins);
        if (waiting.count == 0)
            return FP_OK;
        fp_ex leaf;
        FP_TRY(settle(context, *uncut, &leaf, err));
        *fp_map_slot_pointer(stand_ins, x) = (void *)leaf;
        x = waiting.items[--waiting.count];
    }
}
