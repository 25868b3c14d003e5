/* One call makes a record for each block: its codes, its scale and its zero point. The three
 * weights are slices of these records, so the scheduler has the matrix read only once. */
#include "passes/convert/blocks.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "recipe/cpu/cpu.h"
#include "recipe/evaluate.h"
#include "recipe/number.h"

/* The blocks of so many columns are made side by side, each in its own lane of a vector. */
enum { LANES = 64 };

typedef struct {
    float scale[LANES], inverse[LANES], zero[LANES], top;
} grids;

static fp_blocking blocking_of(const fp_host_function *call)
{
    return (fp_blocking){(int)call->args[0], (int)call->args[1], (fp_dtype)call->args[2]};
}

static int code_bytes(fp_blocking blocking)
{
    return blocking.size * blocking.bits / 8;
}

/* The bounds are applied to the float's bits, which are ordered alike: compilers make no vectors of
 * comparisons that might trap. */
static inline int32_t code_of(float x, float inverse, float zero, float top)
{
    float code = x * inverse + (zero + 0.5F);
    int32_t bits = (int32_t)fp_float_bits(code), most = (int32_t)fp_float_bits(top);
    bits = bits < 0 ? 0 : bits;
    return (int32_t)fp_bits_float((uint32_t)(bits < most ? bits : most));
}

/* Floats of one sign are ordered as their bits are, and NaNs come after the infinities. */
static FP_HD void find_grids(const float *restrict x, fp_blocking blocking, grids *restrict g)
{
    int32_t highest[LANES];
    uint32_t lowest[LANES];
    for (int i = 0; i < LANES; i++) {
        highest[i] = 0;
        lowest[i] = 1U << 31;
    }
    for (int row = 0; row < blocking.size; row++, x += LANES)
        for (int i = 0; i < LANES; i++) {
            uint32_t bits = fp_float_bits(x[i]);
            highest[i] = (int32_t)bits > highest[i] ? (int32_t)bits : highest[i];
            lowest[i] = bits > lowest[i] ? bits : lowest[i];
        }
    g->top = (float)((1 << blocking.bits) - 1);
    for (int i = 0; i < LANES; i++)
        g->scale[i] = (fp_bits_float((uint32_t)highest[i]) - fp_bits_float(lowest[i])) / g->top;
    if (blocking.scale_dtype != FP_F32) {
        char narrow[2 * LANES];
        fp_cpu_cast(blocking.scale_dtype, narrow, FP_F32, (char *)g->scale, LANES, FP_OVERFLOW);
        fp_cpu_cast(FP_F32, (char *)g->scale, blocking.scale_dtype, narrow, LANES, FP_OVERFLOW);
    }
    for (int i = 0; i < LANES; i++) {
        uint32_t exponent = fp_float_bits(g->scale[i]) >> 23 & 0xFF,
                 is_normal = exponent - 1 < 0xFE;
        g->inverse[i] = fp_bits_float(fp_float_bits(1 / g->scale[i]) & -is_normal);
        g->zero[i] = (float)code_of(-fp_bits_float(lowest[i]), g->inverse[i], 0, g->top);
    }
}

/* A block with an element that is not finite gets a scale that is not finite either. */
FP_CLONES static void make_records(fp_blocking blocking, const float *restrict x, int64_t groups,
                                   uint8_t *restrict out)
{
    const int scale_at = code_bytes(blocking), pitch = scale_at + (int)sizeof(float) + 1;
    for (; groups > 0; groups--, out += (ptrdiff_t)LANES * pitch) {
        grids g;
        find_grids(x, blocking, &g);
        for (int at = 0; at < scale_at; at += sizeof(uint32_t)) {
            uint32_t words[LANES] = {0};
            for (int shift = 0; shift < 32; shift += blocking.bits, x += LANES)
                for (int i = 0; i < LANES; i++)
                    words[i] |= (uint32_t)code_of(x[i], g.inverse[i], g.zero[i], g.top) << shift;
            for (ptrdiff_t i = 0; i < LANES; i++)
                memcpy(out + i * pitch + at, &words[i], sizeof *words);
        }
        for (ptrdiff_t i = 0; i < LANES; i++) {
            memcpy(out + i * pitch + scale_at, &g.scale[i], sizeof(float));
            out[i * pitch + pitch - 1] = (uint8_t)g.zero[i];
        }
    }
}

static bool run_records(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                        void *scratch)
{
    (void)scratch;
    make_records(blocking_of(call), in->data, fp_count(in->shape.dims, 2), out->data);
    return true;
}

static bool run_copy(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                     void *scratch)
{
    (void)call, (void)scratch;
    memcpy(out->data, in->data, (size_t)fp_count(in->shape.dims, in->shape.rank));
    return true;
}

/* Do the stored elements run along its columns? */
static bool is_transposed(fp_ex matrix)
{
    while (matrix->primitive != FP_VIEW && matrix->operand_count > 0)
        matrix = matrix->operands[0];
    return matrix->primitive == FP_VIEW && matrix->rank == 2 &&
           matrix->view.axis[0] > matrix->view.axis[1];
}

/* [C, groups of columns, size, LANES] in float32, filled up with zeros. The first two axes are in
 * the order of the stored elements, so that these are read from front to back. */
static fp_ex as_blocks(fp_builder *b, fp_ex matrix, int size)
{
    int64_t rows = matrix->dims[0], count = fp_ceil_div(rows, size);
    int64_t columns = matrix->dims[1], groups = fp_ceil_div(columns, LANES);
    fp_ex x = fp_ex_pad(b, fp_ex_cast(b, matrix, FP_F32), 0, 0, count * size - rows, NULL);
    x = fp_ex_pad(b, x, 1, 0, groups * LANES - columns, NULL);
    x = fp_ex_windows(b, fp_ex_windows(b, x, 0, count, size, size, 1), 1, groups, LANES, LANES, 1);
    return fp_ex_move_axis(b, x, 0, is_transposed(matrix));
}

