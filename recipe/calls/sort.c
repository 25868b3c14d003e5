/* Sorts. A long line is sorted in runs, which are spilled as records and then merged, many at a
 * time. A merge's state is how far it has come in each of its runs. */
#include <inttypes.h>
#include <string.h>

#include "base/size.h"
#include "recipe/calls/calls.h"
#include "recipe/calls/order.h"

enum { RUN = 1 << 15, MOST_RUNS = 256, BUFFERED_RECORDS = 128 };

typedef struct {
    char value[8];
    int64_t place; /* negative in those that only fill up the last run */
} record;

/* Records pass through recipes as the one dtype of their size. */
#define RECORD_DTYPE FP_C128

/* What a call gives. */
typedef enum { VALUES, PLACES, RECORDS } field;

/* The arguments of both calls. */
enum { FIELD, DTYPE, DESCENDING, LENGTH, RUNS_MERGED = LENGTH };

static inline void put(field wanted, int size, void *out, int64_t at, const char *value,
                       int64_t place)
{
    char *to = (char *)out + at * size;
    if (wanted == PLACES) {
        ((int64_t *)out)[at] = place;
        return;
    }
    if (wanted == RECORDS) {
        ((record *)out)[at] = (record){.place = place};
        to = ((record *)out)[at].value;
    }
    if (size == 4)
        memcpy(to, value, 4);
    else
        memcpy(to, value, 8);
}

/* Sorts along the last axis. For records, that is a run, and the axis before counts the runs. */
static bool sort_lines(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                       void *scratch)
{
    static const char nothing[8];
    field wanted = (field)call->args[FIELD];
    int last = call->batch_rank, size = fp_dtype_size(in->dtype);
    int64_t pitch = in->shape.dims[last], count = out->shape.dims[last];
    uint64_t *keys = scratch;
    for (int64_t i = 0, lines = fp_count(out->shape.dims, last); i < lines; i++) {
        int64_t run = wanted == RECORDS ? out->start[last - 1] + i % out->shape.dims[last - 1] : 0;
        int64_t length = fp_min(pitch, call->args[LENGTH] - run * pitch);
        int64_t found = fp_min(count, length);
        const char *line = (const char *)in->data + i * pitch * size;
        fp_make_keys(in->dtype, call->args[DESCENDING], line, size, length, keys);
        const uint64_t *order = fp_order_keys(keys, length, found, keys + length);
        for (int64_t j = 0; j < found; j++) {
            int64_t place = (uint32_t)order[j];
            put(wanted, size, out->data, i * count + j, line + place * size, run * pitch + place);
        }
        for (int64_t j = found; j < count; j++)
            put(wanted, size, out->data, i * count + j, nothing, -1);
    }
    return true;
}

/* A run's next record, in a tournament. A run that has ended loses to every other. */
typedef struct {
    uint64_t key, rank; /* the rank is the run, with ENDED added */
} entry;

#define ENDED ((uint64_t)MOST_RUNS)

typedef struct {
    int64_t next, end; /* among all the records */
    int64_t at, held;  /* in the buffer */
    record records[BUFFERED_RECORDS];
    uint64_t keys[BUFFERED_RECORDS];
} cursor;

typedef struct {
    const fp_host_function *call;
    const fp_dense *records;
    bool has_failed;
    entry tree[MOST_RUNS]; /* the loser at each inner node, from 1 on */
    cursor cursors[];
} merger;

static void refill(merger *m, cursor *c)
{
    c->at = 0;
    c->held = fp_min(BUFFERED_RECORDS, c->end - c->next);
    if (m->has_failed || !fp_dense_read(m->records, c->next, c->held, c->records)) {
        m->has_failed = true;
        c->held = 0;
    }
    while (c->held > 0 && c->records[c->held - 1].place < 0)
        c->held--;
    fp_make_keys((fp_dtype)m->call->args[DTYPE], m->call->args[DESCENDING],
                 (const char *)c->records, sizeof(record), c->held, c->keys);
}

static inline entry head_of(merger *m, uint64_t run)
{
    cursor *c = &m->cursors[run];
    if (c->at == c->held)
        refill(m, c);
    return c->held ? (entry){c->keys[c->at], run} : (entry){UINT64_MAX, run + ENDED};
}

/* Leaves the earlier of the two in `winner`. Sorted runs give no branch predictor a chance. */
static inline void play(entry *winner, entry *loser)
{
    uint64_t upset =
        (loser->key < winner->key) | ((loser->key == winner->key) & (loser->rank < winner->rank));
    uint64_t keys = (winner->key ^ loser->key) & -upset,
             ranks = (winner->rank ^ loser->rank) & -upset;
    *winner = (entry){winner->key ^ keys, winner->rank ^ ranks};
    *loser = (entry){loser->key ^ keys, loser->rank ^ ranks};
}

static entry first_round(merger *m, uint64_t node, uint64_t runs)
{
    if (node >= runs)
        return head_of(m, node - runs);
    entry winner = first_round(m, 2 * node, runs);
    m->tree[node] = first_round(m, 2 * node + 1, runs);
    play(&winner, &m->tree[node]);
    return winner;
}

static void merge(merger *m, uint64_t runs, void *out, int64_t first, int64_t count)
{
    static const record nothing = {.place = -1};
    field wanted = (field)m->call->args[FIELD];
    int size = fp_dtype_size((fp_dtype)m->call->args[DTYPE]);
    entry winner = first_round(m, 1, runs);
    for (int64_t i = first; i < first + count; i++) {
        if (winner.rank >= ENDED) {
            put(wanted, size, out, i, nothing.value, nothing.place);
            continue;
        }
        uint64_t run = winner.rank;
        cursor *c = &m->cursors[run];
        put(wanted, size, out, i, c->records[c->at].value, c->records[c->at].place);
        c->at++;
        c->next++;
        winner = head_of(m, run);
        for (uint64_t node = (run + runs) / 2; node > 0; node /= 2)
            play(&winner, &m->tree[node]);
    }
}

