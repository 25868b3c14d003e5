/* DequantizePacked, for the GGUF formats that need no lattice codebook. Each decoder turns blocks
 * [count, bytes] into float32 [count, elements]. */
#include "ops/lower/shorthand.h"

typedef struct {
    fp_builder *b;
    fp_ex bytes;
    int64_t count;
} blocks;

static fp_ex field(const blocks *in, int start, int length, fp_dtype byte_type)
{
    fp_ex bytes =
        fp_ex_bitcast(in->b, fp_ex_slice(in->b, in->bytes, 1, start, length, 1), byte_type);
    return fp_ex_cast(in->b, bytes, FP_I64);
}

static fp_ex half(const blocks *in, int start)
{
    fp_builder *b = in->b;
    fp_ex bits =
        plus(b, field(in, start, 1, FP_U8), scaled(b, field(in, start + 1, 1, FP_U8), 256));
    return fp_ex_widen(b, fp_ex_bitcast(b, fp_ex_cast(b, bits, FP_U16), FP_F16));
}

/* Codes of `bits` each. Every `run` bytes give first their lowest codes, then the next higher. */
static fp_ex codes(const blocks *in, int start, int length, int bits, int run)
{
    fp_builder *b = in->b;
    fp_ex bytes = fp_ex_reshape(b, field(in, start, length, FP_U8),
                                FP_SHAPE(in->count, length / run, 1, run));
    fp_ex shifted =
        fp_ex_binary(b, FP_SHIFT_RIGHT, bytes, scaled(b, fp_ex_iota(b, 8 / bits, 2, 4), bits));
    return fp_ex_reshape(b, fp_ex_scalar(b, FP_AND, shifted, (1 << bits) - 1),
                         FP_SHAPE(in->count, length * 8 / bits));
}

/* low + high * weight - zero. */
static fp_ex combined(fp_builder *b, fp_ex low, fp_ex high, int weight, int zero)
{
    return fp_ex_scalar(b, FP_SUB, plus(b, low, scaled(b, high, weight)), zero);
}

/* Integers times the float16 at `start`. */
static fp_ex times_half(const blocks *in, int start, fp_ex integers)
{
    return times(in->b, half(in, start), fp_ex_cast(in->b, integers, FP_F32));
}

/* Combines each group of a block's elements with its own one of `factors`. */
static fp_ex by_group(const blocks *in, fp_map_kind map, fp_ex x, fp_ex factors)
{
    fp_builder *b = in->b;
    if (!x || !factors)
        return NULL;
    fp_shape groups = FP_SHAPE(in->count, factors->dims[1], x->dims[1] / factors->dims[1]);
    fp_ex y = fp_ex_binary(b, map, fp_ex_reshape(b, fp_ex_cast(b, x, FP_F32), groups),
                           fp_ex_unsqueeze(b, factors, 2));
    return fp_ex_reshape(b, y, fp_expr_shape(x));
}

static fp_ex q4_0(const blocks *in)
{
    return times_half(in, 0, fp_ex_scalar(in->b, FP_SUB, codes(in, 2, 16, 4, 16), 8));
}

static fp_ex q4_1(const blocks *in)
{
    return plus(in->b, times_half(in, 0, codes(in, 4, 16, 4, 16)), half(in, 2));
}

static fp_ex q5_0(const blocks *in)
{
    return times_half(in, 0,
                      combined(in->b, codes(in, 6, 16, 4, 16), codes(in, 2, 4, 1, 1), 16, 16));
}

static fp_ex q5_1(const blocks *in)
{
    fp_ex q = combined(in->b, codes(in, 8, 16, 4, 16), codes(in, 4, 4, 1, 1), 16, 0);
    return plus(in->b, times_half(in, 0, q), half(in, 2));
}

/* The codes end the block; Q8_1 has a sum before them. */
static fp_ex q8(const blocks *in)
{
    return times_half(in, 0, field(in, (int)in->bytes->dims[1] - 32, 32, FP_I8));
}

