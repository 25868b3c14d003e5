/* Making primitives, and the sources of recipes. */
#include "recipe/make.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/size.h"
#include "recipe/number.h"

fp_ex fp_ex_refuse(fp_builder *b, const char *format, ...)
{
    if (!b->failure) {
        char reason[256];
        va_list args;
        va_start(args, format);
        vsnprintf(reason, sizeof reason, format, args);
        va_end(args);
        b->failure = fp_strdup(b->arena, reason);
    }
    return NULL;
}

/* A cut goes below a view, which may be far larger than what it shows. */
static fp_ex cut(fp_builder *b, fp_ex x)
{
    if (x->primitive == FP_VIEW) {
        fp_ex below = cut(b, x->operands[0]);
        return fp_ex_remake(b, x, &below);
    }
    fp_expr marker = {FP_CUT,
                      x->dtype,
                      x->rank,
                      .operand_count = 1,
                      .tree_size = 1,
                      .node = x->node,
                      .is_symbolic = x->is_symbolic,
                      .has_cuts = true,
                      .dims = x->dims,
                      .operands = FP_COPY(b->arena, &x, 1)};
    return FP_COPY(b->arena, &marker, 1);
}

static int cut_to_size(fp_builder *b, fp_ex *operands, int count)
{
    for (;;) {
        int tree_size = 1, largest = 0;
        for (int i = 0; i < count; i++) {
            tree_size += operands[i]->tree_size;
            if (operands[i]->tree_size > operands[largest]->tree_size)
                largest = i;
        }
        if (tree_size <= FP_MAX_TREE)
            return tree_size;
        operands[largest] = cut(b, operands[largest]);
    }
}

static const int64_t *dims_for(fp_builder *b, const fp_shape *shape, const fp_ex *operands,
                               int count)
{
    size_t bytes = (size_t)shape->rank * sizeof *shape->dims;
    if (count > 0 && operands[0]->rank == shape->rank &&
        memcmp(operands[0]->dims, shape->dims, bytes) == 0)
        return operands[0]->dims;
    return FP_COPY(b->arena, shape->dims, shape->rank);
}

fp_ex fp_ex_make(fp_builder *b, fp_expr pattern, const fp_shape *shape, const fp_ex *operands,
                 int count)
{
    for (int i = 0; i < count; i++)
        if (!operands[i])
            return NULL;
    if (shape->rank < 0 || shape->rank > FP_MAX_RANK)
        return fp_ex_refuse(b, "it needs more than %d dimensions", FP_MAX_RANK);
    int64_t span = 16; /* bytes, counted so that an empty axis hides no overflow in the others */
    for (int axis = 0; axis < shape->rank; axis++)
        span = shape->dims[axis] < 0 ? INT64_MAX : fp_mul_sat(span, fp_max(shape->dims[axis], 1));
    if (span == INT64_MAX)
        return fp_ex_refuse(b, "its size is out of range");
    if (fp_dtype_size(pattern.dtype) == 0)
        return fp_ex_refuse(b, "%s values cannot be computed", fp_dtype_name(pattern.dtype));
    if (fp_count(shape->dims, shape->rank) == 0) {
        pattern = (fp_expr){FP_LEAF, pattern.dtype, .bytes.memory = ""};
        count = 0;
    }

    fp_expr *x = FP_COPY(b->arena, &pattern, 1);
    fp_ex *own = count ? FP_COPY(b->arena, operands, count) : NULL;
    x->rank = shape->rank;
    x->dims = dims_for(b, shape, operands, count);
    x->operands = own;
    x->operand_count = count;
    x->tree_size = cut_to_size(b, own, count);
    x->node = b->node;
    x->packed = NULL;
    x->is_symbolic = x->primitive == FP_SYMBOLIC;
    x->has_cuts = false;
    for (int i = 0; i < count; i++) {
        x->is_symbolic |= own[i]->is_symbolic;
        x->has_cuts |= own[i]->has_cuts;
    }
    return x;
}

fp_ex fp_ex_remake(fp_builder *b, fp_ex x, const fp_ex *operands)
{
    fp_builder as_before = {b->arena, x->node};
    fp_shape shape = fp_expr_shape(x);
    if (x->primitive == FP_RESHAPE)
        return fp_ex_reshape(&as_before, operands[0], shape);
    return fp_ex_make(&as_before, *x, &shape, operands, x->operand_count);
}

fp_ex fp_ex_leaf(fp_builder *b, fp_dtype dtype, fp_shape shape, fp_bytes bytes)
{
    return fp_ex_make(b, (fp_expr){FP_LEAF, dtype, .bytes = bytes}, &shape, NULL, 0);
}

fp_ex fp_ex_data(fp_builder *b, fp_dtype dtype, fp_shape shape, const void *data)
{
    size_t count = (size_t)fp_count(shape.dims, shape.rank);
    const void *copy = fp_copy(b->arena, data, count, (size_t)fp_dtype_size(dtype));
    return fp_ex_leaf(b, dtype, shape, (fp_bytes){.memory = copy});
}

static fp_ex scalar(fp_builder *b, fp_dtype dtype, fp_dtype from, const void *value)
{
    int64_t element = 0;
    if (!fp_dtype_wide(dtype) || !fp_convert(dtype, &element, from, value, FP_OVERFLOW))
        return fp_ex_refuse(b, "it needs a number that %s cannot hold", fp_dtype_name(dtype));
    return fp_ex_data(b, dtype, (fp_shape){0}, &element);
}

fp_ex fp_ex_real(fp_builder *b, fp_dtype dtype, double value)
{
    return scalar(b, dtype, FP_F64, &value);
}

fp_ex fp_ex_integer(fp_builder *b, fp_dtype dtype, int64_t value)
{
    return scalar(b, dtype, FP_I64, &value);
}

fp_ex fp_ex_like(fp_builder *b, fp_ex x, double value)
{
    return x ? fp_ex_real(b, x->dtype, value) : NULL;
}

fp_ex fp_ex_symbolic(fp_builder *b, fp_dtype dtype, fp_shape shape, const fp_dim *elements)
{
    const fp_dim *copy = FP_COPY(b->arena, elements, fp_count(shape.dims, shape.rank));
    return fp_ex_make(b, (fp_expr){FP_SYMBOLIC, dtype, .elements = copy}, &shape, NULL, 0);
}

fp_ex fp_ex_iota(fp_builder *b, int64_t count, int axis, int rank)
{
    if (rank > FP_MAX_RANK || axis < 0 || axis >= rank)
        return fp_ex_refuse(b, "axis %d of %d is out of range", axis, rank);
    fp_shape shape = {rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = i == axis ? count : 1;
    fp_ex line = fp_ex_make(b, (fp_expr){FP_IOTA, FP_I64}, &FP_SHAPE(count), NULL, 0);
    return fp_ex_reshape(b, line, shape);
}
