#include "recipe/box.h"

#include <math.h>

#include "base/size.h"
#include "recipe/cpu/cpu.h"

/* Close stretches pass through a window on the stack: a load takes no more memory than its box. */
#define STACK_WINDOW_BYTES 32768

fp_box fp_box_whole(const int64_t *dims, int rank)
{
    fp_box box = {rank};
    for (int axis = 0; axis < rank; axis++)
        box.size[axis] = dims[axis];
    return box;
}

int64_t fp_box_count(const fp_box *box)
{
    return fp_count(box->size, box->rank);
}

bool fp_box_contains(const fp_box *outer, const fp_box *inner)
{
    for (int axis = 0; axis < outer->rank; axis++)
        if (inner->start[axis] < outer->start[axis] ||
            inner->start[axis] + inner->size[axis] > outer->start[axis] + outer->size[axis])
            return false;
    return true;
}

int64_t fp_grid_count(const fp_box *area, const int64_t *size)
{
    int64_t count = 1;
    for (int axis = 0; axis < area->rank; axis++)
        count *= fp_ceil_div(area->size[axis], size[axis]);
    return count;
}

fp_box fp_grid_cell(const fp_box *area, const int64_t *size, int64_t index)
{
    fp_box cell = *area;
    for (int axis = area->rank; axis-- > 0;) {
        int64_t cells = fp_ceil_div(area->size[axis], size[axis]);
        int64_t skip = index % cells * size[axis];
        index /= cells;
        cell.start[axis] += skip;
        cell.size[axis] = fp_min(size[axis], area->size[axis] - skip);
    }
    return cell;
}

fp_box_bytes fp_box_bytes_of(const fp_expr *tensor, const fp_box *box)
{
    fp_box_bytes s = {tensor, box, box->rank, 1, fp_dtype_size(tensor->dtype)};
    while (s.outer_rank > 0) {
        int axis = --s.outer_rank;
        s.bytes_each *= box->size[axis];
        if (box->size[axis] != tensor->dims[axis])
            break;
    }
    s.count = fp_count(box->size, s.outer_rank);
    return s;
}

/* Where byte `skip` of the box lies in the tensor. Sets `length` to the rest of its stretch. */
static int64_t locate(const fp_box_bytes *s, int64_t skip, int64_t *length)
{
    int64_t index = skip / s->bytes_each, offset = skip % s->bytes_each;
    int64_t stride = fp_dtype_size(s->tensor->dtype);
    *length = s->bytes_each - offset;
    for (int axis = s->box->rank; axis-- > 0;) {
        int64_t place = s->box->start[axis];
        if (axis < s->outer_rank) {
            place += index % s->box->size[axis];
            index /= s->box->size[axis];
        }
        offset += place * stride;
        stride *= s->tensor->dims[axis];
    }
    return offset;
}

int64_t fp_box_bytes_start(const fp_box_bytes *s)
{
    return locate(s, 0, &(int64_t){0});
}

/* Stretches that lie close, with the gaps between them. */
typedef struct {
    int64_t stretches, bytes;
    int64_t pitch; /* from one stretch to the next along the innermost outer axis */
} cluster;

static cluster cluster_of(const fp_box_bytes *s)
{
    const fp_expr *t = s->tensor;
    int axis = s->outer_rank;
    int64_t stride = fp_count(t->dims + axis, t->rank - axis) * fp_dtype_size(t->dtype);
    cluster c = {1, s->bytes_each, stride};
    for (; t->bytes.source && axis-- > 0 && stride <= FP_CLOSE_BYTES; stride *= t->dims[axis]) {
        c.stretches *= s->box->size[axis];
        c.bytes += (s->box->size[axis] - 1) * stride;
    }
    return c;
}

fp_read_effort fp_box_bytes_effort(const fp_box_bytes *s)
{
    cluster c = cluster_of(s);
    double clusters = (double)s->count / (double)c.stretches;
    double windows = c.stretches > 1 ? ceil((double)c.bytes / STACK_WINDOW_BYTES) : 1;
    return (fp_read_effort){clusters * windows, clusters * (double)c.bytes};
}

/* Reads whole stretches of one cluster, from number `first` up to `end`. */
static fp_status read_close(const fp_box_bytes *s, int64_t pitch, int64_t first, int64_t end,
                            char *buffer, fp_error *err)
{
    char window[STACK_WINDOW_BYTES];
    int64_t each = s->bytes_each, row = s->box->size[s->outer_rank - 1], unused;
    int64_t limit = locate(s, (end - 1) * each, &unused) + each, from = 0, to = 0;
    for (int64_t i = first, count; i < end; i += count, buffer += count * each) {
        int64_t at = locate(s, i * each, &unused);
        if (at + each > to) {
            from = at;
            to = fp_min(from + STACK_WINDOW_BYTES, limit);
            FP_TRY(fp_bytes_read(s->tensor->bytes, from, window, (size_t)(to - from), err));
        }
        count = fp_min(row - i % row, (to - at - each) / pitch + 1);
        fp_cpu_copy(1, count, each, (fp_plane){buffer, each, 1},
                    (fp_plane){window + (at - from), pitch, 1});
    }
    return FP_OK;
}

fp_status fp_box_bytes_read(const fp_box_bytes *s, int64_t skip, char *buffer, int64_t size,
                            fp_error *err)
{
    cluster c = cluster_of(s);
    for (int64_t done = 0, length; done < size; done += length) {
        int64_t at = locate(s, skip + done, &length), first = (skip + done) / s->bytes_each;
        int64_t together = fp_min(c.stretches - first % c.stretches, (size - done) / s->bytes_each);
        if (length == s->bytes_each && together > 1) {
            length *= together;
            FP_TRY(read_close(s, c.pitch, first, first + together, buffer + done, err));
            continue;
        }
        length = fp_min(length, size - done);
        FP_TRY(fp_bytes_read(s->tensor->bytes, at, buffer + done, (size_t)length, err));
    }
    return FP_OK;
}

fp_status fp_box_bytes_write(const fp_box_bytes *s, fp_sink *sink, int64_t offset, int64_t skip,
                             const char *buffer, int64_t size, fp_error *err)
{
    for (int64_t done = 0, length; done < size; done += length) {
        int64_t at = locate(s, skip + done, &length);
        length = fp_min(length, size - done);
        FP_TRY(sink->write(sink, offset + at, buffer + done, (size_t)length, err));
    }
    return FP_OK;
}
