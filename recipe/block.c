#include "recipe/block.h"

#include <assert.h>

#include "base/size.h"
#include "recipe/array.h"
#include "recipe/carry.h"
#include "recipe/region.h"

fp_evaluator *fp_evaluator_new(fp_arena *arena, int tree_size)
{
    return FP_COPY(arena, &(fp_evaluator){.held = FP_NEW(arena, fp_held, tree_size)}, 1);
}

/* The latest is the likeliest. */
static const fp_held *find_held(const fp_evaluator *e, const fp_expr *x, const fp_box *box)
{
    for (int i = e->held_count; i-- > 0;)
        if (e->held[i].expr == x && fp_box_contains(&e->held[i].box, box))
            return &e->held[i];
    return NULL;
}

static fp_array held_part(const fp_evaluator *e, const fp_expr *x, const fp_box *box)
{
    const fp_held *held = find_held(e, x, box);
    assert(held);
    return fp_array_part(&held->array, &held->box, box);
}

/* The part of an operand that a box of `x` needs, which has been computed already. */
static fp_array operand(fp_evaluator *e, const fp_expr *x, int index, const fp_box *box,
                        const fp_box *chunk, fp_box *needed)
{
    fp_box unused;
    needed = needed ? needed : &unused;
    if (!fp_region_of(x, index, box, chunk, needed))
        return fp_array_dense(needed->size, needed->rank, x->operands[index]->dtype);
    return held_part(e, x->operands[index], needed);
}

static fp_array view(fp_evaluator *e, const fp_expr *x, const fp_box *box)
{
    fp_box needed;
    fp_array in = operand(e, x, 0, box, NULL, &needed), out = {in.address, x->rank};
    for (int j = 0; j < x->rank; j++) {
        int i = x->view.axis[j];
        out.dims[j] = box->size[j];
        out.strides[j] = i < 0 || out.dims[j] == 1 ? 0 : in.strides[i] * x->view.step[j];
        if (x->view.step[j] < 0) /* it starts from the far end of what it spans */
            out.address -= (uintptr_t)(out.strides[j] * (out.dims[j] - 1));
    }
    return out;
}

/* Does a group's stretch of the operand lie evenly in memory? Then sets the stride. */
static bool is_even(const fp_array *in, const fp_axis_group *g, int64_t *unit)
{
    int64_t count = 1;
    *unit = 0;
    for (int i = g->in_end; i-- > g->in_begin; count *= in->dims[i]) {
        if (count == 1)
            *unit = in->dims[i] > 1 ? in->strides[i] : 0;
        else if (in->dims[i] > 1 && in->strides[i] != *unit * count)
            return false;
    }
    return true;
}

static fp_array reshape(fp_evaluator *e, const fp_expr *x, const fp_box *box)
{
    fp_box needed;
    fp_array in = operand(e, x, 0, box, NULL, &needed);
    int64_t stride;
    for (fp_axis_group g = {0}; fp_region_next_group(x, &g);)
        if (!is_even(&in, &g, &stride))
            in = fp_array_densify(e, &in, x->dtype);
    fp_array out = {in.address, x->rank};
    for (fp_axis_group g = {0}; fp_region_next_group(x, &g);) {
        is_even(&in, &g, &stride);
        int64_t skip = fp_region_position(box, x->dims, g.out_begin, g.out_end) -
                       fp_region_position(&needed, x->operands[0]->dims, g.in_begin, g.in_end);
        out.address += (uintptr_t)(skip * stride);
        for (int j = g.out_end; j-- > g.out_begin; stride = fp_mul_sat(stride, x->dims[j])) {
            out.dims[j] = box->size[j];
            out.strides[j] = box->size[j] > 1 ? stride : 0;
        }
    }
    return out;
}

/* Where a block's result belongs. A primitive that can put it there at once saves a copy. */
typedef struct {
    const fp_array *array;
    bool is_filled;
} destination;

static fp_array filling(destination *to)
{
    to->is_filled = true;
    return *to->array;
}

static fp_array concat(fp_evaluator *e, const fp_expr *x, const fp_box *box, destination *to)
{
    fp_array out = {0};
    fp_box place = *box, needed;
    for (int i = 0; i < x->operand_count; i++) {
        if (!fp_region_of(x, i, box, NULL, &needed))
            continue;
        fp_array part = held_part(e, x->operands[i], &needed);
        if (needed.size[x->axis] == box->size[x->axis])
            return part;
        if (out.rank == 0)
            out = to ? filling(to) : fp_array_new(e, box->size, box->rank, x->dtype);
        place.size[x->axis] = needed.size[x->axis];
        fp_array target = fp_array_part(&out, box, &place);
        fp_array_copy(e, &target, &part, x->dtype);
        place.start[x->axis] += needed.size[x->axis];
    }
    return out;
}

