/* One call makes a record for each block: its codes, its scale and its zero point. The three
 * weights are slices of these records, so the scheduler has the matrix read only once. */
#include "passes/convert/blocks.h"

#include <math.h>
#include <string.h>

#include "base/size.h"
#include "recipe/cpu/cpu.h"
#include "recipe/evaluate.h"
#include "recipe/number.h"

/* Loops run over this many elements at a time, which lets compilers use vectors. */
enum { LANES = FP_SMALLEST_BLOCK };

typedef struct {
    float scale, inverse, zero, top;
} grid;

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
static inline int32_t code_of(float x, const grid *g)
{
    float code = x * g->inverse + (g->zero + 0.5F);
    int32_t bits, top;
    memcpy(&bits, &code, sizeof bits);
    memcpy(&top, &g->top, sizeof top);
    bits = bits < 0 ? 0 : bits > top ? top : bits;
    memcpy(&code, &bits, sizeof code);
    return (int32_t)code;
}

static inline float rounded(float x, fp_dtype half)
{
    uint64_t room;
    fp_convert(half, &room, FP_F32, &x, FP_OVERFLOW);
    return fp_load_float(half, &room);
}

/* Floats of one sign are ordered as their bits are, and NaNs come after the infinities. */
__attribute__((always_inline)) static inline grid grid_of(const float *x, fp_blocking blocking)
{
    int32_t highest = 0;
    uint32_t lowest = 1U << 31;
    const float *end = x + blocking.size;
    for (; x < end; x += LANES) {
        uint32_t bits[LANES];
        memcpy(bits, x, sizeof bits);
        for (int i = 0; i < LANES; i++) {
            highest = (int32_t)bits[i] > highest ? (int32_t)bits[i] : highest;
            lowest = bits[i] > lowest ? bits[i] : lowest;
        }
    }
    float low, high, top = (float)((1 << blocking.bits) - 1);
    memcpy(&low, &lowest, sizeof low);
    memcpy(&high, &highest, sizeof high);
    float scale = (high - low) / top;
    if (blocking.scale_dtype != FP_F32)
        scale = blocking.scale_dtype == FP_F16 ? rounded(scale, FP_F16) : rounded(scale, FP_BF16);
    grid g = {scale, isnormal(scale) ? 1 / scale : 0, 0, top};
    g.zero = (float)code_of(-low, &g);
    return g;
}

/* A block with an element that is not finite gets a scale that is not finite either. */
FP_CLONES static void make_records(fp_blocking blocking, const float *restrict x, int64_t blocks,
                                   uint8_t *restrict out)
{
    for (; blocks > 0; blocks--) {
        grid g = grid_of(x, blocking);
        for (const float *end = x + blocking.size; x < end; x += LANES) {
            uint8_t codes[LANES];
            for (int i = 0; i < LANES; i++)
                codes[i] = (uint8_t)code_of(x[i], &g);
            if (blocking.bits == 8) {
                memcpy(out, codes, LANES);
            } else {
                uint16_t pairs[LANES / 2];
                memcpy(pairs, codes, LANES);
                for (int i = 0; i < LANES / 2; i++)
                    out[i] = (uint8_t)(pairs[i] | pairs[i] >> 4);
            }
            out += LANES * blocking.bits / 8;
        }
        memcpy(out, &g.scale, sizeof g.scale);
        out += sizeof g.scale;
        *out++ = (uint8_t)g.zero;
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

/* [N, C, size] in float32, the last block filled up with zeros. */
static fp_ex as_blocks(fp_builder *b, fp_ex matrix, int size)
{
    int64_t rows = matrix->dims[0], count = fp_ceil_div(rows, size);
    fp_ex x = fp_ex_pad(b, fp_ex_cast(b, matrix, FP_F32), 0, 0, count * size - rows, NULL);
    return fp_ex_windows(b, fp_ex_move_axis(b, x, 0, 1), 1, count, size, size, 1);
}

fp_blocks fp_quantize_blocks(fp_builder *b, fp_ex matrix, fp_blocking blocking)
{
    int64_t columns = matrix->dims[1], count = fp_ceil_div(matrix->dims[0], blocking.size);
    int64_t scale_at = code_bytes(blocking), zero_at = scale_at + (int64_t)sizeof(float);
    fp_ex x = as_blocks(b, matrix, blocking.size);
    fp_host_function call = {run_records, 2,
                             .args = {blocking.bits, blocking.size, blocking.scale_dtype}};
    fp_ex records = fp_ex_call(b, call, &x, 1, FP_U8, FP_SHAPE(columns, count, zero_at + 1));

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

FP_CLONES static bool add_squares(fp_blocking blocking, const float *x, int64_t blocks,
                                  squares *sums)
{
    float errors[LANES] = {0}, elements[LANES] = {0};
    for (; blocks > 0; blocks--) {
        grid g = grid_of(x, blocking);
        if (!isfinite(g.scale))
            return false;
        for (const float *end = x + blocking.size; x < end; x += LANES)
            for (int i = 0; i < LANES; i++) {
                float error = ((float)code_of(x[i], &g) - g.zero) * g.scale - x[i];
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
    int outer_axis; /* of the blocks: the one to halve first, so that reads are long */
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
        int axis = x->dims[s->outer_axis] > 1 ? s->outer_axis : 1 - s->outer_axis;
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

/* Do the stored elements run along its columns? */
static bool is_transposed(fp_ex matrix)
{
    while (matrix->primitive != FP_VIEW && matrix->operand_count > 0)
        matrix = matrix->operands[0];
    return matrix->primitive == FP_VIEW && matrix->rank == 2 &&
           matrix->view.axis[0] > matrix->view.axis[1];
}

fp_status fp_blocks_error(fp_arena *arena, fp_ex matrix, fp_blocking blocking, double *error,
                          fp_error *err)
{
    fp_builder b = {fp_arena_child(arena), .node = -1};
    survey s = {blocking, !is_transposed(matrix), .err = err};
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
