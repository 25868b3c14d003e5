/* Operators that move blocks of an image between its spatial axes and its channels. */
#include "ops/kinds/axes.h"
#include "ops/onnx/tensor/operands.h"

static fp_status read_block_size(fp_rule *c, int64_t *size)
{
    FP_TRY(fp_need_rank(c, 0, 4, 4));
    *size = fp_attr_int(c->node, "blocksize", 0);
    if (*size < 1 || *size > INT32_MAX)
        return FP_REJECT(c, "blocksize is %" PRId64, *size);
    return FP_OK;
}

static fp_status divide_axis(fp_rule *c, fp_dim *size, int64_t divisor)
{
    if (fp_dim_is_static(*size) && size->n % divisor != 0)
        return FP_REJECT(c, "size %" PRId64 " is not a multiple of %" PRId64, size->n, divisor);
    *size = fp_dim_floor_div(c->dims, *size, fp_dim_of(divisor));
    return FP_OK;
}

enum { TO_SPACE, TO_DEPTH };

static fp_status shuffle_shape(fp_rule *c)
{
    int64_t block;
    FP_TRY(read_block_size(c, &block));
    fp_dim dims[FP_MAX_RANK];
    fp_copy_dims(dims, fp_in(c, 0));
    for (int i = 1; i < 4; i++) {
        int64_t factor = i == 1 ? block * block : block;
        if ((i == 1) == (c->node->op->mode == TO_DEPTH))
            dims[i] = fp_dim_mul(c->dims, dims[i], fp_dim_of(factor));
        else
            FP_TRY(divide_axis(c, &dims[i], factor));
    }
    return fp_set_out(c, 0, fp_in(c, 0)->dtype, 4, dims);
}

/* Both directions transpose [N, C, H, block row, W, block column], one by the other's inverse. */
static fp_status shuffle_lower(fp_rule *c)
{
    int64_t block;
    FP_TRY(read_block_size(c, &block));
    int is_crd;
    FP_TRY(fp_word_attr(c, "mode", (const char *[]){"DCR", "CRD", NULL}, &is_crd));
    fp_shape order = is_crd ? FP_SHAPE(0, 1, 3, 5, 2, 4) : FP_SHAPE(0, 3, 5, 1, 2, 4);
    bool to_depth = c->node->op->mode == TO_DEPTH;
    const fp_dim *image = (to_depth ? fp_in(c, 0) : fp_out(c, 0))->dims;
    fp_shape spatial =
        FP_SHAPE(image[0].n, image[1].n, image[2].n / block, block, image[3].n / block, block);
    fp_shape deep = spatial, inverse = order;
    for (int i = 0; i < order.rank; i++) {
        deep.dims[i] = spatial.dims[order.dims[i]];
        inverse.dims[order.dims[i]] = i;
    }
    fp_ex x = fp_ex_reshape(c->b, fp_in_expr(c, 0), to_depth ? spatial : deep);
    return fp_set_expr(c, 0, fp_ex_transpose(c->b, x, to_depth ? order : inverse));
}

static fp_status columns_shape(fp_rule *c)
{
    FP_TRY(fp_need_rank(c, 0, 3, 3));
    fp_elements image, block;
    FP_TRY(fp_in_sizes(c, 1, &image));
    FP_TRY(fp_in_sizes(c, 2, &block));
    if (image.count != block.count || image.count > FP_MAX_RANK - 2)
        return FP_DECLINE(c, "its image has %d axes, and its block %d", image.count, block.count);
    const fp_type *x = fp_in(c, 0);
    fp_dim block_count = fp_dim_product(c->dims, block.at, block.count);
    if (fp_dim_is(block_count, 0))
        return FP_REJECT(c, "its block is empty");
    fp_dim dims[FP_MAX_RANK] = {x->dims[0], fp_dim_floor_div(c->dims, x->dims[1], block_count)};
    for (int i = 0; i < image.count; i++)
        dims[2 + i] = image.at[i];
    return fp_set_out(c, 0, x->dtype, 2 + image.count, dims);
}

/* How blocks lie along one axis of the image. */
typedef struct {
    int64_t size, block, stride, dilation, before;
    int64_t count; /* of blocks */
} sweep;