static fp_array iota(fp_evaluator *e, const fp_box *box)
{
    fp_array out = fp_array_new(e, box->size, 1, FP_I64);
    fp_array_loop(e, &(fp_loop){FP_LOOP_IOTA, FP_I64, .first = box->start[0]}, &out, 1);
    return out;
}

static fp_array elementwise(fp_evaluator *e, const fp_expr *x, const fp_box *box, destination *to)
{
    fp_array arrays[FP_LOOP_ARRAYS];
    int count = 1;
    for (; count <= x->operand_count; count++)
        arrays[count] = held_part(e, x->operands[count - 1], box);
    bool is_direct = to && fp_array_runs_like(to->array, arrays + 1, count - 1);
    arrays[0] = is_direct ? filling(to) : fp_array_like(e, arrays + 1, count - 1, x->dtype);
    fp_loop loop = {FP_LOOP_SELECT, x->dtype, .node = x->node};
    if (x->primitive == FP_CAST) {
        loop.kind = FP_LOOP_CAST;
        loop.from = x->operands[0]->dtype;
        loop.rounding = x->rounding;
    } else if (x->primitive == FP_MAP) {
        loop.kind = FP_LOOP_MAP;
        loop.map = x->map;
        if (count == 2)
            arrays[count++] = arrays[1];
    }
    fp_array_loop(e, &loop, arrays, count);
    return arrays[0];
}

/* Sets the elements of `out` whose places lie in the chunk. */
static void gather(fp_evaluator *e, const fp_expr *x, const fp_box *box, const fp_box *chunk,
                   const fp_array *out)
{
    fp_box held;
    fp_array arrays[] = {*out, operand(e, x, 0, box, chunk, &held),
                         operand(e, x, 1, box, chunk, NULL)};
    fp_loop loop = {FP_LOOP_GATHER,
                    x->dtype,
                    .node = x->node,
                    .first = held.start[x->axis],
                    .count = held.size[x->axis],
                    .extent = x->operands[0]->dims[x->axis],
                    .stride = arrays[1].strides[x->axis]};
    arrays[1].strides[x->axis] = 0;
    fp_array_loop(e, &loop, arrays, 3);
}

static fp_dense as_tensor(const fp_array *dense, fp_dtype dtype)
{
    fp_dense tensor = {dtype, {dense->rank}, (void *)dense->address};
    for (int axis = 0; axis < dense->rank; axis++)
        tensor.shape.dims[axis] = dense->dims[axis];
    return tensor;
}

static fp_dense operand_of_call(fp_evaluator *e, const fp_expr *x, int index, const fp_box *box)
{
    const fp_expr *in = x->operands[index];
    fp_dense tensor = {in->dtype, fp_expr_shape(in)};
    if (x->call->reads_itself >> index & 1 && in->primitive == FP_LEAF) {
        tensor.bytes = in->bytes;
    } else {
        fp_array array = operand(e, x, index, box, NULL, NULL);
        array = fp_array_densify(e, &array, in->dtype);
        tensor = as_tensor(&array, in->dtype);
        tensor.bytes.memory = tensor.data;
    }
    tensor.error = e->backend ? &e->backend->error : NULL;
    return tensor;
}

static fp_dense state_of_call(fp_evaluator *e, const fp_host_function *function, const fp_box *box)
{
    fp_box state = fp_carry_box(function, box);
    fp_dtype dtype = function->carry.dtype;
    e->next_carry = fp_array_new(e, state.size, state.rank, dtype);
    if (e->carry.rank && function->carry.is_kept && box->start[function->carry.axis] > 0)
        fp_array_copy(e, &e->next_carry, &e->carry, dtype);
    return as_tensor(&e->next_carry, dtype);
}

