/* Runs a loop a plane at a time. Arithmetic has kernels only for dense elements: what is strided,
 * repeated or in short rows passes through a small buffer, a strip of the plane at a time. So an
 * element meets the same code whatever the layout. */
#include "recipe/cpu/cpu.h"

#include "base/size.h"
#include "recipe/formula.h"

enum { STRIP_BYTES = 4096, ROWS_AHEAD = 4 };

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

static int element_size(const fp_loop *loop, int array)
{
    if (array == 1 && loop->kind == FP_LOOP_CAST)
        return fp_dtype_size(loop->from);
    return array == 1 && loop->kind == FP_LOOP_SELECT ? 1 : loop->size;
}

/* A loop's last two axes, and where it has come to along the others. */
typedef struct {
    const fp_loop *loop;
    int64_t rows, columns;
    fp_plane arrays[FP_LOOP_ARRAYS];
} planes;

static char *address_in(const fp_plane *plane, int64_t row, int64_t column)
{
    return plane->data + row * plane->row_stride + column * plane->column_stride;
}

static bool copy(const planes *p)
{
    fp_cpu_copy(p->loop->size, p->rows, p->columns, p->arrays[0], p->arrays[1]);
    return true;
}

FP_CLONES static bool iota(const planes *p)
{
    char *out = p->arrays[0].data; /* which is dense, and has one axis */
    for (int64_t i = 0, first = p->loop->first, count = p->columns; i < count; i++)
        FP_ELEMENT(int64_t, out + i * (int64_t)sizeof(int64_t)) = first + i;
    return true;
}

/* False if an index is out of range. Where the loop holds only some of the places, whether an index
 * names one is a matter of chance. So a small element that is to be left alone is copied to itself.
 */
static FP_HD bool gather_row(const planes *p, int64_t row, bool holds_all, int size)
{
    const uint64_t extent = (uint64_t)p->loop->extent, first = (uint64_t)p->loop->first;
    const uint64_t count = (uint64_t)p->loop->count;
    const int64_t stride = p->loop->stride;
    fp_plane out = p->arrays[0], data = p->arrays[1], indices = p->arrays[2];
    out.data += row * out.row_stride;
    data.data += row * data.row_stride;
    indices.data += row * indices.row_stride;
    for (int64_t j = 0, columns = p->columns; j < columns; j++) {
        uint64_t place = FP_ELEMENT(uint64_t, indices.data + j * indices.column_stride);
        if (__builtin_expect(place >= extent, false) && (place += extent) >= extent)
            return false;
        char *to = out.data + j * out.column_stride;
        uintptr_t from = (uintptr_t)data.data + (uintptr_t)(j * data.column_stride) +
                         (holds_all ? place : place - first) * (uintptr_t)stride;
        uintptr_t is_held = -(uintptr_t)(holds_all || place - first < count);
        if (size <= 8 || is_held)
            memmove(to, (const char *)((from & is_held) | ((uintptr_t)to & ~is_held)),
                    (size_t)size);
    }
    return true;
}

static FP_HD bool gather_elements(const planes *p, int size)
{
    bool ok = true;
    for (int64_t i = 0; ok && i < p->rows; i++)
        ok = p->loop->count == p->loop->extent ? gather_row(p, i, true, size)
                                               : gather_row(p, i, false, size);
    return ok;
}

static bool gather(const planes *p)
{
    planes turned = *p;
    int64_t size = p->loop->size;
    if (p->arrays[0].column_stride == size && p->arrays[1].column_stride == size &&
        p->arrays[2].column_stride == 0 && size * p->columns <= INT32_MAX) {
        /* Whole rows, as from a table of embeddings, are elements in one long row. */
        size *= p->columns;
        turned.columns = p->rows;
        turned.rows = 1;
        for (int k = 0; k < 3; k++)
            turned.arrays[k].column_stride = p->arrays[k].row_stride;
    }
    return FP_BY_SIZE((int)size, gather_elements, &turned);
}

static bool compute_dense(const fp_loop *loop, char *const *at, int64_t count)
{
    if (loop->kind == FP_LOOP_CAST)
        return fp_cpu_cast(loop->dtype, at[0], loop->from, at[1], count, loop->rounding);
    if (loop->kind == FP_LOOP_MAP)
        return fp_cpu_map(loop->map, loop->dtype, at[0], at[1], at[2], count);
    fp_cpu_select(loop->size, at[0], at[1], at[2], at[3], count);
    return true;
}

