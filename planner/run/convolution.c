/* What a convolution takes inside on a card: cuDNN's workspace, or unfolded columns.
 *
 * cuDNN's fast kernels want channels last and in multiples of 16 bytes, so its workspace is mostly
 * a second copy of input, filter and output. The exceptions below are where most of 5,000 random
 * convolutions went another way on a Hopper card; docs/memory-model.md says how often they hold. */
#include "ops/op.h"
#include "planner/run/workspace.h"

/* FX may give one number for all axes. */
static int64_t setting(const fp_node *node, const char *onnx, const char *fx, int axis)
{
    const char *name = fp_attr_find(node, onnx) ? onnx : fx;
    fp_ints list = fp_attr_ints(node, name);
    int64_t value =
        list.count > 0 ? list.at[fp_min(axis, list.count - 1)] : fp_attr_int(node, name, 1);
    return fp_max(value, 1);
}

/* The filter is the second input, but for quantized forms, where scales come between. */
static fp_tensor filter_of(const fp_call *call)
{
    fp_tensor filter = fp_call_input(call, 1);
    return filter.rank < 3 ? fp_call_input(call, 3) : filter;
}

bool fp_conv_problem_of(const fp_call *call, fp_conv_problem *p)
{
    const fp_node *node = call->node;
    bool is_transposed =
        node->op->kernel == FP_KERNEL_CONV_TRANSPOSE || fp_attr_int(node, "transposed", 0);
    fp_tensor x = fp_call_input(call, 0), w = filter_of(call), y = fp_call_output(call, 0);
    const fp_tensor *in = is_transposed ? &y : &x, *out = is_transposed ? &x : &y;
    int axes = w.rank - 2, channel = x.rank - axes - 1; /* FX may leave out the batch */
    if (!x.count || !w.count || !y.count || axes < 1 || axes > FP_CONV_AXES || channel < 0 ||
        channel > 1 || y.rank != x.rank || in->dims[channel] < w.dims[1])
        return false;
    *p = (fp_conv_problem){
        .dtype = x.dtype,
        .axes = axes,
        .is_transposed = is_transposed,
        .is_channels_last = (fp_tensor_is_channels_last(&x) && !fp_tensor_is_contiguous(&x)) ||
                            (fp_tensor_is_channels_last(&w) && !fp_tensor_is_contiguous(&w)),
        .batch = channel ? x.dims[0] : 1,
        .input_channels = in->dims[channel],
        .output_channels = out->dims[channel],
        .groups = in->dims[channel] / w.dims[1],
    };
    for (int axis = 0; axis < axes; axis++) {
        p->input[axis] = in->dims[channel + 1 + axis];
        p->output[axis] = out->dims[channel + 1 + axis];
        p->kernel[axis] = w.dims[2 + axis];
        p->stride[axis] = setting(node, "strides", "stride", axis);
        p->dilation[axis] = setting(node, "dilations", "dilation", axis);
    }
    return true;
}

int64_t fp_conv_columns(const fp_conv_problem *p)
{
    return fp_mul_sat(fp_mul_sat(p->input_channels / p->groups, fp_count(p->kernel, p->axes)),
                      fp_count(p->output, p->axes));
}

bool fp_conv_is_pointwise(const fp_conv_problem *p)
{
    return fp_count(p->kernel, p->axes) == 1 &&
           fp_count(p->input, p->axes) == fp_count(p->output, p->axes);
}

static bool is_depthwise(const fp_conv_problem *p)
{
    return p->groups > 1 && p->groups == p->input_channels && !p->is_transposed;
}

static int64_t multiplications(const fp_conv_problem *p)
{
    return fp_mul_sat(fp_conv_columns(p), fp_mul_sat(p->batch, p->output_channels));
}

