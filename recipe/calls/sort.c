/* Sorts. A long line is sorted in runs, which are spilled and then merged, many at a time. A
 * merge's state is how far it has come in each of its runs. */
#include <inttypes.h>
#include <string.h>

#include "base/size.h"
#include "recipe/calls/calls.h"
#include "recipe/calls/order.h"

enum { RUN = 1 << 15, MOST_RUNS = 256, BUFFERED = RUN / MOST_RUNS };

/* What runs are made of where the places are wanted. */
typedef struct {
    char value[8];
    int64_t place;
} record;

/* Records pass through recipes as the one dtype of their size. */
#define RECORD_DTYPE FP_C128

typedef enum { VALUES, PLACES, RECORDS } field;

/* The context of both calls. */
typedef struct {
    fp_dtype dtype; /* of the values */
    bool descending;
    field wanted;
    int64_t length; /* of a whole line */
    int64_t span;   /* how much of the line each run of the operand comes from */
} sorting;

/* Writes the first `count` of `length` elements in order. They are records if `step` says so, else
 * values whose places begin at `first`. Returns their order, if it had to be found. */
static const uint64_t *sort_into(const sorting *s, char *out, int64_t count, const char *elements,
                                 int64_t step, int64_t length, int64_t first, uint64_t *scratch)
{
    if (s->wanted == VALUES && count == length &&
        fp_sort_values(s->dtype, s->descending, elements, length, out, scratch))
        return NULL;
    fp_make_keys(s->dtype, s->descending, elements, step, length, scratch);
    const uint64_t *order = fp_order_keys(scratch, length, count, scratch + length);
    for (int64_t i = 0; i < count; i++) {
        record r = {.place = first + (uint32_t)order[i]};
        const char *element = elements + (uint32_t)order[i] * step;
        if (step == 4)
            memcpy(r.value, element, 4);
        else if (step == 8)
            memcpy(r.value, element, 8);
        else
            memcpy(&r, element, sizeof r);
        if (s->wanted == RECORDS)
            ((record *)out)[i] = r;
        else if (s->wanted == PLACES)
            ((int64_t *)out)[i] = r.place;
        else if (step == 4)
            memcpy(out + 4 * i, r.value, 4);
        else
            memcpy(out + 8 * i, r.value, 8);
    }
    return order;
}

/* How many elements of a run are the line's own, and not there only to fill it up. */
static int64_t run_length(const sorting *s, int64_t run, int64_t room)
{
    return fp_min(room, s->length - run * s->span);
}

/* Sorts along the last axis. If that is only a run of the line, the axis before counts the runs. */
static bool sort_lines(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                       void *scratch)
{
    const sorting *s = call->context;
    int last = call->batch_rank, step = fp_dtype_size(in->dtype), size = fp_dtype_size(out->dtype);
    int64_t count = out->shape.dims[last];
    for (int64_t i = 0, lines = fp_count(out->shape.dims, last); i < lines; i++) {
        int64_t run =
            s->span < s->length ? out->start[last - 1] + i % out->shape.dims[last - 1] : 0;
        int64_t length = run_length(s, run, s->span);
        sort_into(s, (char *)out->data + i * count * size, fp_min(count, length),
                  (const char *)in->data + i * s->span * step, step, length, run * s->span,
                  scratch);
    }
    return true;
}

typedef struct {
    int64_t next, end; /* among all the operand's elements */
    int64_t held;      /* from `next` on, in the buffer */
    int64_t offered;   /* of those, in this round */
    record elements[BUFFERED];
    uint64_t keys[BUFFERED];
} cursor;

typedef struct {
    const sorting *s;
    const fp_dense *in;
    int64_t step, runs;
    cursor *cursors;
    char *offers;      /* this round's elements, run after run */
    uint8_t *owners;   /* and their runs */
    uint64_t *scratch; /* to sort them */
} merger;

/* Scratch for each run of a merge. */
#define RUN_BYTES (sizeof(cursor) + BUFFERED * (sizeof(record) + 1 + 8 * (1 + FP_ORDER_WORDS)))

