/* Types of values that may come from more than one place. */
#include "ops/onnx/control/control.h"

fp_type fp_type_join(fp_rule *c, const fp_type *a, const fp_type *b, const char *why)
{
    fp_type both = a->dtype != FP_NO_DTYPE ? *a : *b;
    both.is_optional = a->is_optional || b->is_optional;
    both.rank = a->rank == b->rank ? a->rank : FP_NO_RANK;
    fp_dim *dims = FP_NEW(c->arena, fp_dim, fp_max(both.rank, 0));
    for (int i = 0; i < both.rank; i++)
        dims[i] = fp_dim_same(a->dims[i], b->dims[i])
                      ? a->dims[i]
                      : fp_dim_at_most(c->dims, why, fp_dim_max(c->dims, a->dims[i], b->dims[i]));
    both.dims = dims;
    return both;
}

/* A symbol in a sequence's type may stand for another size in each item, so an item gets its own.
 * The pieces of one tensor are known to agree on the axes that were not cut. */
fp_type fp_any_item_type(fp_rule *c, const fp_value *sequence)
{
    fp_type item = sequence->type;
    const fp_node *split =
        fp_node_is(sequence->producer, "SplitToSequence") ? sequence->producer : NULL;
    int64_t cut = split ? fp_attr_int(split, "axis", 0) : 0;
    fp_dim *dims = FP_NEW(c->arena, fp_dim, fp_max(item.rank, 0));
    for (int i = 0; i < item.rank; i++) {
        bool is_common = split && (!fp_node_input(split, 1) || (i != cut && i != cut + item.rank));
        dims[i] = is_common || fp_dim_is_static(item.dims[i])
                      ? item.dims[i]
                      : fp_dim_at_most(c->dims, "it is an item of a sequence", item.dims[i]);
    }
    return (fp_type){FP_TENSOR, .dtype = item.dtype, .rank = item.rank, .dims = dims};
}

fp_type fp_type_insert_axis(fp_rule *c, fp_type type, int axis, fp_dim dim)
{
    if (type.rank == FP_NO_RANK || type.rank == FP_MAX_RANK)
        return (fp_type){.dtype = type.dtype, .rank = FP_NO_RANK};
    fp_dim dims[FP_MAX_RANK];
    for (int i = 0; i <= type.rank; i++)
        dims[i] = i == axis ? dim : type.dims[i - (i > axis)];
    return fp_type_tensor(c->arena, type.dtype, type.rank + 1, dims);
}
