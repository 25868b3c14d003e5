/* Finds how each buffer's loops go through memory, which is what decides whether two can fuse. */
#include "planner/runtimes/inductor/loads.h"

/* A reduction keeps rows of up to this many terms in registers, or more if they are contiguous. */
enum { LONGEST_ROW = 64, LONGEST_CONTIGUOUS_ROW = 1024 };

static fp_touch touch_of(const fp_buffer_load *load, const fp_tensor *domain, const int *order)
{
    fp_touch touch = {load->buffer, load->place, (uint64_t)load->start,
                      .is_irregular = load->is_indirect};
    int64_t count = 1;
    for (int i = 0, loops = 0; i < domain->rank; i++) {
        int64_t dim = domain->dims[order[i]], stride = load->strides[order[i]];
        loops += dim > 1;
        if (!stride)
            continue;
        touch.pattern += fp_mix(fp_mix(0, (uint64_t)stride), (uint64_t)dim);
        touch.loops = loops;
        count = fp_mul_sat(count, dim);
    }
    touch.size_bytes =
        fp_dtype_bytes(load->buffer->layout.dtype, load->is_indirect ? domain->count : count);
    return touch;
}

/* Where a whole tensor is contiguous along an outer loop, the nest is cut into tiles after that. */
static int64_t tile_rows(const fp_tracer *t, const fp_tensor *domain, const int *order)
{
    FP_EACH (load, t->loads) {
        int64_t rows = 0, count = 1;
        for (int i = 0; i < domain->rank; i++) {
            count = fp_mul_sat(count, load->strides[order[i]] ? domain->dims[order[i]] : 1);
            rows = load->strides[order[i]] == 1 ? count : rows;
        }
        if (count == domain->count && rows && rows < count)
            return rows;
    }
    return 0;
}

/* The loops of a reduction's terms are innermost. */
static void order_loops(fp_tracer *t, const fp_prim *prim, int *order)
{
    const fp_tensor *domain = fp_prim_domain(prim);
    uint32_t inner = fp_prim_reduces(prim) ? prim->axes : 0;
    int picked[FP_MAX_RANK], count = 0;
    fp_trace_prim(t, prim, NULL, true);
    fp_trace_store(t, prim);
    fp_pick_loop_order(t, domain, picked);
    for (uint32_t is_inner = 0; is_inner < 2; is_inner++)
        for (int i = 0; i < domain->rank; i++)
            if ((inner >> picked[i] & 1) == is_inner)
                order[count++] = picked[i];
}

/* Does it run along one loop only, or through memory in turn? */
static bool is_contiguous(const fp_buffer_load *load, const fp_tensor *domain, const int *order)
{
    int64_t next = 1;
    bool has_ended = false;
    for (int i = domain->rank - 1; i >= 0; i--) {
        int64_t stride = load->strides[order[i]];
        if (domain->dims[order[i]] == 1)
            continue;
        if (stride && (stride != next || has_ended))
            return false;
        has_ended |= !stride && next > 1;
        next = stride ? fp_mul_sat(next, domain->dims[order[i]]) : next;
    }
    return !load->is_indirect;
}

static void trace_loops(fp_arena *arena, fp_tracer *t, fp_buffer *buffer)
{
    const fp_prim *prim = buffer->prim;
    const fp_tensor *domain = fp_prim_domain(prim);
    int order[FP_MAX_RANK];
    bool are_contiguous = true;
    order_loops(t, prim, order);
    fp_trace_prim(t, prim, order, true);
    FP_EACH (load, t->loads) {
        FP_PUSH(arena, buffer->reads, touch_of(load, domain, order));
        are_contiguous &= is_contiguous(load, domain, order);
    }
    fp_trace_store(t, prim);
    buffer->write = touch_of(&t->loads.items[t->loads.count - 1], domain, order);
    buffer->tile_rows = fp_prim_reduces(prim) ? 0 : tile_rows(t, domain, order);
    buffer->write.is_irregular = buffer->is_split;
    buffer->is_looped =
        fp_prim_reduces(prim) &&
        fp_prim_terms(prim) > (are_contiguous ? LONGEST_CONTIGUOUS_ROW : LONGEST_ROW);
}

static void find_reads(fp_arena *arena, fp_tracer *t, fp_buffer *buffer)
{
    if (fp_buffer_has_loops(buffer) || buffer->prim->form == FP_PRIM_SCATTER)
        trace_loops(arena, t, buffer);
    else
        FP_EACH (edge, buffer->prim->operands)
            FP_PUSH(arena, buffer->reads, (fp_touch){edge->prim->buffer, .is_irregular = true});
    if (buffer->prim->form == FP_PRIM_SCATTER)
        FP_PUSH(arena, buffer->reads,
                (fp_touch){fp_prim_operand(buffer->prim, 0)->buffer, .is_irregular = true});
    FP_EACH (read, buffer->reads) {
        fp_buffers *readers = &read->buffer->readers;
        if (!readers->count || readers->items[readers->count - 1] != buffer)
            FP_PUSH(arena, *readers, buffer);
    }
}

void fp_find_touches(fp_arena *arena, fp_buffers *buffers)
{
    fp_tracer t = fp_tracer_new(arena);
    size_t kept = 0;
    for (size_t i = buffers->count; i-- > 0;) {
        fp_buffer *buffer = buffers->items[i];
        bool is_needed = buffer->readers.count || buffer->is_output || buffer->prim->has_effect;
        if (is_needed && buffer->prim->form != FP_PRIM_INPUT)
            find_reads(arena, &t, buffer);
        else
            buffers->items[i] = NULL;
    }
    FP_EACH (buffer, *buffers) {
        if (*buffer) {
            (*buffer)->id = (int)kept;
            buffers->items[kept++] = *buffer;
        }
    }
    buffers->count = kept;
}