/* From records [lines, runs, length] to [lines, groups of runs, count]. */
static bool merge_lines(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                        void *scratch)
{
    merger *m = scratch;
    m->call = call;
    m->records = in;
    m->has_failed = false;
    const int64_t *dims = out->shape.dims, all_runs = in->shape.dims[1], length = in->shape.dims[2];
    for (int64_t i = 0, most = call->args[RUNS_MERGED]; i < dims[0] * dims[1]; i++) {
        int64_t line = out->start[0] + i / dims[1], first = (out->start[1] + i % dims[1]) * most;
        int64_t runs = fp_min(most, all_runs - first), *state = (int64_t *)in[1].data + i * most;
        for (int64_t run = 0; run < runs; run++) {
            cursor *c = &m->cursors[run];
            c->end = (line * all_runs + first + run + 1) * length;
            c->next = out->start[2] == 0 ? c->end - length : state[run];
            c->at = c->held = 0;
        }
        merge(m, (uint64_t)runs, out->data, i * dims[2], dims[2]);
        for (int64_t run = 0; run < runs; run++)
            state[run] = m->cursors[run].next;
    }
    return !m->has_failed;
}

static double merging_nanoseconds(fp_ex self, const fp_shape *part)
{
    double to_start = 1000 * (double)self->call->args[RUNS_MERGED];
    return (double)(part->dims[0] * part->dims[1]) * (to_start + 25 * (double)part->dims[2]);
}

typedef struct {
    fp_builder *b;
    fp_dtype dtype, wide;
    int64_t length, count;
    bool descending;
} sorting;

static fp_ex call_for(const sorting *s, field wanted, fp_host_function call, fp_ex operand,
                      fp_shape shape)
{
    call.batch_rank = call.carry.count ? shape.rank : shape.rank - 1;
    call.args[FIELD] = wanted;
    call.args[DTYPE] = s->wide;
    call.args[DESCENDING] = s->descending;
    fp_dtype dtype = wanted == VALUES ? s->wide : wanted == PLACES ? FP_I64 : RECORD_DTYPE;
    fp_ex result = fp_ex_call(s->b, call, &operand, 1, dtype, shape);
    return wanted == VALUES ? fp_ex_cast(s->b, result, s->dtype) : result;
}

static fp_ex sorted(const sorting *s, field wanted, fp_ex lines)
{
    if (!lines)
        return NULL;
    fp_shape shape = fp_expr_shape(lines);
    int64_t *length = &shape.dims[shape.rank - 1];
    fp_host_function call = {sort_lines, .args[LENGTH] = s->length,
                             .scratch_bytes = (1 + FP_ORDER_WORDS) * *length * 8};
    *length = fp_min(*length, s->count);
    return call_for(s, wanted, call, lines, shape);
}

static fp_ex merged(const sorting *s, field wanted, fp_ex records)
{
    if (!records)
        return NULL;
    int64_t groups = fp_ceil_div(records->dims[1], MOST_RUNS);
    int64_t runs = fp_ceil_div(records->dims[1], groups);
    fp_host_function call = {merge_lines,
                             .scratch_bytes =
                                 (int64_t)sizeof(merger) + runs * (int64_t)sizeof(cursor),
                             .args[RUNS_MERGED] = runs,
                             .reads_itself = 1,
                             .carry = {2, (int)runs, FP_I64},
                             .nanoseconds = merging_nanoseconds};
    int64_t count = fp_min(runs * records->dims[2], s->count);
    return call_for(s, wanted, call, records,
                    FP_SHAPE(records->dims[0], fp_ceil_div(records->dims[1], runs), count));
}

static fp_sorted in_runs(const sorting *s, fp_ex lines)
{
    fp_builder *b = s->b;
    int64_t runs = fp_ceil_div(s->length, RUN);
    fp_shape shape = fp_expr_shape(lines);
    shape.dims[shape.rank - 1] = s->count;
    lines = fp_ex_reshape(b, lines, FP_SHAPE(fp_count(shape.dims, shape.rank - 1), s->length));
    lines = fp_ex_pad(b, lines, 1, 0, runs * RUN - s->length, NULL);
    fp_ex records = sorted(s, RECORDS, fp_ex_windows(b, lines, 1, runs, RUN, RUN, 1));
    while (records && records->dims[1] > MOST_RUNS)
        records = merged(s, RECORDS, records);
    return (fp_sorted){fp_ex_reshape(b, merged(s, VALUES, records), shape),
                       fp_ex_reshape(b, merged(s, PLACES, records), shape)};
}

fp_sorted fp_ex_sort(fp_builder *b, fp_ex x, int axis, int64_t count, bool descending)
{
    if (!x)
        return (fp_sorted){0};
    if (axis >= x->rank || count < 0 || count > x->dims[axis])
        return (fp_sorted){
            fp_ex_refuse(b, "axis %d does not have %" PRId64 " elements", axis, count)};
    int last = x->rank - 1;
    fp_ex lines = fp_ex_widen(b, fp_ex_move_axis(b, x, axis, last));
    if (!lines)
        return (fp_sorted){0};
    sorting s = {b, x->dtype, lines->dtype, x->dims[axis], count, descending};
    fp_sorted result = s.length > RUN
                           ? in_runs(&s, lines)
                           : (fp_sorted){sorted(&s, VALUES, lines), sorted(&s, PLACES, lines)};
    return (fp_sorted){fp_ex_move_axis(b, result.values, last, axis),
                       fp_ex_move_axis(b, result.places, last, axis)};
}
