/* Copies a region once for each piece.
 *
 * Every piece computes a window of the same number of units: its own, and a halo on both sides. A
 * window that would reach past an end of the axis is moved back inside. So no tensor of a piece is
 * ever empty, whatever a dynamic size turns out to be, and a runtime can hand each piece the
 * buffers of the one before. Only the piece's own units are kept of its result, and those may be
 * none. */
#include "ops/dialect.h"
#include "passes/chunk/chunk.h"

typedef struct {
    const fp_chunker *c;
    const fp_region *region;
    fp_dims *d;
    fp_dim units, own, cut;    /* in all; of one piece; and outside its window */
    fp_statistics *statistics; /* by member */
    fp_map *copies;            /* of the present piece, by value and axis */
    fp_dim front;              /* units before its window */
} unrolling;

static void **copy_slot(const unrolling *u, const fp_value *value, fp_slicing slicing)
{
    const intptr_t key[] = {(intptr_t)value, slicing.axis, slicing.rows.n,
                            (intptr_t)slicing.rows.poly};
    return fp_map_slot(u->copies, key, sizeof key);
}

static fp_type piece_type(const unrolling *u, const fp_value *value, fp_slicing slicing)
{
    fp_dim cut_rows = fp_dim_mul(u->d, u->cut, fp_dim_mul(u->d, slicing.outer, slicing.rows));
    return fp_chunk_resized(u->c, &value->type, slicing.axis,
                            fp_dim_sub(u->d, value->type.dims[slicing.axis], cut_rows));
}

static fp_value *piece_of(const unrolling *u, fp_value *value, fp_slicing slicing)
{
    if (slicing.axis == FP_WHOLE)
        return value;
    void **slot = copy_slot(u, value, slicing);
    if (!*slot) {
        fp_dim start = fp_dim_mul(u->d, u->front, slicing.rows);
        fp_dim end = fp_dim_add(u->d, start, piece_type(u, value, slicing).dims[slicing.axis]);
        *slot = fp_chunk_slice(u->c, value, slicing.axis, start, end);
    }
    return *slot;
}

/* A further result that is not cut like the first is one that nothing reads. */
static void copy_node(const unrolling *u, const fp_member *member, fp_value *const *inputs)
{
    const fp_node *node = member->node;
    const fp_type *first = &node->outputs[0]->type;
    int axis = member->result.axis;
    fp_node *copy = fp_node_copy(node, u->c->p->edit.at, inputs);
    fp_type result = piece_type(u, node->outputs[0], member->result);
    fp_rules_of(node->graph->model)->sizes->restate(u->c->sizer, copy, &result);
    for (int i = 0; i < node->output_count; i++) {
        const fp_value *whole = node->outputs[i];
        if (!whole)
            continue;
        bool is_cut =
            axis < whole->type.rank && fp_dim_same(whole->type.dims[axis], first->dims[axis]);
        copy->outputs[i]->type = is_cut ? piece_type(u, whole, member->result) : whole->type;
        *copy_slot(u, whole, member->result) = copy->outputs[i];
    }
    for (int i = 0; i < node->output_count; i++)
        if (copy->outputs[i] && copy->outputs[i]->type.kind == FP_TENSOR)
            fp_chunk_set_type(copy->outputs[i], copy->outputs[i]->type);
}

