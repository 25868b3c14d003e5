/* Pack and Unpack. Along an axis, codes form groups, each a number in base `radix`; the numbers
 * form a stream of bits, lowest first; and the stream is cut into words. Both directions regroup
 * digits: apart in one base, together in another. */
#include "ops/lower/indexing.h"
#include "ops/onnx/tensor/operands.h"

typedef struct {
    int axis;
    int64_t radix, group_size;
    int64_t highest; /* a group's largest number */
    int64_t group_bits;
} packing;

static fp_status read_packing(fp_rule *c, packing *p)
{
    FP_TRY(fp_axis_attr(c, -1, &p->axis));
    int64_t bits = fp_attr_int(c->node, "bits", 0);
    if (bits < 0 || bits > 8)
        return FP_REJECT(c, "bits is %" PRId64, bits);
    p->radix = bits ? 1 << bits : fp_attr_int(c->node, "radix", 0);
    p->group_size = bits ? 1 : fp_attr_int(c->node, "group_size", 0);
    int64_t numbers = 1;
    for (int64_t i = 0; i < fp_min(p->group_size, 64); i++)
        numbers = fp_mul_sat(numbers, p->radix);
    if (p->radix < 2 || p->radix > 256 || p->group_size < 1 || numbers == INT64_MAX)
        return FP_REJECT(c, "groups of %" PRId64 " codes of radix %" PRId64 " cannot be packed",
                         p->group_size, p->radix);
    p->highest = numbers - 1;
    p->group_bits = 64 - __builtin_clzll((uint64_t)p->highest);
    return FP_OK;
}

static fp_ex powers(fp_builder *b, int64_t base, int64_t count)
{
    int64_t values[64] = {1};
    for (int64_t i = 1; i < count; i++)
        values[i] = values[i - 1] * base;
    return fp_ex_data(b, FP_I64, FP_SHAPE(count), values);
}

/* Each number along the last axis becomes `width` digits, of which the first `kept` remain. */
static fp_ex to_digits(fp_builder *b, fp_ex x, int64_t base, int64_t width, int64_t kept)
{
    if (!x)
        return NULL;
    int last = x->rank - 1;
    fp_shape shape = fp_expr_shape(x);
    shape.dims[last] = fp_mul_sat(shape.dims[last], width);
    fp_ex shifted = fp_ex_binary(b, FP_DIV, fp_ex_unsqueeze(b, x, x->rank), powers(b, base, width));
    fp_ex digits = fp_ex_reshape(b, fp_ex_scalar(b, FP_MOD, shifted, (double)base), shape);
    return fp_ex_slice(b, digits, last, 0, kept, 1);
}

/* Each `width` digits along the last axis become a number; zeros complete the last. */
static fp_ex to_numbers(fp_builder *b, fp_ex x, int64_t base, int64_t width)
{
    if (!x)
        return NULL;
    int last = x->rank - 1;
    int64_t count = fp_ceil_div(x->dims[last], width);
    x = fp_ex_pad(b, x, last, 0, fp_mul_sat(count, width) - x->dims[last], NULL);
    x = fp_ex_windows(b, x, last, count, width, width, 1);
    x = fp_ex_reduce(b, FP_ADD, fp_ex_binary(b, FP_MUL, x, powers(b, base, width)), 2U << last);
    return fp_ex_squeeze(b, x, last + 1);
}

static fp_dim word_count(fp_rule *c, const packing *p, fp_dim codes, fp_dtype word)
{
    fp_dim groups = fp_dim_ceil_div(c->dims, codes, fp_dim_of(p->group_size));
    return fp_dim_ceil_div(c->dims, fp_dim_mul(c->dims, groups, fp_dim_of(p->group_bits)),
                           fp_dim_of(word == FP_U32 ? 32 : 8));
}

static fp_dtype pack_dtype(const fp_rule *c, int output)
{
    (void)output;
    return fp_attr_int(c->node, "output_type", FP_U8) == FP_U32 ? FP_U32 : FP_U8;
}

static fp_status pack_shape(fp_rule *c)
{
    packing p;
    FP_TRY(read_packing(c, &p));
    fp_dtype word = pack_dtype(c, 0);
    return fp_set_out_resized(c, 0, word, p.axis,
                              word_count(c, &p, fp_in(c, 0)->dims[p.axis], word));
}

static fp_ex input_rows(fp_rule *c, const packing *p)
{
    fp_ex x = fp_ex_move_axis(c->b, fp_in_expr(c, 0), p->axis, fp_in(c, 0)->rank - 1);
    return fp_ex_cast(c->b, x, FP_I64);
}

static fp_status set_rows(fp_rule *c, const packing *p, fp_ex x)
{
    return fp_set_expr(c, 0, fp_ex_move_axis(c->b, x, fp_in(c, 0)->rank - 1, p->axis));
}

static int64_t stream_bits(const packing *p, int64_t codes)
{
    return fp_mul_sat(fp_ceil_div(codes, p->group_size), p->group_bits);
}

static fp_status pack_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    packing p;
    FP_TRY(read_packing(c, &p));
    fp_ex codes = fp_ex_within(b, input_rows(c, &p), 0, p.radix - 1);
    fp_ex stream = to_digits(b, to_numbers(b, codes, p.radix, p.group_size), 2, p.group_bits,
                             stream_bits(&p, fp_in(c, 0)->dims[p.axis].n));
    return set_rows(c, &p, to_numbers(b, stream, 2, fp_dtype_bits(pack_dtype(c, 0))));
}

static fp_status unpack_shape(fp_rule *c)
{
    packing p;
    FP_TRY(read_packing(c, &p));
    return fp_set_out_resized(c, 0, FP_U8, p.axis, fp_in_element(c, 1));
}

static fp_status unpack_lower(fp_rule *c)
{
    fp_builder *b = c->b;
    packing p;
    FP_TRY(read_packing(c, &p));
    const fp_type *x = fp_in(c, 0);
    fp_dim count = fp_out(c, 0)->dims[p.axis];
    if ((x->dtype != FP_U8 && x->dtype != FP_U32) ||
        !fp_dim_same(word_count(c, &p, count, x->dtype), x->dims[p.axis]))
        return FP_DECLINE(c, "its input does not hold %" PRId64 " codes", count.n);
    fp_ex stream =
        to_digits(b, input_rows(c, &p), 2, fp_dtype_bits(x->dtype), stream_bits(&p, count.n));
    fp_ex groups = fp_ex_within(b, to_numbers(b, stream, 2, p.group_bits), 0, p.highest);
    return set_rows(c, &p, to_digits(b, groups, p.radix, p.group_size, count.n));
}

static const fp_op rows[] = {
    {"Pack", 29, .in = {1, 1}, .shape = pack_shape, .dtype = pack_dtype, .lower = pack_lower},
    {"Unpack", 29, .in = {2, 2}, .result_dtype = FP_U8, .shape = unpack_shape,
     .dtype = fp_dtype_stated, .lower = unpack_lower},
};

FP_FAMILY(fp_tensor_bits, "", rows);