/* Computes all of the axes that the function cannot split, since it knows no less. */
static fp_array call(fp_evaluator *e, const fp_expr *x, const fp_box *box, fp_box *whole,
                     destination *to)
{
    const fp_host_function *function = x->call;
    for (int axis = 0; axis < x->rank; axis++)
        if (!fp_region_splits(function, axis)) {
            whole->start[axis] = 0;
            whole->size[axis] = x->dims[axis];
        }
    fp_dense in[FP_MAX_OPERANDS];
    double elements = (double)fp_box_count(whole);
    int64_t scratch_bytes = function->scratch_bytes;
    for (int i = 0; i < x->operand_count; i++) {
        in[i] = operand_of_call(e, x, i, box);
        int64_t count = fp_count(in[i].shape.dims, in[i].shape.rank);
        elements += (double)count;
        if (i == 0)
            scratch_bytes =
                fp_add_sat(scratch_bytes, fp_mul_sat(count, function->scratch_bytes_each));
    }
    if (function->carry.count)
        in[x->operand_count] = state_of_call(e, function, whole);
    bool is_direct = to && fp_box_contains(box, whole) && fp_array_is_dense(e, to->array, x->dtype);
    fp_array out = is_direct ? filling(to) : fp_array_new(e, whole->size, whole->rank, x->dtype);
    fp_dense result = as_tensor(&out, x->dtype);
    result.start = whole->start;
    void *scratch = (void *)fp_evaluator_take(e, scratch_bytes);
    e->effort.calls++;
    e->effort.nanoseconds +=
        function->nanoseconds ? function->nanoseconds(x, &result.shape) : 2.5 * elements;
    if (fp_evaluator_is_live(e) && !function->run(function, in, &result, scratch))
        fp_backend_fault(e->backend, x->node);
    return out;
}

/* A reduction, product or convolution over a chunk of its inner axes. */
static fp_array accumulation(fp_evaluator *e, const fp_expr *x, const fp_box *box,
                             const fp_box *chunk)
{
    fp_array first = operand(e, x, 0, box, chunk, NULL);
    if (x->primitive == FP_REDUCE)
        return fp_array_reduce(e, x, first);
    fp_array second = operand(e, x, 1, box, chunk, NULL);
    return x->primitive == FP_PRODUCT ? fp_array_product(e, x, first, second)
                                      : fp_array_conv(e, x, box, first, second);
}

/* Computes at least `box`; a call may widen `computed`, which starts as `box`. `to` may be NULL. */
static fp_array compute(fp_evaluator *e, const fp_expr *x, const fp_box *box, fp_box *computed,
                        destination *to)
{
    switch (x->primitive) {
    case FP_IOTA:
        return iota(e, box);
    case FP_VIEW:
        return view(e, x, box);
    case FP_RESHAPE:
        return reshape(e, x, box);
    case FP_CONCAT:
        return concat(e, x, box, to);
    case FP_CAST:
    case FP_MAP:
    case FP_SELECT:
        return elementwise(e, x, box, to);
    case FP_GATHER: {
        fp_array out = fp_array_new(e, box->size, box->rank, x->dtype);
        gather(e, x, box, NULL, &out);
        return out;
    }
    case FP_CALL:
        return call(e, x, box, computed, to);
    default:
        assert(x->primitive == FP_REDUCE || x->primitive == FP_PRODUCT || x->primitive == FP_CONV);
        return accumulation(e, x, box, NULL);
    }
}

/* Kept out of line, so that its arrays do not swell every frame of the recursion. */
__attribute__((noinline)) static void compute_and_hold(fp_evaluator *e, const fp_expr *x,
                                                       const fp_box *box, destination *to)
{
    fp_box computed = *box;
    fp_array array = compute(e, x, box, &computed, to);
    e->held[e->held_count++] = (fp_held){x, computed, array};
}

static void hold_operands(fp_evaluator *e, const fp_expr *x, const fp_box *box, const fp_box *chunk)
{
    fp_box needed;
    for (int i = 0; i < x->operand_count; i++) {
        const fp_expr *in = x->operands[i];
        if (in->primitive == FP_LEAF || !fp_region_of(x, i, box, chunk, &needed) ||
            find_held(e, in, &needed))
            continue;
        hold_operands(e, in, &needed, NULL);
        compute_and_hold(e, in, &needed, NULL);
    }
}

static fp_array evaluate(fp_evaluator *e, const fp_expr *x, const fp_box *box, destination *to)
{
    if (x->primitive != FP_LEAF)
        compute_and_hold(e, x, box, to);
    return held_part(e, x, box);
}

bool fp_block_compute(fp_evaluator *e, const fp_expr *root, const fp_box *box, const fp_box *chunk,
                      bool is_first, const fp_array *out)
{
    e->used_bytes = 0;
    e->held_count = e->load_count;
    hold_operands(e, root, box, chunk);
    if (root->primitive == FP_GATHER) {
        gather(e, root, box, chunk, out);
    } else {
        destination to = {out};
        fp_array result =
            chunk->rank ? accumulation(e, root, box, chunk) : evaluate(e, root, box, &to);
        if (!is_first)
            fp_array_map(e, root->primitive == FP_REDUCE ? root->reduce.map : FP_ADD, root->dtype,
                         out, out, &result);
        else if (!to.is_filled)
            fp_array_copy(e, out, &result, root->dtype);
    }
    if (e->carry.rank)
        fp_array_copy(e, &e->carry, &e->next_carry, fp_carrier_of(root)->carry.dtype);
    return e->used_bytes <= e->scratch_bytes;
}
