/* Scratch, layouts and loops. */
#include "recipe/array.h"

#include <stdlib.h>

#include "base/size.h"
#include "recipe/cpu/cpu.h"
#include "recipe/formula.h"

#define ALIGNMENT 64

int64_t fp_scratch_bytes(int64_t count, fp_dtype dtype)
{
    return fp_round_up(fp_mul_sat(count, fp_dtype_size(dtype)), ALIGNMENT);
}

bool fp_evaluator_is_live(const fp_evaluator *e)
{
    return e->backend && e->backend->error.status == FP_OK && e->used_bytes <= e->scratch_bytes;
}

uintptr_t fp_evaluator_take(fp_evaluator *e, int64_t bytes)
{
    uintptr_t address = e->scratch + (uintptr_t)e->used_bytes;
    e->used_bytes = fp_add_sat(e->used_bytes, fp_round_up(bytes, ALIGNMENT));
    return address;
}

fp_array fp_array_dense(const int64_t *dims, int rank, fp_dtype dtype)
{
    fp_array array = {0, rank};
    int64_t stride = fp_dtype_size(dtype);
    for (int axis = rank; axis-- > 0; stride = fp_mul_sat(stride, dims[axis])) {
        array.dims[axis] = dims[axis];
        array.strides[axis] = stride;
    }
    return array;
}

fp_array fp_array_part(const fp_array *array, const fp_box *outer, const fp_box *inner)
{
    fp_array part = *array;
    for (int axis = 0; axis < part.rank; axis++) {
        part.address += (uintptr_t)((inner->start[axis] - outer->start[axis]) * part.strides[axis]);
        part.dims[axis] = inner->size[axis];
    }
    return part;
}

fp_array fp_array_new(fp_evaluator *e, const int64_t *dims, int rank, fp_dtype dtype)
{
    fp_array array = fp_array_dense(dims, rank, dtype);
    array.address = fp_evaluator_take(e, fp_scratch_bytes(fp_count(dims, rank), dtype));
    return array;
}

/* Lists the axes longer than 1 from the longest stride to the shortest, and returns how many. */
static int order_axes(const fp_array *array, int *order)
{
    int count = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->dims[axis] == 1)
            continue;
        /* An axis that repeats goes outermost. */
        uint64_t key = (uint64_t)llabs(array->strides[axis]) - 1;
        int at = count++;
        for (; at > 0 && (uint64_t)llabs(array->strides[order[at - 1]]) - 1 < key; at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    return count;
}

static int64_t distinct_count(const fp_array *array)
{
    int64_t count = 1;
    for (int axis = 0; axis < array->rank; axis++)
        count *= array->strides[axis] ? array->dims[axis] : 1;
    return count;
}

fp_array fp_array_like(fp_evaluator *e, const fp_array *operands, int count, fp_dtype dtype)
{
    const fp_array *model = operands;
    for (int i = 1; i < count; i++)
        if (distinct_count(&operands[i]) > distinct_count(model))
            model = &operands[i];
    fp_array array = *model;
    /* With no operand to follow on every axis, row-major is what the output will want. */
    if (distinct_count(model) < fp_count(model->dims, model->rank))
        array = fp_array_dense(model->dims, model->rank, dtype);
    int order[FP_MAX_RANK];
    int64_t stride = fp_dtype_size(dtype);
    for (int at = order_axes(&array, order); at-- > 0;) {
        int axis = order[at];
        bool repeats = true;
        for (int i = 0; i < count; i++)
            repeats &= operands[i].strides[axis] == 0;
        array.strides[axis] = repeats ? 0 : stride;
        stride *= repeats ? 1 : array.dims[axis];
    }
    array.address = fp_evaluator_take(e, stride);
    return array;
}

bool fp_array_runs_like(const fp_array *array, const fp_array *operands, int count)
{
    int wanted[FP_MAX_RANK], order[FP_MAX_RANK];
    size_t bytes = (size_t)order_axes(array, wanted) * sizeof *order;
    for (int i = 0; i < count; i++) {
        order_axes(&operands[i], order);
        if (distinct_count(&operands[i]) == distinct_count(array) && !memcmp(order, wanted, bytes))
            return true;
    }
    return false;
}