static int64_t list_item(const fp_rule *c, const char *name, int index, int64_t fallback)
{
    fp_ints list = fp_attr_ints(c->node, name);
    return index < list.count ? list.at[index] : fallback;
}

static fp_status read_sweep(fp_rule *c, fp_ints block, int axis, sweep *s)
{
    int64_t after = list_item(c, "pads", (int)block.count + axis, 0);
    *s =
        (sweep){fp_out_shape(c, 0).dims[2 + axis], block.at[axis], list_item(c, "strides", axis, 1),
                list_item(c, "dilations", axis, 1), list_item(c, "pads", axis, 0)};
    if (s->block < 1 || s->stride < 1 || s->dilation < 1 || s->before < 0 || after < 0)
        return FP_DECLINE(c, "its geometry along axis %d is out of range", axis);
    int64_t padded = fp_add_sat(s->size, fp_add_sat(s->before, after));
    int64_t slack = padded - 1 - fp_mul_sat(s->dilation, s->block - 1);
    if (slack < 0 || padded > FP_DIM_LIMIT || s->stride > FP_DIM_LIMIT)
        return FP_DECLINE(c, "its block does not fit axis %d", axis);
    s->count = slack / s->stride + 1;
    return FP_OK;
}

/* Turns an axis of blocks into one of pixels: each sums, over the offsets within a block, the one
 * block that may cover it at that offset. */
static fp_ex overlap_add(fp_builder *b, fp_ex x, const sweep *s, int offset_axis, int block_axis)
{
    if (!x)
        return NULL;
    fp_ex pixel = fp_ex_iota(b, s->size, block_axis, x->rank);
    fp_ex offset = fp_ex_iota(b, s->block, offset_axis, x->rank);
    fp_ex origin = fp_ex_binary(b, FP_SUB, fp_ex_scalar(b, FP_ADD, pixel, (double)s->before),
                                fp_ex_scalar(b, FP_MUL, offset, (double)s->dilation));
    fp_ex block = fp_ex_scalar(b, FP_DIV, origin, (double)s->stride);
    block = fp_ex_scalar(b, FP_MIN, fp_ex_scalar(b, FP_MAX, block, 0), (double)(s->count - 1));
    fp_ex covers =
        fp_ex_binary(b, FP_EQUAL, fp_ex_scalar(b, FP_MUL, block, (double)s->stride), origin);
    fp_ex terms =
        fp_ex_select(b, covers, fp_ex_take_along(b, x, block, block_axis), fp_ex_like(b, x, 0));
    return fp_ex_reduce(b, FP_ADD, terms, 1U << offset_axis);
}

/* The input as [N * C, offsets..., blocks...]. */
static fp_status columns_lower(fp_rule *c)
{
    fp_ints block = fp_in_ints(c, 2);
    if (block.count < 0 || 1 + 2 * block.count > FP_MAX_RANK)
        return FP_DECLINE(c, "its block is not constant, or has too many axes");
    int count = (int)block.count;
    sweep sweeps[FP_MAX_RANK];
    fp_shape split = {1 + 2 * count, {fp_count(fp_out_shape(c, 0).dims, 2)}};
    for (int i = 0; i < count; i++) {
        FP_TRY(read_sweep(c, block, i, &sweeps[i]));
        split.dims[1 + i] = sweeps[i].block;
        split.dims[1 + count + i] = sweeps[i].count;
    }
    fp_ex x = fp_ex_widen(c->b, fp_ex_reshape(c->b, fp_in_expr(c, 0), split));
    for (int i = 0; i < count; i++)
        x = overlap_add(c->b, x, &sweeps[i], 1 + i, 1 + count + i);
    return fp_set_expr(c, 0, x);
}

static const fp_op rows[] = {
    {"DepthToSpace", 1, .in = {1, 1}, .mode = TO_SPACE, .kind = FP_KIND_REARRANGE,
     .shape = shuffle_shape, .lower = shuffle_lower, .follow = fp_follow_shuffle},
    {"SpaceToDepth", 1, .in = {1, 1}, .mode = TO_DEPTH, .kind = FP_KIND_REARRANGE,
     .shape = shuffle_shape, .lower = shuffle_lower, .follow = fp_follow_shuffle},
    {"Col2Im", 18, .in = {3, 3}, .shape = columns_shape, .lower = columns_lower},
};

FP_FAMILY(fp_tensor_blocks, "", rows);