static fp_ex q2_k(const blocks *in)
{
    fp_ex bytes = field(in, 0, 16, FP_U8);
    fp_ex scales = times_half(in, 80, fp_ex_scalar(in->b, FP_AND, bytes, 15));
    fp_ex floors = times_half(in, 82, fp_ex_scalar(in->b, FP_SHIFT_RIGHT, bytes, 4));
    return by_group(in, FP_SUB, by_group(in, FP_MUL, codes(in, 16, 64, 2, 32), scales), floors);
}

static fp_ex q3_k(const blocks *in)
{
    fp_ex q = combined(in->b, codes(in, 32, 64, 2, 32), codes(in, 0, 32, 1, 32), 4, 4);
    fp_ex scales = combined(in->b, codes(in, 96, 8, 4, 8), codes(in, 104, 4, 2, 4), 16, 32);
    return by_group(in, FP_MUL, q, times_half(in, 108, scales));
}

/* The eight 6-bit scales (`which` is 0) or floors (1) of Q4_K and Q5_K, each times its float16. The
 * last four borrow the spare bits of the first. */
static fp_ex six_bit_factors(const blocks *in, int which)
{
    fp_builder *b = in->b;
    fp_ex first = field(in, 4 + 4 * which, 4, FP_U8);
    fp_ex low = fp_ex_slice(b, codes(in, 12, 4, 4, 4), 1, 4 * which, 4, 1);
    fp_ex last = combined(b, low, fp_ex_scalar(b, FP_SHIFT_RIGHT, first, 6), 16, 0);
    return times_half(in, 2 * which, joined(b, fp_ex_scalar(b, FP_AND, first, 63), last, 1));
}

static fp_ex with_six_bit_factors(const blocks *in, fp_ex q)
{
    return by_group(in, FP_SUB, by_group(in, FP_MUL, q, six_bit_factors(in, 0)),
                    six_bit_factors(in, 1));
}

static fp_ex q4_k(const blocks *in)
{
    return with_six_bit_factors(in, codes(in, 16, 128, 4, 32));
}

static fp_ex q5_k(const blocks *in)
{
    return with_six_bit_factors(
        in, combined(in->b, codes(in, 48, 128, 4, 32), codes(in, 16, 32, 1, 32), 16, 0));
}

static fp_ex q6_k(const blocks *in)
{
    fp_ex q = combined(in->b, codes(in, 0, 128, 4, 64), codes(in, 128, 64, 2, 32), 16, 32);
    return by_group(in, FP_MUL, q, times_half(in, 208, field(in, 192, 16, FP_I8)));
}

static fp_ex q8_k(const blocks *in)
{
    fp_builder *b = in->b;
    fp_ex parts = fp_ex_binary(b, FP_SHIFT_LEFT, field(in, 0, 4, FP_U8),
                               scaled(b, fp_ex_iota(b, 4, 1, 2), 8));
    fp_ex bits = fp_ex_cast(b, fp_ex_reduce(b, FP_ADD, parts, 1U << 1), FP_U32);
    return by_group(in, FP_MUL, field(in, 4, 256, FP_I8), fp_ex_bitcast(b, bits, FP_F32));
}

static fp_ex q1_0(const blocks *in)
{
    return times_half(in, 0,
                      fp_ex_scalar(in->b, FP_SUB, scaled(in->b, codes(in, 2, 16, 1, 1), 2), 1));
}

static fp_ex q2_0(const blocks *in)
{
    return times_half(in, 0, fp_ex_scalar(in->b, FP_SUB, codes(in, 2, 16, 2, 1), 1));
}

static fp_ex tq2_0(const blocks *in)
{
    return times_half(in, 64, fp_ex_scalar(in->b, FP_SUB, codes(in, 0, 64, 2, 32), 1));
}