/* Short sums gain nothing from tensor cores, and run on the tensors as they lie. */
static bool runs_directly(const fp_conv_problem *p)
{
    bool is_single = p->dtype == FP_F32;
    int64_t inputs = p->input_channels / p->groups, taps = fp_count(p->kernel, p->axes);
    int64_t terms = fp_mul_sat(inputs, taps);
    if (p->is_transposed)
        return is_single && (multiplications(p) <= 1 << 28 || inputs <= 3);
    if (p->groups > 1)
        return terms <= 40 || inputs <= 4;
    if (is_single && taps == 1 && p->axes < 3 && p->output_channels <= 256)
        return true;
    if (inputs <= 3 && p->output_channels <= 32)
        return true;
    return (is_single ? terms <= 80 : terms <= 27 && inputs <= 3) &&
           (p->axes < 3 || p->output_channels <= 96);
}

/* Modest float32 problems get a kernel that writes channels first itself. */
static bool writes_in_place(const fp_conv_problem *p)
{
    return p->dtype == FP_F32 && !p->is_transposed && p->groups == 1 && p->input_channels > 4 &&
           p->input_channels <= 64 && p->output_channels % 64 == 0 &&
           fp_count(p->kernel, p->axes) <= 16 && multiplications(p) <= INT64_C(1) << 31;
}

static int64_t padded_bytes(const fp_conv_problem *p, int64_t channels, int64_t positions)
{
    int64_t group_bytes =
        fp_round_up(fp_dtype_bytes(p->dtype, fp_ceil_div(channels, p->groups)), 16);
    /* Float32 kernels read three-channel images as they are. */
    if (p->dtype == FP_F32 && channels < 4)
        group_bytes = fp_dtype_bytes(p->dtype, channels);
    return fp_mul_sat(fp_mul_sat(group_bytes, p->groups), positions);
}

static int64_t estimate(const fp_conv_problem *p)
{
    bool has_tensor_cores = p->dtype == FP_F32 || p->dtype == FP_F16 || p->dtype == FP_BF16;
    if (!has_tensor_cores || fp_conv_is_pointwise(p) || runs_directly(p))
        return 0;
    int64_t filters = fp_mul_sat(p->output_channels / p->groups, fp_count(p->kernel, p->axes));
    int64_t input_bytes =
        padded_bytes(p, p->input_channels, fp_mul_sat(p->batch, fp_count(p->input, p->axes)));
    int64_t output_bytes =
        padded_bytes(p, p->output_channels, fp_mul_sat(p->batch, fp_count(p->output, p->axes)));
    if (!p->is_channels_last)
        return fp_add_sat(fp_add_sat(input_bytes, writes_in_place(p) ? 0 : output_bytes),
                          padded_bytes(p, p->input_channels, filters));
    /* Already channels last, a tensor is copied only to pad it. */
    int64_t lanes = 16 / fp_dtype_size(p->dtype);
    return fp_add_sat(p->input_channels / p->groups % lanes ? input_bytes : 0,
                      p->output_channels / p->groups % lanes ? output_bytes : 0);
}

static void describe_cudnn(fp_call *call, const fp_conv_problem *p)
{
    const fp_oracle *oracle = call->options->oracle;
    int64_t queried_bytes = oracle ? oracle->conv_workspace(oracle, p) : FP_NO_SIZE;
    bool is_queried = queried_bytes != FP_NO_SIZE;
    fp_call_take(call, is_queried ? queried_bytes : estimate(p), "cuDNN workspace",
                 is_queried ? FP_BASIS_QUERIED : FP_BASIS_ESTIMATED);
}

void fp_describe_convolution(fp_call *call)
{
    fp_conv_problem p;
    if (!fp_conv_problem_of(call, &p))
        return;
    fp_tensor x = fp_call_input(call, 0), w = filter_of(call);
    bool (*is_laid_out)(const fp_tensor *) =
        p.is_channels_last ? fp_tensor_is_channels_last : fp_tensor_is_contiguous;
    fp_call_copy(call, !is_laid_out(&x), &x, x.dtype);
    fp_call_copy(call, !is_laid_out(&w), &w, w.dtype);
    fp_call_make_outputs(call);
    if (is_depthwise(&p))
        return; /* it has a kernel of its own */
    if (!call->options->im2col) {
        describe_cudnn(call, &p);
        return;
    }
    call->workspace.calls_blas = true;
    if (!fp_conv_is_pointwise(&p))
        fp_call_take(call, fp_dtype_bytes(p.dtype, fp_conv_columns(&p)), "im2col columns",
                     FP_BASIS_EXACT);
}