bool fp_array_is_dense(const fp_evaluator *e, const fp_array *array, fp_dtype dtype)
{
    fp_array dense = fp_array_dense(array->dims, array->rank, dtype);
    /* cuDNN wants more alignment than an element's own. */
    int alignment = e->is_device ? 16 : (int)fp_min(fp_dtype_size(dtype), 8);
    bool is_dense = array->address % (uintptr_t)alignment == 0;
    for (int axis = 0; axis < array->rank; axis++)
        is_dense &= array->dims[axis] == 1 || array->strides[axis] == dense.strides[axis];
    return is_dense;
}

fp_array fp_array_densify(fp_evaluator *e, const fp_array *array, fp_dtype dtype)
{
    fp_array dense = fp_array_dense(array->dims, array->rank, dtype);
    if (fp_array_is_dense(e, array, dtype)) {
        dense.address = array->address;
        return dense;
    }
    dense = fp_array_new(e, array->dims, array->rank, dtype);
    fp_array_copy(e, &dense, array, dtype);
    return dense;
}

/* Adds an axis to the loop, merged with the one before if every array allows. */
static void add_axis(fp_loop *loop, const fp_array *arrays, int axis)
{
    int64_t size = arrays[0].dims[axis];
    bool merges = loop->rank > 0;
    for (int i = 0; merges && i < loop->array_count; i++)
        merges = loop->strides[i][loop->rank - 1] == arrays[i].strides[axis] * size;
    int at = merges ? loop->rank - 1 : loop->rank++;
    loop->dims[at] = merges ? loop->dims[at] * size : size;
    for (int i = 0; i < loop->array_count; i++)
        loop->strides[i][at] = arrays[i].strides[axis];
}

/* Roughly how many vectorised additions one element costs. */
static double weight(const fp_loop *loop)
{
    if (loop->kind == FP_LOOP_MAP && fp_map_is_elementary(loop->map))
        return fp_cpu_has_elementary(loop->map, loop->dtype) ? 10 : 40;
    if (loop->kind == FP_LOOP_MAP)
        return 1;
    bool picks_elements = loop->kind == FP_LOOP_GATHER && loop->strides[2][loop->rank - 1] != 0;
    return picks_elements ? 8 : 1.5;
}

void fp_array_loop(fp_evaluator *e, fp_loop *loop, const fp_array *arrays, int count)
{
    loop->size = fp_dtype_size(loop->dtype);
    loop->array_count = count;
    int order[FP_MAX_RANK], axes = order_axes(&arrays[0], order);
    for (int at = 0; at < axes; at++)
        if (arrays[0].strides[order[at]] != 0)
            add_axis(loop, arrays, order[at]);
    if (loop->rank == 0)
        loop->dims[loop->rank++] = 1;
    for (int i = 0; i < count; i++)
        loop->data[i] = (char *)arrays[i].address;

    double elements = (double)fp_count(loop->dims, loop->rank);
    e->effort.calls++;
    e->effort.rows += elements / (double)loop->dims[loop->rank - 1];
    e->effort.elements += elements * weight(loop);
    if (fp_evaluator_is_live(e))
        e->backend->loop(e->backend, loop);
}

void fp_array_copy(fp_evaluator *e, const fp_array *to, const fp_array *from, fp_dtype dtype)
{
    fp_array_loop(e, &(fp_loop){FP_LOOP_COPY, dtype}, (fp_array[]){*to, *from}, 2);
}

void fp_array_map(fp_evaluator *e, fp_map_kind map, fp_dtype dtype, const fp_array *to,
                  const fp_array *x, const fp_array *y)
{
    fp_array_loop(e, &(fp_loop){FP_LOOP_MAP, dtype, .map = map}, (fp_array[]){*to, *x, *y}, 3);
}