/* Does the array run down the columns? */
static bool is_transposed(const fp_plane *plane, int size)
{
    return plane->row_stride == size && plane->column_stride != size && plane->column_stride != 0;
}

static bool has_dense_rows(const planes *p, const int *sizes)
{
    for (int k = 0; k < p->loop->array_count; k++)
        if (p->arrays[k].column_stride != sizes[k])
            return false;
    return true;
}

/* How many rows and columns are computed at once. */
typedef struct {
    int64_t rows, columns;
} strip;

static strip strip_for(const planes *p, const int *sizes)
{
    enum { LONG_ROW_BYTES = 256, TRANSPOSED_ROWS = 16 };
    int widest = 1;
    bool transposes = false;
    for (int k = 0; k < p->loop->array_count; k++) {
        widest = (int)fp_max(widest, sizes[k]);
        transposes |= is_transposed(&p->arrays[k], sizes[k]);
    }
    int64_t room = STRIP_BYTES / widest;
    if (!transposes && p->columns * widest >= LONG_ROW_BYTES)
        return (strip){1, fp_min(p->columns, room)};
    int64_t columns = fp_min(p->columns, room / fp_min(p->rows, TRANSPOSED_ROWS));
    return (strip){fp_min(p->rows, room / columns), columns};
}

/* An array's strip, for an array whose own elements are not dense. */
typedef struct {
    _Alignas(64) char elements[STRIP_BYTES];
    const char *source; /* what it is a copy of, so that what repeats is copied once */
    strip shape;
} buffer;

static fp_plane plane_of(buffer *b, strip s, int size)
{
    return (fp_plane){b->elements, s.columns * size, size};
}

static bool compute_strip(const planes *p, const int *sizes, buffer *buffers, int64_t row,
                          int64_t column, strip s)
{
    char *at[FP_LOOP_ARRAYS] = {0};
    for (int k = 0; k < p->loop->array_count; k++) {
        fp_plane part = p->arrays[k];
        buffer *b = &buffers[k];
        at[k] = part.data = address_in(&part, row, column);
        if ((part.column_stride == sizes[k] || s.columns == 1) &&
            (s.rows == 1 || part.row_stride == s.columns * sizes[k]))
            continue;
        at[k] = b->elements;
        if (k > 0 &&
            (b->source != part.data || b->shape.rows != s.rows || b->shape.columns != s.columns))
            fp_cpu_copy(sizes[k], s.rows, s.columns, plane_of(b, s, sizes[k]), part);
        b->source = part.data;
        b->shape = s;
    }
    bool ok = compute_dense(p->loop, at, s.rows * s.columns);
    if (at[0] == buffers[0].elements) {
        fp_plane out = p->arrays[0];
        out.data = address_in(&out, row, column);
        fp_cpu_copy(sizes[0], s.rows, s.columns, out, plane_of(&buffers[0], s, sizes[0]));
    }
    return ok;
}

/* The processor does not foresee the jump from one short row to a distant next one. */
static FP_HD void prefetch_row(const planes *p, const int *sizes, int64_t row)
{
    enum { LINE_BYTES = 64, SHORT_BYTES = 1024, FAR_BYTES = 2048 };
    for (int k = 1; k < p->loop->array_count; k++) {
        const fp_plane *plane = &p->arrays[k];
        int64_t bytes = p->columns * sizes[k];
        if (plane->column_stride == sizes[k] && bytes <= SHORT_BYTES &&
            plane->row_stride >= FAR_BYTES)
            for (int64_t at = 0; at < bytes; at += LINE_BYTES)
                __builtin_prefetch(address_in(plane, row, 0) + at);
    }
}

/* Where every row is dense, which is the common case, nothing needs a buffer. */
static bool compute_rows(const planes *p, const int *sizes)
{
    bool ok = true;
    for (int64_t i = 0; i < p->rows; i++) {
        char *at[FP_LOOP_ARRAYS];
        for (int k = 0; k < FP_LOOP_ARRAYS; k++)
            at[k] = k < p->loop->array_count ? address_in(&p->arrays[k], i, 0) : NULL;
        if (i + ROWS_AHEAD < p->rows)
            prefetch_row(p, sizes, i + ROWS_AHEAD);
        ok &= compute_dense(p->loop, at, p->columns);
    }
    return ok;
}

