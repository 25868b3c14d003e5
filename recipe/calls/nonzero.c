/* The coordinates of what is not zero. Each axis has a line of the result, whose state is how far
 * into the mask it has come. */
#include "base/size.h"
#include "recipe/calls/calls.h"
#include "recipe/cpu/cpu.h"

enum { STEP = 4096 }; /* elements of the mask that are read at once */

typedef struct {
    int64_t places[STEP];
    uint8_t mask[STEP];
} room;

/* Turns rising flat places into coordinates along an axis. It divides only where the coordinate
 * changes or, along the last axis, starts again. */
static void to_coordinates(const int64_t *places, int64_t count, int64_t stride, int64_t size,
                           int64_t *out)
{
    int64_t period = stride > 1 ? stride : size;
    for (int64_t i = 0; i < count;) {
        int64_t begin = places[i] / period * period, coordinate = places[i] / period % size;
        for (; i < count && places[i] < begin + period; i++)
            out[i] = stride > 1 ? coordinate : places[i] - begin;
    }
}

static bool list_along(int axis, const fp_dense *mask, int64_t *next, int64_t *out, int64_t count,
                       room *r)
{
    const fp_shape *shape = &mask->shape;
    int64_t total = fp_count(shape->dims, shape->rank);
    int64_t stride = fp_count(shape->dims + axis + 1, shape->rank - axis - 1);
    while (count > 0) {
        int64_t first = *next, some = fp_min(STEP, total - first), found = 0;
        if (some == 0 || !fp_dense_read(mask, first, some, r->mask))
            return false;
        for (int64_t i = 0; i < some; i++) {
            r->places[found] = first + i;
            found += r->mask[i] != 0;
        }
        *next = found > count ? r->places[count] : first + some;
        found = fp_min(found, count);
        to_coordinates(r->places, found, stride, shape->dims[axis], out);
        out += found;
        count -= found;
    }
    return true;
}

static bool list(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                 void *scratch)
{
    (void)call;
    int64_t *next = in[1].data, count = out->shape.dims[1];
    for (int64_t i = 0; i < out->shape.dims[0]; i++) {
        if (out->start[1] == 0)
            next[i] = 0;
        if (!list_along((int)(out->start[0] + i), in, &next[i], (int64_t *)out->data + i * count,
                        count, scratch))
            return false;
    }
    return true;
}

static double nanoseconds(fp_ex self, const fp_shape *part)
{
    double share = (double)part->dims[1] / (double)self->dims[1];
    return (double)part->dims[0] * (share * (double)fp_expr_count(self->operands[0]) + STEP);
}

FP_CLONES static int64_t count_set(const uint8_t *mask, int64_t length)
{
    int64_t total = 0;
    for (int64_t first = 0; first < length; first += STEP) {
        uint16_t count = 0;
        for (int64_t i = first; i < fp_min(first + STEP, length); i++)
            count += mask[i] != 0;
        total += count;
    }
    return total;
}

static bool count_all(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                      void *scratch)
{
    (void)call, (void)scratch;
    *(int64_t *)out->data = count_set(in->data, fp_count(in->shape.dims, in->shape.rank));
    return true;
}

fp_ex fp_ex_count_nonzero(fp_builder *b, fp_ex x)
{
    fp_ex mask = fp_ex_cast(b, x, FP_BOOL);
    return fp_ex_call(b, (fp_host_function){count_all}, &mask, 1, FP_I64, (fp_shape){0});
}

fp_ex fp_ex_nonzero(fp_builder *b, fp_ex x, int64_t count)
{
    fp_ex mask = fp_ex_cast(b, x, FP_BOOL);
    fp_host_function call = {list,
                             2,
                             sizeof(room),
                             .reads_itself = 1,
                             .carry = {1, 1, FP_I64},
                             .nanoseconds = nanoseconds};
    return mask ? fp_ex_call(b, call, &mask, 1, FP_I64, FP_SHAPE(x->rank, count)) : NULL;
}
