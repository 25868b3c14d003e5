#include "ir/type.h"

#include "base/size.h"

int64_t fp_count(const int64_t *dims, int rank)
{
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++)
        count = fp_mul_sat(count, dims[axis]);
    return count;
}

fp_type fp_type_tensor(fp_arena *arena, fp_dtype dtype, int rank, const fp_dim *dims)
{
    if (rank < 0 || rank > FP_MAX_RANK)
        return (fp_type){.dtype = dtype, .rank = FP_NO_RANK};
    return (fp_type){.dtype = dtype, .rank = rank, .dims = FP_COPY(arena, dims, rank)};
}

fp_type fp_type_static(fp_arena *arena, fp_dtype dtype, const fp_shape *shape)
{
    fp_dim dims[FP_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        dims[axis] = fp_dim_of(shape->dims[axis]);
    return fp_type_tensor(arena, dtype, shape->rank, dims);
}

fp_type fp_type_opaque(fp_arena *arena, fp_dim bytes)
{
    return (fp_type){FP_OTHER, .rank = FP_NO_RANK, .dims = FP_COPY(arena, &bytes, 1)};
}

bool fp_type_is_static(const fp_type *type, fp_shape *shape)
{
    if (type->kind != FP_TENSOR || type->rank == FP_NO_RANK)
        return false;
    for (int axis = 0; axis < type->rank; axis++)
        if (!fp_dim_is_static(type->dims[axis]))
            return false;
    if (shape) {
        shape->rank = type->rank;
        for (int axis = 0; axis < type->rank; axis++)
            shape->dims[axis] = type->dims[axis].n;
    }
    return true;
}

bool fp_type_same_shape(const fp_type *a, const fp_type *b)
{
    if (a->rank == FP_NO_RANK || a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (!fp_dim_same(a->dims[axis], b->dims[axis]))
            return false;
    return true;
}

static fp_figure unknown(const char *why)
{
    return (fp_figure){FP_NO_SIZE, FP_UNKNOWN, why};
}

fp_figure fp_type_bytes(const fp_type *type, const fp_bindings *bindings)
{
    if (type->kind == FP_SCALAR)
        return (fp_figure){0};
    if (type->kind == FP_OTHER)
        return type->dims ? fp_dim_evaluate(*type->dims, bindings) : unknown("it is not a tensor");
    if (type->rank == FP_NO_RANK)
        return unknown("its shape is not known");
    if (fp_dtype_bits(type->dtype) == 0)
        return unknown(type->dtype == FP_STRING ? "strings have no fixed size"
                                                : "its element type is not known");
    fp_figure count = {1};
    for (int axis = 0; axis < type->rank; axis++) {
        fp_figure dim = fp_dim_evaluate(type->dims[axis], bindings);
        if (dim.certainty > count.certainty) {
            count.certainty = dim.certainty;
            count.why = dim.why;
        }
        count.value = fp_mul_sat(count.value, fp_max(dim.value, 0));
    }
    count.value =
        count.certainty == FP_UNKNOWN ? FP_NO_SIZE : fp_dtype_bytes(type->dtype, count.value);
    return count;
}

const char *fp_type_text(fp_arena *arena, const fp_type *type)
{
    const char *dims = type->rank == FP_NO_RANK ? "..." : "";
    for (int axis = 0; axis < type->rank; axis++)
        dims = fp_format(arena, "%s%s%s", dims, axis ? ", " : "",
                         fp_dim_labelled(arena, type->dims[axis]));
    return fp_format(arena, "%s%s[%s]", type->kind == FP_SEQUENCE ? "sequence of " : "",
                     fp_dtype_name(type->dtype), dims);
}