/* A slice is not dense, so a reshape is made anew: one that copies where it has to. */
static void copy_member(const unrolling *u, const fp_member *member)
{
    const fp_node *node = member->node;
    fp_value **inputs = FP_NEW(u->c->p->scratch, fp_value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = piece_of(u, fp_node_input(node, i), member->operands[i]);
    fp_type result = piece_type(u, node->outputs[0], member->result);
    if (!fp_sizer_can_say_all(u->c->sizer, result.dims, result.rank))
        fp_refuse(u->c->p);
    if (u->c->p->edit.state == FP_EDIT_REFUSED)
        return;
    void **slot = copy_slot(u, node->outputs[0], member->result);
    if (member->needs_statistics)
        *slot =
            fp_apply_statistics(u->c, &u->statistics[member - u->region->members.items], inputs[0]);
    else if (fp_node_kind(node) == FP_KIND_RESHAPE)
        *slot = fp_chunk_make(u->c, "reshaped",
                              &(fp_meaning){FP_KIND_RESHAPE, inputs[0], .result = result});
    else
        copy_node(u, member, inputs);
}

static fp_dim units_before(const unrolling *u, int64_t piece)
{
    fp_dim units = fp_dim_mul(u->d, u->own, fp_dim_of(piece));
    return piece < 2 ? units : fp_dim_min(u->d, units, u->units);
}

/* The rows of the result that a piece gives. The last has those past the last whole unit, too. */
static fp_bounds rows_of(const unrolling *u, int64_t piece, int64_t pieces)
{
    fp_slicing slicing = u->region->members.items->result;
    fp_dim end = piece == pieces - 1 ? fp_region_result(u->region)->type.dims[slicing.axis]
                                     : fp_dim_mul(u->d, units_before(u, piece + 1), slicing.rows);
    return (fp_bounds){fp_dim_mul(u->d, units_before(u, piece), slicing.rows), end, 1};
}

static fp_value *compute_piece(unrolling *u, int64_t piece, int64_t pieces)
{
    const fp_region *r = u->region;
    fp_dims *d = u->d;
    fp_dim wanted =
        fp_dim_sub(d, fp_dim_mul(d, u->own, fp_dim_of(piece)), fp_dim_of(fp_region_halo(r)));
    u->front = piece == 0            ? fp_dim_of(0)
               : piece == pieces - 1 ? u->cut
                                     : fp_dim_min(d, fp_dim_max(d, wanted, fp_dim_of(0)), u->cut);
    u->copies = fp_map_new(u->c->p->scratch);
    for (size_t i = r->members.count; i-- > 0;)
        copy_member(u, &r->members.items[i]);
    fp_slicing slicing = r->members.items->result;
    fp_bounds rows = rows_of(u, piece, pieces);
    fp_dim skipped = fp_dim_mul(d, u->front, slicing.rows);
    return fp_chunk_slice(u->c, *copy_slot(u, fp_region_result(r), slicing), slicing.axis,
                          fp_dim_sub(d, rows.start, skipped), fp_dim_sub(d, rows.end, skipped));
}

/* The result's axes from the outermost in memory to the innermost. Later views rely on that. */
static fp_shape memory_order(const fp_value *value)
{
    fp_shape order = {value->type.rank};
    for (int axis = 0; axis < order.rank; axis++) {
        int place = axis;
        for (; value->layout && place > 0 &&
               fp_dim_example(value->layout->strides[order.dims[place - 1]]) <
                   fp_dim_example(value->layout->strides[axis]);
             place--)
            order.dims[place] = order.dims[place - 1];
        order.dims[place] = axis;
    }
    return order;
}

static fp_shape inverse_of(fp_shape order)
{
    fp_shape inverse = {order.rank};
    for (int axis = 0; axis < order.rank; axis++)
        inverse.dims[order.dims[axis]] = axis;
    return inverse;
}

static fp_type permuted(const unrolling *u, const fp_type *type, fp_shape order)
{
    fp_dim *dims = FP_NEW(u->c->p->scratch, fp_dim, type->rank);
    for (int axis = 0; axis < type->rank; axis++)
        dims[axis] = type->dims[order.dims[axis]];
    return (fp_type){.dtype = type->dtype, type->rank, dims};
}

static fp_value *transposed(const unrolling *u, fp_value *x, fp_shape order)
{
    for (int axis = 0; x && axis < order.rank; axis++)
        if (order.dims[axis] != axis)
            return fp_chunk_make(u->c, "permuted",
                                 &(fp_meaning){FP_KIND_TRANSPOSE, x,
                                               .result = permuted(u, &x->type, order),
                                               .order = order});
    return x;
}

/* The pieces, joined or copied into one tensor with the axes in `order`. */
static fp_value *assemble(unrolling *u, int64_t pieces, fp_shape order)
{
    fp_pass *p = u->c->p;
    int axis = (int)inverse_of(order).dims[u->region->members.items->result.axis];
    fp_meaning m = {FP_KIND_CONCAT,
                    .result = permuted(u, &fp_region_result(u->region)->type, order),
                    .axes = 1U << axis};
    fp_value *whole = NULL;
    for (int64_t i = 0; i < pieces; i++) {
        fp_chunk_mark(u->c, i > 0 ? i - 1 : FP_NO_SIZE);
        fp_value *piece = m.x = transposed(u, compute_piece(u, i, pieces), order);
        FP_PUSH(p->scratch, m.parts, piece);
        if (!u->c->writes_in_place)
            continue;
        whole = whole ? whole
                      : fp_chunk_make(u->c, "whole",
                                      &(fp_meaning){FP_KIND_FILL, piece, .result = m.result});
        fp_bounds rows = rows_of(u, i, pieces);
        fp_value *place = fp_chunk_slice(u->c, whole, axis, rows.start, rows.end);
        if (place)
            fp_chunk_make(u->c, "written",
                          &(fp_meaning){FP_KIND_SCATTER, place, piece, .result = place->type});
    }
    fp_chunk_mark(u->c, pieces - 1);
    /* The result needs a maker that comes after the last write. */
    return whole ? fp_chunk_make(u->c, "done",
                                 &(fp_meaning){FP_KIND_IDENTITY, whole, .result = m.result})
                 : fp_chunk_make(u->c, "joined", &m);
}

static void remove_members(const fp_chunker *c, const fp_region *r)
{
    FP_EACH (member, r->members) {
        if (member->stays)
            continue;
        for (int i = 0; i < member->node->output_count; i++)
            while (member->node->outputs[i] && member->node->outputs[i]->uses)
                fp_sizer_replace(c->sizer, member->node->outputs[i]->uses->node);
        fp_node_remove(member->node);
    }
}

bool fp_chunk_region(const fp_chunker *c, const fp_region *r, int64_t pieces)
{
    fp_pass *p = c->p;
    fp_node *last = r->members.items->node;
    fp_value *result = fp_region_result(r);
    fp_dims *d = p->graph->model->dims;
    unrolling u = {c, r, d, fp_region_units(r),
                   .statistics = FP_NEW(p->scratch, fp_statistics, r->members.count)};
    u.own = fp_dim_ceil_div(d, u.units, fp_dim_of(pieces));
    u.cut = fp_dim_sub(d, u.units, fp_dim_add(d, u.own, fp_dim_of(2 * fp_region_halo(r))));
    u.cut = fp_region_halo(r) ? fp_dim_max(d, u.cut, fp_dim_of(0)) : u.cut;

    fp_edit outer = fp_begin_edit(p, last);
    FP_EACH (member, r->members)
        if (member->needs_statistics)
            u.statistics[member - r->members.items] =
                fp_take_statistics(c, member->node, member->operands[0].axis, pieces);
    fp_shape order = memory_order(result);
    fp_value *whole = transposed(&u, assemble(&u, pieces, order), inverse_of(order));
    fp_chunk_mark(c, FP_NO_SIZE);
    bool is_built = whole && p->edit.state != FP_EDIT_REFUSED;
    int first_id = p->edit.first_id;
    p->edit = outer;
    if (!is_built)
        return false;
    fp_node_set_output(whole->producer, 0, result);
    for (fp_node *node = last->prev; node && node->id >= first_id; node = node->prev)
        node->is_stale = false;
    remove_members(c, r);
    return true;
}
