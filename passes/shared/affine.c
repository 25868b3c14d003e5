/* Folds a constant scale and shift per channel, such as BatchNormalization, into the weights and
 * bias of the Conv, ConvTranspose or Gemm before it. The new operands are computed by ordinary
 * nodes, so they stream like any other fold. A weight that something else reads is left alone,
 * since scaling would store it twice. */
#include "passes/list.h"
#include "recipe/expr.h"

enum { WEIGHTS = 1, BIAS = 2 };

/* A layer whose output, with its channels on axis 1, only `reader` reads. */
typedef struct {
    fp_node *node, *reader;
    fp_dtype dtype;
    fp_dtype wide; /* new operands are worked out in this type, and rounded once */
    int64_t channels;
    fp_shape weights;
    int channel_axis; /* of the weights */
    int64_t groups;   /* over 1 if that axis holds only one group's channels */
} layer;

static bool find_layer(fp_node *reader, int index, layer *found)
{
    fp_node *node = fp_sole_producer(reader, index, NULL);
    bool is_transposed = fp_node_is(node, "ConvTranspose"), is_gemm = fp_node_is(node, "Gemm");
    if (!is_transposed && !is_gemm && !fp_node_is(node, "Conv"))
        return false;
    const fp_value *weights = fp_node_input(node, WEIGHTS), *bias = fp_node_input(node, BIAS);
    const fp_type *result = &node->outputs[0]->type;
    if (!weights->constant || (bias && !bias->constant) || node->outputs[0]->constant ||
        !fp_dtype_is_float(result->dtype) || result->rank < 2 ||
        result->rank != weights->type.rank || !fp_dim_is_static(result->dims[1]) ||
        fp_expr_count(weights->constant) == 0 || fp_input_is_quantized(node, 0) ||
        (is_gemm && bias && fp_attr_float(node, "beta", 1) != 1))
        return false;
    *found = (layer){
        .node = node,
        .reader = reader,
        .dtype = result->dtype,
        .wide = fp_dtype_wide(result->dtype),
        .channels = result->dims[1].n,
        .weights = fp_expr_shape(weights->constant),
        .channel_axis = is_transposed || (is_gemm && !fp_attr_int(node, "transB", 0)),
        .groups = is_transposed ? fp_attr_int(node, "group", 1) : 1,
    };
    return found->groups > 0 &&
           found->weights.dims[found->channel_axis] * found->groups == found->channels;
}

/* A bias with an entry for each row too, which Gemm allows, may be as large as a weight. */
static bool can_change_bias(const layer *l)
{
    const fp_value *bias = fp_node_input(l->node, BIAS);
    return !bias || bias->type.rank < 2 || fp_dim_is(bias->type.dims[0], 1);
}

static fp_value *widen(const layer *l, fp_value *value)
{
    return fp_emit_cast(l->reader, value, value->type.dtype, l->wide);
}

static fp_value *combine(const layer *l, const char *type, fp_value *x, fp_value *y,
                         const char *role)
{
    return fp_emit(l->reader, type, fp_derived_name(x, role), FP_INPUTS(x, y));
}

/* The weights after a Mul or Div by `factors`, one a channel. */
static fp_value *scale_weights(const layer *l, const char *type, fp_value *factors)
{
    fp_value *weights = widen(l, fp_node_input(l->node, WEIGHTS));
    fp_shape along = {l->weights.rank};
    for (int i = 0; i < along.rank; i++)
        along.dims[i] = i == l->channel_axis ? l->channels : 1;
    if (l->groups > 1) {
        int64_t per_group = l->channels / l->groups;
        fp_shape grouped = FP_SHAPE(l->groups, l->weights.dims[0] / l->groups, per_group, -1);
        weights = fp_emit_reshape(l->reader, weights, grouped);
        along = FP_SHAPE(l->groups, 1, per_group, 1);
    }
    weights = combine(l, type, weights, fp_emit_reshape(l->reader, factors, along), "scaled");
    return l->groups > 1 ? fp_emit_reshape(l->reader, weights, l->weights) : weights;
}

/* The bias in the wide type, or NULL. */
static fp_value *wide_bias(const layer *l)
{
    fp_value *bias = fp_node_input(l->node, BIAS);
    return bias ? widen(l, bias) : NULL;
}

/* The layer takes the reader's place, with those of the wide operands that are not NULL. */
static bool absorb(fp_pass *p, const layer *l, fp_value *weights, fp_value *bias)
{
    weights = weights ? fp_emit_cast(l->reader, weights, l->wide, l->dtype) : NULL;
    bias = bias ? fp_emit_cast(l->reader, bias, l->wide, l->dtype) : NULL;
    if (!fp_admit(p, NULL, 0, NULL))
        return false;
    if (weights)
        fp_rewire(p, l->node, WEIGHTS, weights);
    if (bias)
        fp_rewire(p, l->node, BIAS, bias);
    if (bias && fp_node_is(l->node, "Gemm") && fp_attr_float(l->node, "beta", 1) != 1)
        fp_node_set_attr(l->node, (fp_attr){"beta", FP_ATTR_FLOAT, .real = 1});
    fp_take_over(p, l->node, l->reader);
    return true;
}

