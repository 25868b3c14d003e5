/* Runs a loop a row at a time, each by the fastest means that its strides allow. */
#include "recipe/cpu/cpu.h"

#include "recipe/formula.h"

static void swap_axes(fp_loop *loop, int p, int q)
{
    int64_t size = loop->dims[p];
    loop->dims[p] = loop->dims[q];
    loop->dims[q] = size;
    for (int i = 0; i < loop->array_count; i++) {
        int64_t stride = loop->strides[i][p];
        loop->strides[i][p] = loop->strides[i][q];
        loop->strides[i][q] = stride;
    }
}

/* Inlined with constants for `kind` and `size`, so that neither is looked at for each element. */
static FP_HD bool row_of(fp_loop_kind kind, int size, const fp_loop *loop, char *const *start)
{
    /* A copy that no store can reach, which so stays in registers. */
    const fp_loop own = {kind,
                         loop->dtype,
                         size,
                         .map = loop->map,
                         .from = loop->from,
                         .rounding = loop->rounding,
                         .first = loop->first,
                         .count = loop->count,
                         .extent = loop->extent,
                         .stride = loop->stride};
    int64_t count = loop->dims[loop->rank - 1], steps[FP_LOOP_ARRAYS];
    char *at[FP_LOOP_ARRAYS];
    for (int k = 0; k < FP_LOOP_ARRAYS; k++) {
        at[k] = start[k];
        steps[k] = loop->strides[k][loop->rank - 1];
    }
    bool ok = true;
    for (int64_t i = 0; i < count; i++) {
        ok &= fp_loop_element(kind, &own, at, i);
        for (int k = 0; k < FP_LOOP_ARRAYS; k++)
            at[k] = (char *)((uintptr_t)at[k] + (uintptr_t)steps[k]);
    }
    return ok;
}

static FP_HD bool any_row(fp_loop_kind kind, const fp_loop *loop, char *const *start)
{
    bool only_moves = kind == FP_LOOP_COPY || kind == FP_LOOP_SELECT || kind == FP_LOOP_GATHER;
    switch (only_moves ? loop->size : 0) {
    case 1:
        return row_of(kind, 1, loop, start);
    case 2:
        return row_of(kind, 2, loop, start);
    case 4:
        return row_of(kind, 4, loop, start);
    default:
        return row_of(kind, loop->size, loop, start);
    }
}

static bool has_dense_rows(const fp_loop *loop, int array)
{
    return loop->strides[array][loop->rank - 1] == loop->size;
}

/* A gather of whole rows, as from a table of embeddings. */
static bool gather_row(const fp_loop *loop, char *const *at)
{
    int64_t place = fp_gather_place(loop, at[2]);
    if (place >= 0 && place < loop->count)
        memcpy(at[0], at[1] + place * loop->stride,
               (size_t)(loop->dims[loop->rank - 1] * loop->size));
    return place != FP_NO_PLACE;
}

static bool row(const fp_loop *loop, char *const *at)
{
    int last = loop->rank - 1;
    bool is_dense = has_dense_rows(loop, 0) && has_dense_rows(loop, 1);
    switch (loop->kind) {
    case FP_LOOP_COPY:
        if (!is_dense)
            return any_row(FP_LOOP_COPY, loop, at);
        memcpy(at[0], at[1], (size_t)(loop->dims[last] * loop->size));
        return true;
    case FP_LOOP_IOTA:
        return any_row(FP_LOOP_IOTA, loop, at);
    case FP_LOOP_CAST:
        return fp_cpu_vector_cast(loop, at) || any_row(FP_LOOP_CAST, loop, at);
    case FP_LOOP_MAP:
        return fp_cpu_vector_map(loop, at) || any_row(FP_LOOP_MAP, loop, at);
    case FP_LOOP_SELECT:
        return any_row(FP_LOOP_SELECT, loop, at);
    default:
        return is_dense && loop->strides[2][last] == 0 ? gather_row(loop, at)
                                                       : any_row(FP_LOOP_GATHER, loop, at);
    }
}

static bool transposed_plane(const fp_loop *loop, char *const *at)
{
    int last = loop->rank - 1;
    fp_cpu_transpose(loop->size, loop->dims[last], loop->dims[last - 1], at[0],
                     loop->strides[0][last - 1], at[1], loop->strides[1][last]);
    return true;
}

/* Calls `work` at each index of the first `rank` axes. */
static bool for_each(const fp_loop *loop, int rank, bool (*work)(const fp_loop *, char *const *))
{
    int64_t index[FP_MAX_RANK] = {0};
    char *at[FP_LOOP_ARRAYS];
    memcpy(at, loop->data, sizeof at);
    for (int axis = 0; axis >= 0;) {
        if (!work(loop, at))
            return false;
        for (axis = rank - 1; axis >= 0; axis--) {
            bool wraps = ++index[axis] == loop->dims[axis];
            for (int i = 0; i < loop->array_count; i++)
                at[i] += loop->strides[i][axis] * (wraps ? 1 - loop->dims[axis] : 1);
            if (!wraps)
                break;
            index[axis] = 0;
        }
    }
    return true;
}

void fp_cpu_loop(fp_backend *self, const fp_loop *loop)
{
    enum { SHORT_ROW = 4 };
    fp_loop turned = *loop;
    int last = loop->rank - 1;
    if (loop->kind == FP_LOOP_COPY && has_dense_rows(loop, 0) && !has_dense_rows(loop, 1)) {
        for (int axis = 0; axis < last; axis++)
            if (loop->strides[1][axis] == loop->size) {
                swap_axes(&turned, axis, last - 1);
                for_each(&turned, last - 1, transposed_plane);
                return;
            }
    }
    if (last > 0 && loop->dims[last] <= SHORT_ROW && loop->dims[last - 1] > loop->dims[last])
        swap_axes(&turned, last - 1, last);
    if (!for_each(&turned, last, row))
        fp_backend_fault(self, loop->node);
}
