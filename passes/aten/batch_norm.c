/* BatchNorm in inference is a scale and a shift of each channel, which a convolution that feeds
 * nothing else can take into its weight and bias:
 *
 *     scale = gamma / sqrt(variance + eps)
 *     weight' = weight * scale,  bias' = (bias - mean) * scale + beta
 *
 * These are added as ordinary calls in at least float32, and fold like any others. */
#include <math.h>

#include "passes/aten/aten.h"

typedef struct {
    fp_node *conv, *norm;
    fp_value *weight;
    fp_dtype wide;
    int channel_axis; /* of the weight */
} pair;

static bool is_channel_constant(const fp_node *node, const char *name, bool is_optional,
                                fp_dim channels)
{
    const fp_value *value = fp_attr_value(node, name);
    if (!value)
        return is_optional && !fp_attr_find(node, name);
    return value->constant && value->type.rank == 1 && fp_dim_same(value->type.dims[0], channels);
}

static bool have_same_strides(const fp_value *a, const fp_value *b)
{
    for (int axis = 0; a->layout && b->layout && axis < a->type.rank; axis++)
        if (!fp_dim_same(a->layout->strides[axis], b->layout->strides[axis]))
            return false;
    return !a->layout == !b->layout;
}

static bool match(fp_node *norm, pair *m)
{
    fp_node *conv = fp_sole_producer(norm, 0, NULL);
    if (norm->op->kind != FP_KIND_BATCH_NORM || fp_attr_int(norm, "training", 0) || !conv ||
        !fp_only_first_output_is_read(norm) || conv->op->kind != FP_KIND_CONV ||
        !fp_node_is_pure(conv))
        return false;
    bool is_transposed = fp_conv_is_transposed(conv);
    *m = (pair){conv, norm, fp_attr_value(conv, "weight"), .channel_axis = is_transposed};
    const fp_value *from = conv->outputs[0], *to = norm->outputs[0];
    if (!m->weight || !fp_constant_is_unshared(m->weight) || m->weight->type.rank < 3 ||
        from->type.rank != m->weight->type.rank || !fp_type_same_shape(&from->type, &to->type) ||
        !have_same_strides(from, to) || m->weight->type.dtype != to->type.dtype ||
        !fp_dtype_is_float(to->type.dtype) || !isfinite(fp_attr_float(norm, "eps", NAN)))
        return false;
    m->wide = fp_dtype_wide(to->type.dtype);
    /* This also rules out a transposed convolution with groups. */
    fp_dim channels = m->weight->type.dims[m->channel_axis];
    return fp_dim_same(channels, to->type.dims[1]) &&
           is_channel_constant(norm, "running_mean", false, channels) &&
           is_channel_constant(norm, "running_var", false, channels) &&
           is_channel_constant(norm, "weight", true, channels) &&
           is_channel_constant(norm, "bias", true, channels) &&
           is_channel_constant(conv, "bias", true, channels);
}

static fp_node *call(const pair *m, const char *type, fp_value *self)
{
    fp_node *node = fp_aten_call(m->conv->graph, m->conv, type, self, self);
    node->name = node->outputs[0]->name =
        fp_format(m->conv->graph->model->arena, "%s_%d", m->norm->outputs[0]->name, node->id);
    return node;
}

static fp_value *combine(const pair *m, const char *type, fp_value *self, fp_value *other)
{
    if (!other)
        return self;
    fp_node *node = call(m, type, self);
    fp_attr_set_value(node, "other", other);
    return node->outputs[0];
}

static fp_value *retyped(fp_node *node, fp_type type)
{
    node->outputs[0]->declared = FP_COPY(node->graph->model->arena, &type, 1);
    return node->outputs[0];
}

static fp_value *convert(const pair *m, fp_value *value, fp_dtype dtype)
{
    if (!value || value->declared->dtype == dtype)
        return value;
    fp_node *node = call(m, "_to_copy.default", value);
    fp_attr_set_dtype(node, "dtype", dtype);
    fp_type type = *value->declared;
    type.dtype = dtype;
    return retyped(node, type);
}

static fp_value *widened(const pair *m, const fp_node *node, const char *name)
{
    return convert(m, fp_attr_value(node, name), m->wide);
}

/* The vector, along the weight's output channels. */
static fp_value *along_channels(const pair *m, fp_value *vector)
{
    fp_shape shape = {m->weight->type.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == m->channel_axis ? m->weight->type.dims[axis].n : 1;
    fp_node *node = call(m, "view.default", vector);
    fp_set_ints(node, "size", (fp_ints){shape.rank, shape.dims});
    node->outputs[0]->layout = NULL;
    return retyped(node, fp_type_static(m->conv->graph->model->arena, m->wide, &shape));
}

static fp_value *scale_of(const pair *m)
{
    fp_node *sum = call(m, "add.Tensor", widened(m, m->norm, "running_var"));
    fp_node_set_attr(sum,
                     (fp_attr){"other", FP_ATTR_FLOAT, .real = fp_attr_float(m->norm, "eps", 0)});
    fp_value *inverse_deviation = call(m, "rsqrt.default", sum->outputs[0])->outputs[0];
    return combine(m, "mul.Tensor", inverse_deviation, widened(m, m->norm, "weight"));
}

static fp_value *shift_of(const pair *m, fp_value *scale)
{
    fp_value *shift = call(m, "neg.default", widened(m, m->norm, "running_mean"))->outputs[0];
    shift = combine(m, "add.Tensor", shift, widened(m, m->conv, "bias"));
    shift = combine(m, "mul.Tensor", shift, scale);
    return combine(m, "add.Tensor", shift, widened(m, m->norm, "bias"));
}

static bool fuse(fp_pass *p, fp_node *norm)
{
    pair m;
    if (!match(norm, &m))
        return false;
    fp_arena *arena = p->graph->model->arena;
    fp_dtype dtype = m.weight->type.dtype;
    fp_edit outer = fp_begin_edit(p, m.conv);
    fp_value *scale = scale_of(&m), *bias = convert(&m, shift_of(&m, scale), dtype);
    fp_value *weight = convert(&m, m.weight, m.wide);
    weight = convert(&m, combine(&m, "mul.Tensor", weight, along_channels(&m, scale)), dtype);
    fp_admit(p, NULL, 0, NULL);
    if (!fp_end_edit(p, outer))
        return false;
    weight->name = fp_format(arena, "%s_scaled", m.weight->name);
    bias->name = fp_format(arena, "%s_shift", m.weight->name);
    fp_attr_set_value(m.conv, "weight", weight);
    fp_attr_set_value(m.conv, "bias", bias);
    fp_node_set_output(m.conv, 0, norm->outputs[0]);
    fp_node_remove(norm);
    return true;
}

fp_status fp_pass_aten_batch_norm(fp_pass *p)
{
    FP_EACH_NODE (node, p->graph)
        p->rewrites += fp_node_can_change(node) && fuse(p, node);
    return FP_OK;
}