static bool has_constant_statistics(const layer *l)
{
    enum { FIRST = 1, VARIANCE = 4 };
    for (int i = FIRST; i <= VARIANCE; i++) {
        const fp_value *operand = fp_node_input(l->reader, i);
        if (!operand || operand->type.rank != 1 || !fp_dim_is(operand->type.dims[0], l->channels) ||
            !operand->constant)
            return false;
    }
    return true;
}

static bool batch_norm(fp_pass *p, fp_node *node)
{
    layer l;
    float epsilon = (float)fp_attr_float(node, "epsilon", 1e-5);
    /* Before `training_mode`, the further outputs are what asks for training. */
    for (int i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return false;
    if (fp_attr_int(node, "training_mode", 0) || !find_layer(node, 0, &l) || !can_change_bias(&l) ||
        !fp_constant_is_unshared(fp_node_input(l.node, WEIGHTS)) || !has_constant_statistics(&l))
        return false;

    fp_value *gain = widen(&l, fp_node_input(node, 1)), *shift = widen(&l, fp_node_input(node, 2));
    fp_value *mean = widen(&l, fp_node_input(node, 3));
    fp_value *variance = widen(&l, fp_node_input(node, 4));
    fp_value *guard = fp_emit_constant(node, "epsilon", FP_F32, (fp_shape){0}, &epsilon);
    variance = combine(&l, "Add", variance, fp_emit_cast(node, guard, FP_F32, l.wide), "guarded");
    fp_value *deviation = fp_emit(node, "Sqrt", fp_derived_name(variance, "root"), 1, &variance);
    fp_value *factors = combine(&l, "Div", gain, deviation, "factors");

    fp_value *bias = wide_bias(&l);
    fp_value *offset = bias ? combine(&l, "Sub", mean, bias, "offset") : mean;
    bias = combine(&l, "Sub", shift, combine(&l, "Mul", offset, factors, "scaled"), "fused");
    return absorb(p, &l, scale_weights(&l, "Mul", factors), bias);
}

/* Finds a layer as one operand, with a constant that varies only by channel as the other. */
static fp_value *find_channel_constant(fp_node *node, layer *l)
{
    int index = fp_node_has(node, FP_COMMUTES) && fp_node_input(node, 0)->constant;
    fp_value *constant = fp_node_input(node, 1 - index);
    if (!constant->constant || !find_layer(node, index, l) || !can_change_bias(l))
        return NULL;
    fp_shape shape = fp_expr_shape(constant->constant);
    int missing = l->weights.rank - shape.rank;
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] != 1 && (i + missing != 1 || shape.dims[i] != l->channels))
            return NULL;
    return missing >= 0 ? constant : NULL;
}

/* Such a constant as a vector in the wide type. */
static fp_value *per_channel(const layer *l, fp_value *constant)
{
    int64_t count = fp_expr_count(constant->constant);
    fp_value *vector = fp_emit_reshape(l->reader, widen(l, constant), FP_SHAPE(count));
    if (count == l->channels)
        return vector;
    fp_value *length =
        fp_emit_ints(l->reader, fp_derived_name(constant, "length"), (fp_ints){1, &l->channels});
    /* Tile, unlike Expand, is in every version that we take. */
    return combine(l, "Tile", vector, length, "repeated");
}

static bool scale(fp_pass *p, fp_node *node)
{
    layer l;
    fp_value *constant = find_channel_constant(node, &l);
    if (!constant || !fp_constant_is_unshared(fp_node_input(l.node, WEIGHTS)))
        return false;
    fp_value *factors = per_channel(&l, constant), *bias = wide_bias(&l);
    if (bias)
        bias = combine(&l, node->type, bias, factors, "scaled");
    return absorb(p, &l, scale_weights(&l, node->type, factors), bias);
}

static bool shift(fp_pass *p, fp_node *node)
{
    layer l;
    fp_value *constant = find_channel_constant(node, &l);
    if (!constant)
        return false;
    fp_value *terms = per_channel(&l, constant), *bias = wide_bias(&l);
    if (bias)
        terms = combine(&l, node->type, bias, terms, "shifted");
    else if (fp_node_is(node, "Sub"))
        terms = fp_emit(node, "Neg", fp_derived_name(constant, "negated"), 1, &terms);
    return absorb(p, &l, NULL, terms);
}

const fp_rewrite fp_affine_rewrites[] = {
    {"BatchNormalization", batch_norm},
    {"Mul", scale},
    {"Div", scale},
    {"Add", shift},
    {"Sub", shift},
    {0},
};