/* [N, C, bytes of a record] */
static fp_ex records_of(fp_builder *b, fp_ex matrix, fp_blocking blocking, int64_t bytes)
{
    fp_ex x = as_blocks(b, matrix, blocking.size);
    if (!x)
        return NULL;
    fp_host_function call = {run_records, 2,
                             .args = {blocking.bits, blocking.size, blocking.scale_dtype}};
    x = fp_ex_call(b, call, &x, 1, FP_U8, FP_SHAPE(x->dims[0], x->dims[1], LANES, bytes));
    x = fp_ex_move_axis(b, x, is_transposed(matrix), 2);
    if (!x)
        return NULL;
    x = fp_ex_reshape(b, x, FP_SHAPE(x->dims[0] * LANES, x->dims[2], bytes));
    return fp_ex_slice(b, x, 0, 0, matrix->dims[1], 1);
}

fp_blocks fp_quantize_blocks(fp_builder *b, fp_ex matrix, fp_blocking blocking)
{
    int64_t columns = matrix->dims[1], count = fp_ceil_div(matrix->dims[0], blocking.size);
    int64_t scale_at = code_bytes(blocking), zero_at = scale_at + (int64_t)sizeof(float);
    fp_ex records = records_of(b, matrix, blocking, zero_at + 1);

    fp_ex scales = fp_ex_slice(b, records, 2, scale_at, sizeof(float), 1);
    scales = fp_ex_call(b, (fp_host_function){run_copy, 2}, &scales, 1, FP_F32,
                        FP_SHAPE(columns, count));
    fp_ex zeros = fp_ex_squeeze(b, fp_ex_slice(b, records, 2, zero_at, 1, 1), 2);
    if (blocking.bits == 4)
        zeros =
            fp_ex_packed(b, fp_ex_bitcast(b, fp_ex_pad(b, zeros, 1, 0, count % 2, NULL), FP_U4));
    return (fp_blocks){fp_ex_slice(b, records, 2, 0, scale_at, 1),
                       fp_ex_cast(b, fp_ex_cast(b, scales, blocking.scale_dtype), matrix->dtype),
                       zeros};
}

typedef struct {
    double errors, elements; /* sums of squares */
} squares;

FP_CLONES static bool add_squares(fp_blocking blocking, const float *x, int64_t groups,
                                  squares *sums)
{
    float errors[LANES] = {0}, elements[LANES] = {0};
    for (; groups > 0; groups--) {
        grids g;
        find_grids(x, blocking, &g);
        for (int i = 0; i < LANES; i++)
            if (!isfinite(g.scale[i]))
                return false;
        for (int row = 0; row < blocking.size; row++, x += LANES)
            for (int i = 0; i < LANES; i++) {
                float code = (float)code_of(x[i], g.inverse[i], g.zero[i], g.top);
                float error = (code - g.zero[i]) * g.scale[i] - x[i];
                errors[i] += error * error;
                elements[i] += x[i] * x[i];
            }
    }
    for (int i = 0; i < LANES; i++) {
        sums->errors += errors[i];
        sums->elements += elements[i];
    }
    return true;
}

typedef struct {
    fp_blocking blocking;
    squares sums;
    fp_error *err;
} survey;

/* Halves the blocks until they are few. Of the parts, one in `step` is measured. */
static fp_status measure(survey *s, fp_arena *parent, fp_ex x, int64_t step)
{
    enum { PART = 1 << 15 };
    fp_builder b = {fp_arena_child(parent), .node = -1};
    int64_t count = fp_expr_count(x), blocks = fp_count(x->dims, 2);
    fp_ex leaf;
    fp_status status = count > PART ? FP_OVER_BUDGET
                                    : fp_expr_evaluate(b.arena, x, 4 * FP_MIB, NULL, &leaf, s->err);
    if (status == FP_OK && !add_squares(s->blocking, fp_expr_memory(leaf), blocks, &s->sums))
        status = fp_fail(s->err, FP_FAULT, "it has values that are not finite, or too large");
    if (status == FP_OVER_BUDGET && blocks > 1) {
        int axis = x->dims[0] > 1 ? 0 : 1;
        int64_t half = x->dims[axis] / 2, rest = x->dims[axis] - half;
        bool skips = step > 1 && count <= step * PART;
        status =
            measure(s, b.arena, fp_ex_slice(&b, x, axis, half, rest, 1), skips ? step / 2 : step);
        if (status == FP_OK && !skips)
            status = measure(s, b.arena, fp_ex_slice(&b, x, axis, 0, half, 1), step);
    }
    fp_arena_free(b.arena);
    return status;
}

fp_status fp_blocks_error(fp_arena *arena, fp_ex matrix, fp_blocking blocking, double *error,
                          fp_error *err)
{
    fp_builder b = {fp_arena_child(arena), .node = -1};
    survey s = {blocking, .err = err};
    int64_t step = 1;
    while (fp_expr_count(matrix) > FP_MOST_MEASURED &&
           fp_expr_count(matrix) / step > FP_MOST_MEASURED / 4)
        step *= 2;
    fp_status status = measure(&s, b.arena, as_blocks(&b, matrix, blocking.size), step);
    squares sums = s.sums;
    fp_arena_free(b.arena);
    *error = sums.elements > 0 && isfinite(sums.elements) ? sqrt(sums.errors / sums.elements) : 0;
    return status;
}
