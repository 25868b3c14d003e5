/* A gather from a table that stays in its file. Rows that lie far apart are read one by one. Those
 * that lie close are first sorted by the window of the table that they are in, and each window is
 * read once. So a part costs no more than a call for each row, nor more than reading the table. */
#include "base/size.h"
#include "recipe/box.h"
#include "recipe/calls/calls.h"
#include "recipe/calls/rows.h"
#include "recipe/cpu/cpu.h"
#include "recipe/formula.h"

enum { MOST_WINDOWS = 16384 };

typedef struct {
    uint32_t row;   /* within its window */
    uint32_t place; /* in the result */
} request;

typedef struct {
    char window[FP_WINDOW_BYTES];
    uint32_t ends[MOST_WINDOWS + 1]; /* of each window's requests */
    request requests[];
} room;

typedef struct {
    const fp_dense *table;
    int64_t column, columns; /* the part of each row that is wanted */
    int64_t size;
    char *out;
} fetching;

static bool read_row(const fetching *f, int64_t row, int64_t place)
{
    return fp_dense_read(f->table, row * f->table->shape.dims[1] + f->column, f->columns,
                         f->out + place * f->columns * f->size);
}

static FP_HD void hand_out(char *out, const char *window, int64_t pitch, uint32_t lowest,
                           const request *requests, int64_t count, int bytes)
{
    for (int64_t i = 0; i < count; i++)
        fp_copy_element(bytes, out + (int64_t)requests[i].place * bytes,
                        window + (requests[i].row - lowest) * pitch);
}

FP_CLONES static bool read_window(const fetching *f, int64_t first_row, const request *requests,
                                  int64_t count, char *window)
{
    uint32_t lowest = UINT32_MAX, highest = 0;
    for (int64_t i = 0; i < count; i++) {
        lowest = requests[i].row < lowest ? requests[i].row : lowest;
        highest = requests[i].row > highest ? requests[i].row : highest;
    }
    int64_t width = f->table->shape.dims[1], span = (highest - lowest) * width + f->columns;
    if (count * FP_CLOSE_BYTES < span * f->size || count == 0) {
        for (int64_t i = 0; i < count; i++)
            if (!read_row(f, first_row + requests[i].row, requests[i].place))
                return false;
        return true;
    }
    if (!fp_dense_read(f->table, (first_row + lowest) * width + f->column, span, window))
        return false;
    FP_BY_SIZE((int)(f->columns * f->size), hand_out, f->out, window, width * f->size, lowest,
               requests, count);
    return true;
}

/* A counting sort. Windows have 2 to the `shift` rows, and begin at row `lowest`. */
static void sort_requests(const int64_t *numbers, int64_t count, int64_t rows, uint64_t lowest,
                          int shift, int64_t windows, room *r)
{
    memset(r->ends, 0, (size_t)(windows + 1) * sizeof *r->ends);
    for (int64_t i = 0; i < count; i++)
        r->ends[((fp_row_named(numbers[i], rows) - lowest) >> shift) + 1]++;
    for (int64_t w = 0; w < windows; w++)
        r->ends[w + 1] += r->ends[w];
    for (int64_t i = 0; i < count; i++) {
        uint64_t row = fp_row_named(numbers[i], rows) - lowest;
        r->requests[r->ends[row >> shift]++] =
            (request){(uint32_t)row & ((1U << shift) - 1), (uint32_t)i};
    }
}

/* The same where the rows rise already. Counting would wait on one counter after another. */
static void divide_requests(const int64_t *numbers, int64_t count, int64_t rows, uint64_t lowest,
                            int shift, room *r)
{
    uint64_t window = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t row = fp_row_named(numbers[i], rows) - lowest;
        while (window < row >> shift)
            r->ends[window++] = (uint32_t)i;
        r->requests[i] = (request){(uint32_t)row & ((1U << shift) - 1), (uint32_t)i};
    }
    r->ends[window] = (uint32_t)count;
}

static bool fetch(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                  void *scratch)
{
    int last = call->batch_rank - 1;
    fetching f = {&in[1], out->start[last], out->shape.dims[last], fp_dtype_size(out->dtype),
                  out->data};
    const int64_t *numbers = in[0].data, count = fp_count(out->shape.dims, last);
    int64_t rows = in[1].shape.dims[0], pitch = in[1].shape.dims[1] * f.size;
    uint64_t lowest = UINT64_MAX, highest = 0;
    bool rise = true;
    for (int64_t i = 0; i < count; i++) {
        uint64_t row = fp_row_named(numbers[i], rows);
        rise &= row >= highest;
        lowest = row < lowest ? row : lowest;
        highest = row > highest ? row : highest;
    }
    if (highest >= (uint64_t)rows)
        return false;
    int shift = 0;
    while (pitch << (shift + 1) <= FP_WINDOW_BYTES)
        shift++;
    int64_t windows = (int64_t)((highest - lowest) >> shift) + 1;
    bool ok = true;
    if (pitch >= FP_CLOSE_BYTES || windows > MOST_WINDOWS || count > UINT32_MAX) {
        for (int64_t i = 0; ok && i < count; i++)
            ok = read_row(&f, (int64_t)fp_row_named(numbers[i], rows), i);
        return ok;
    }
    room *r = scratch;
    if (rise)
        divide_requests(numbers, count, rows, lowest, shift, r);
    else
        sort_requests(numbers, count, rows, lowest, shift, windows, r);
    for (int64_t w = 0, begin = 0; ok && w < windows; begin = r->ends[w++])
        ok = read_window(&f, (int64_t)lowest + (w << shift), r->requests + begin,
                         r->ends[w] - begin, r->window);
    return ok;
}

static double nanoseconds(fp_ex self, const fp_shape *part)
{
    double count = (double)fp_count(part->dims, part->rank - 1), size = fp_dtype_size(self->dtype);
    return 6 * count + fp_rows_nanoseconds(count, (double)part->dims[part->rank - 1] * size,
                                           (double)fp_expr_count(self->operands[1]) * size);
}

fp_ex fp_ex_fetch(fp_builder *b, fp_ex gather)
{
    fp_ex table = gather->operands[0], indices = gather->operands[1];
    int axis = gather->axis, row_axis = fp_row_axis(indices, axis);
    /* The table was broadcast along the axes that only the indices have. */
    for (int i = 0; i < row_axis; i++)
        if (i != axis && table->primitive == FP_VIEW && table->view.axis[i] < 0)
            table = fp_ex_slice(b, table, i, 0, 1, 1);
    int64_t width = fp_count(table->dims + row_axis, table->rank - row_axis);
    fp_ex operands[] = {fp_row_numbers(b, indices, table->dims, axis, row_axis),
                        fp_ex_reshape(b, table, FP_SHAPE(fp_count(table->dims, row_axis), width))};
    if (!operands[0])
        return NULL;
    fp_shape shape = fp_expr_shape(operands[0]);
    shape.dims[row_axis] = width;
    fp_host_function call = {fetch,
                             shape.rank,
                             sizeof(room),
                             .scratch_bytes_each = sizeof(request),
                             .reads_itself = 1 << 1,
                             .nanoseconds = nanoseconds};
    return fp_ex_call(b, call, operands, 2, gather->dtype, shape);
}
