#include "recipe/carry.h"

#include "recipe/make.h"

fp_ex fp_carrying(fp_builder *b, fp_ex x)
{
    if (x->primitive == FP_CAST) {
        fp_ex below = fp_carrying(b, x->operands[0]);
        return below == x->operands[0] ? x : fp_ex_remake(b, x, &below);
    }
    if (x->primitive != FP_CALL || !x->call->carry.count)
        return x;
    fp_host_function *kept = FP_COPY(b->arena, x->call, 1);
    kept->carry.is_kept = true;
    fp_expr *carrying = FP_COPY(b->arena, x, 1);
    carrying->call = kept;
    return carrying;
}

const fp_host_function *fp_carrier_of(fp_ex x)
{
    while (x->primitive == FP_CAST)
        x = x->operands[0];
    return x->primitive == FP_CALL && x->call->carry.is_kept ? x->call : NULL;
}

fp_box fp_carry_box(const fp_host_function *carrier, const fp_box *box)
{
    fp_box state = *box;
    state.start[carrier->carry.axis] = 0;
    state.size[carrier->carry.axis] = carrier->carry.count;
    return state;
}