static bool top_up(const merger *m, cursor *c)
{
    int64_t more = fp_min(BUFFERED, c->end - c->next) - c->held;
    if (more == 0 || c->held > BUFFERED / 2)
        return true;
    char *to = (char *)c->elements + c->held * m->step;
    if (!fp_dense_read(m->in, c->next + c->held, more, to))
        return false;
    fp_make_keys(m->s->dtype, m->s->descending, to, m->step, more, c->keys + c->held);
    c->held += more;
    return true;
}

static void consume(const merger *m, cursor *c, int64_t count)
{
    if (count == 0)
        return;
    c->next += count;
    c->held -= count;
    memmove(c->elements, (char *)c->elements + count * m->step, (size_t)(c->held * m->step));
    memmove(c->keys, c->keys + count, (size_t)c->held * sizeof *c->keys);
}

/* Gathers the elements that nothing unread can come before: those up to the earliest of the
 * buffers' last ones. Of equal keys, that of the earlier run is the earlier. Returns how many. */
static int64_t gather_offers(const merger *m)
{
    uint64_t limit = UINT64_MAX;
    int64_t limiting = m->runs, total = 0;
    for (int64_t run = m->runs; run-- > 0;) {
        const cursor *c = &m->cursors[run];
        if (c->next + c->held < c->end && c->keys[c->held - 1] <= limit) {
            limit = c->keys[c->held - 1];
            limiting = run;
        }
    }
    for (int64_t run = 0; run < m->runs; run++) {
        cursor *c = &m->cursors[run];
        int64_t count = 0;
        while (count < c->held &&
               (run <= limiting ? c->keys[count] <= limit : c->keys[count] < limit))
            count++;
        memcpy(m->offers + total * m->step, c->elements, (size_t)(count * m->step));
        memset(m->owners + total, (int)run, (size_t)count);
        total += c->offered = count;
    }
    return total;
}

/* Each round sorts what the runs can offer. That is far faster than choosing one at a time. */
static bool merge(const merger *m, char *out, int size, int64_t count)
{
    while (count > 0) {
        for (int64_t run = 0; run < m->runs; run++)
            if (!top_up(m, &m->cursors[run]))
                return false;
        int64_t offered = gather_offers(m), taken = fp_min(offered, count);
        if (offered == 0)
            break;
        const uint64_t *order =
            sort_into(m->s, out, taken, m->offers, m->step, offered, 0, m->scratch);
        if (taken < offered) {
            for (int64_t run = 0; run < m->runs; run++)
                m->cursors[run].offered = 0;
            for (int64_t i = 0; i < taken; i++)
                m->cursors[m->owners[(uint32_t)order[i]]].offered++;
        }
        for (int64_t run = 0; run < m->runs; run++)
            consume(m, &m->cursors[run], m->cursors[run].offered);
        out += taken * size;
        count -= taken;
    }
    return true;
}

/* From [lines, runs, length] to [lines, groups of runs, count]. */
static bool merge_lines(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                        void *scratch)
{
    const int64_t *dims = out->shape.dims, all_runs = in->shape.dims[1], room = in->shape.dims[2];
    int64_t most = call->carry.count;
    int size = fp_dtype_size(out->dtype);
    merger m = {call->context, in, fp_dtype_size(in->dtype), .cursors = scratch};
    m.scratch = (uint64_t *)(m.cursors + most);
    m.offers = (char *)(m.scratch + most * BUFFERED * (1 + FP_ORDER_WORDS));
    m.owners = (uint8_t *)m.offers + most * BUFFERED * (int64_t)sizeof(record);
    for (int64_t i = 0; i < dims[0] * dims[1]; i++) {
        int64_t line = out->start[0] + i / dims[1], first = (out->start[1] + i % dims[1]) * most;
        int64_t *state = (int64_t *)in[1].data + i * most;
        m.runs = fp_min(most, all_runs - first);
        for (int64_t run = 0; run < m.runs; run++) {
            int64_t begin = (line * all_runs + first + run) * room;
            m.cursors[run].next = out->start[2] == 0 ? begin : state[run];
            m.cursors[run].end = begin + run_length(m.s, first + run, room);
            m.cursors[run].held = 0;
        }
        if (!merge(&m, (char *)out->data + i * dims[2] * size, size, dims[2]))
            return false;
        for (int64_t run = 0; run < m.runs; run++)
            state[run] = m.cursors[run].next;
    }
    return true;
}