static bool compute(const planes *p)
{
    buffer buffers[FP_LOOP_ARRAYS];
    int sizes[FP_LOOP_ARRAYS];
    for (int k = 0; k < FP_LOOP_ARRAYS; k++) {
        buffers[k].source = NULL;
        sizes[k] = element_size(p->loop, k);
    }
    strip most = strip_for(p, sizes);
    if (most.rows == 1 && has_dense_rows(p, sizes))
        return compute_rows(p, sizes);
    bool ok = true;
    for (int64_t i = 0; i < p->rows; i += most.rows)
        for (int64_t j = 0; j < p->columns; j += most.columns)
            ok &= compute_strip(
                p, sizes, buffers, i, j,
                (strip){fp_min(most.rows, p->rows - i), fp_min(most.columns, p->columns - j)});
    return ok;
}

/* Calls `work` at each index of all but the last two axes. */
static bool for_each(const fp_loop *loop, bool (*work)(const planes *))
{
    int last = loop->rank - 1;
    int64_t index[FP_MAX_RANK] = {0};
    planes p = {loop, last ? loop->dims[last - 1] : 1, loop->dims[last]};
    for (int k = 0; k < loop->array_count; k++)
        p.arrays[k] = (fp_plane){loop->data[k], last ? loop->strides[k][last - 1] : 0,
                                 loop->strides[k][last]};
    for (int axis = 0; axis >= 0;) {
        if (!work(&p))
            return false;
        for (axis = last - 2; axis >= 0; axis--) {
            bool wraps = ++index[axis] == loop->dims[axis];
            for (int k = 0; k < loop->array_count; k++)
                p.arrays[k].data += loop->strides[k][axis] * (wraps ? 1 - loop->dims[axis] : 1);
            if (!wraps)
                break;
            index[axis] = 0;
        }
    }
    return true;
}

/* To a copy, a short dense row is one larger element. */
static void join_short_rows(fp_loop *loop)
{
    int last = loop->rank - 1;
    int64_t bytes = loop->dims[last] * loop->size;
    if (last > 0 && loop->strides[0][last] == loop->size && loop->strides[1][last] == loop->size &&
        bytes <= 16 && (bytes & (bytes - 1)) == 0) {
        loop->size = (int)bytes;
        loop->rank--;
    }
}

/* The axis that goes best with the last: one that a transposed operand runs along, or else a long
 * one if the plane would be small. */
static int row_axis(const fp_loop *loop)
{
    enum { SMALL_PLANE = 128 };
    int last = loop->rank - 1, longest = last - 1;
    for (int axis = 0; axis < last; axis++) {
        for (int k = 1; k < loop->array_count && loop->kind != FP_LOOP_GATHER; k++)
            if (is_transposed(&(fp_plane){NULL, loop->strides[k][axis], loop->strides[k][last]},
                              element_size(loop, k)) &&
                loop->dims[axis] * loop->dims[last] >= SMALL_PLANE)
                return axis;
        longest = loop->dims[axis] > loop->dims[longest] ? axis : longest;
    }
    return loop->dims[last - 1] * loop->dims[last] < SMALL_PLANE ? longest : last - 1;
}

void fp_cpu_loop(fp_backend *self, const fp_loop *loop)
{
    static bool (*const work[])(const planes *) = {
        [FP_LOOP_COPY] = copy,   [FP_LOOP_IOTA] = iota,      [FP_LOOP_CAST] = compute,
        [FP_LOOP_MAP] = compute, [FP_LOOP_SELECT] = compute, [FP_LOOP_GATHER] = gather};
    fp_loop turned = *loop;
    if (loop->kind == FP_LOOP_COPY)
        join_short_rows(&turned);
    if (turned.rank > 2)
        swap_axes(&turned, row_axis(&turned), turned.rank - 2);
    if (!for_each(&turned, work[loop->kind]))
        fp_backend_fault(self, loop->node);
}