/* The 4-bit codes that end an IQ4 block stand for unevenly spaced levels. */
static fp_ex levels(const blocks *in, int start)
{
    static const int8_t table[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                   1,    13,   25,  38,  53,  69,  89,  113};
    fp_ex q = codes(in, start, (int)in->bytes->dims[1] - start, 4, 16);
    return fp_ex_take(in->b, fp_ex_data(in->b, FP_I8, FP_SHAPE(16), table), q, 0);
}

static fp_ex iq4_nl(const blocks *in)
{
    return times_half(in, 0, levels(in, 2));
}

static fp_ex iq4_xs(const blocks *in)
{
    fp_ex scales = combined(in->b, codes(in, 4, 4, 4, 1), codes(in, 2, 2, 2, 1), 16, 32);
    return by_group(in, FP_MUL, levels(in, 8), times_half(in, 0, scales));
}

/* float4e2m1 times a power of two. Unlike those types, it has neither -0 nor NaN. */
static fp_ex mxfp4(const blocks *in)
{
    fp_builder *b = in->b;
    fp_ex q = fp_ex_bitcast(b, fp_ex_cast(b, codes(in, 1, 16, 4, 16), FP_U8), FP_F4E2M1);
    q = fp_ex_scalar(b, FP_ADD, fp_ex_cast(b, q, FP_F64), 0);
    fp_ex exponent = fp_ex_scalar(b, FP_SUB, cast_like(b, field(in, 0, 1, FP_U8), q), 127);
    return fp_ex_cast(b, times(b, q, fp_ex_binary(b, FP_POW, fp_ex_like(b, q, 2), exponent)),
                      FP_F32);
}

static const struct {
    const char *name;
    int bytes;
    fp_ex (*decode)(const blocks *in);
} formats[] = {
    {"gguf:q4_0", 18, q4_0},     {"gguf:q4_1", 20, q4_1},      {"gguf:q5_0", 22, q5_0},
    {"gguf:q5_1", 24, q5_1},     {"gguf:q8_0", 34, q8},        {"gguf:q8_1", 36, q8},
    {"gguf:q2_k", 84, q2_k},     {"gguf:q3_k", 110, q3_k},     {"gguf:q4_k", 144, q4_k},
    {"gguf:q5_k", 176, q5_k},    {"gguf:q6_k", 210, q6_k},     {"gguf:q8_k", 292, q8_k},
    {"gguf:q1_0", 18, q1_0},     {"gguf:q2_0", 18, q2_0},      {"gguf:tq2_0", 66, tq2_0},
    {"gguf:iq4_nl", 18, iq4_nl}, {"gguf:iq4_xs", 136, iq4_xs}, {"gguf:mxfp4", 17, mxfp4},
};

static fp_status packed_lower(fp_rule *c)
{
    const char *name = fp_attr_text(c->node, "format", "");
    fp_ex x = fp_in_expr(c, 0);
    for (size_t i = 0; x && i < FP_COUNT(formats); i++) {
        if (!is(name, formats[i].name))
            continue;
        blocks in = {c->b, .count = fp_expr_count(x) / formats[i].bytes};
        in.bytes = fp_ex_reshape(c->b, x, FP_SHAPE(in.count, formats[i].bytes));
        return fp_set_expr(c, 0, in.bytes ? formats[i].decode(&in) : NULL);
    }
    return FP_DECLINE(c, "format '%.200s' is not supported", name);
}

static fp_dtype packed_dtype(const fp_rule *c, int output)
{
    (void)output;
    return fp_dtype_attr(c, "output_dtype", FP_F32);
}

static const fp_op rows[] = {
    ROW("DequantizePacked", 29, 1, 1, FP_QUANTIZES, .shape = fp_shape_stated, .dtype = packed_dtype,
        .lower = packed_lower, .kind = FP_KIND_DEQUANTIZE),
};

FP_FAMILY(fp_gguf_ops, "", rows);