static double merging_nanoseconds(fp_ex self, const fp_shape *part)
{
    double wasted = BUFFERED * self->call->carry.count; /* of the last round */
    return (double)(part->dims[0] * part->dims[1]) * 20 * (wasted + (double)part->dims[2]);
}

static fp_ex call_for(fp_builder *b, sorting s, fp_host_function call, fp_ex operand,
                      fp_shape shape)
{
    fp_dtype dtype = s.wanted == VALUES ? s.dtype : s.wanted == PLACES ? FP_I64 : RECORD_DTYPE;
    call.context = FP_COPY(b->arena, &s, 1);
    return fp_ex_call(b, call, &operand, 1, dtype, shape);
}

static fp_ex each_sorted(fp_builder *b, sorting s, fp_ex lines, int64_t count)
{
    if (!lines)
        return NULL;
    fp_shape shape = fp_expr_shape(lines);
    shape.dims[shape.rank - 1] = fp_min(s.span, count);
    fp_host_function call = {sort_lines, shape.rank - 1, (1 + FP_ORDER_WORDS) * s.span * 8};
    return call_for(b, s, call, lines, shape);
}

/* [lines, 1, count] from `lines`, whose last axis is long. */
static fp_ex in_runs(fp_builder *b, sorting s, fp_ex lines, int64_t count)
{
    field wanted = s.wanted;
    int64_t runs = fp_ceil_div(s.length, RUN);
    s.wanted = wanted == PLACES ? RECORDS : VALUES;
    s.span = RUN;
    lines = fp_ex_reshape(b, lines, FP_SHAPE(fp_count(lines->dims, lines->rank - 1), s.length));
    lines = fp_ex_pad(b, lines, 1, 0, runs * RUN - s.length, NULL);
    fp_ex x = each_sorted(b, s, fp_ex_windows(b, lines, 1, runs, RUN, RUN, 1), count);
    while (x && x->dims[1] > 1) {
        int64_t together = fp_ceil_div(x->dims[1], fp_ceil_div(x->dims[1], MOST_RUNS));
        fp_shape shape = FP_SHAPE(x->dims[0], fp_ceil_div(x->dims[1], together),
                                  fp_min(together * x->dims[2], count));
        fp_host_function call = {merge_lines,
                                 shape.rank,
                                 together * (int64_t)RUN_BYTES,
                                 .reads_itself = 1,
                                 .carry = {2, (int)together, FP_I64},
                                 .nanoseconds = merging_nanoseconds};
        s.wanted = shape.dims[1] == 1 ? wanted : s.wanted;
        x = call_for(b, s, call, x, shape);
        s.span = fp_mul_sat(s.span, together);
    }
    return x;
}

static fp_ex sorted(fp_builder *b, sorting s, fp_ex x, int axis, int64_t count)
{
    int last = x->rank - 1;
    fp_ex lines = fp_ex_cast(b, fp_ex_move_axis(b, x, axis, last), s.dtype);
    if (!lines)
        return NULL;
    fp_shape shape = fp_expr_shape(lines);
    shape.dims[last] = count;
    fp_ex result = (s.length > RUN ? in_runs : each_sorted)(b, s, lines, count);
    result = fp_ex_cast(b, result, s.wanted == VALUES ? x->dtype : FP_I64);
    return fp_ex_move_axis(b, fp_ex_reshape(b, result, shape), last, axis);
}

fp_sorted fp_ex_sort(fp_builder *b, fp_ex x, int axis, int64_t count, bool descending)
{
    fp_ex wide = fp_ex_widen(b, x);
    if (!wide)
        return (fp_sorted){0};
    if (axis >= x->rank || count < 0 || count > x->dims[axis])
        return (fp_sorted){
            fp_ex_refuse(b, "axis %d does not have %" PRId64 " elements", axis, count)};
    bool is_narrow = wide->dtype == FP_I64 && (x->dtype == FP_I32 || fp_dtype_bits(x->dtype) < 32);
    sorting values = {is_narrow ? FP_I32 : wide->dtype, descending, VALUES, x->dims[axis],
                      x->dims[axis]};
    sorting places = values;
    places.wanted = PLACES;
    return (fp_sorted){sorted(b, values, x, axis, count), sorted(b, places, x, axis, count)};
}
