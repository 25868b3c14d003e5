/* Asks a card for its figures, and cuDNN for the workspace of convolutions. */
#include "exec/probe.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "exec/cuda/cudnn.h"
#include "ir/size.h"
#include "planner/fold/schedule.h"

/* A card with more than this in use is running something else too. */
#define MOST_CONTEXT_BYTES (3 * FP_GIB / 2)

enum { MOST_ALGORITHMS = 16 };

typedef struct {
    fp_probe probe;
    const struct fp_cudnn *cudnn;
} card_probe;

/* A problem in cuDNN's terms, which have no 1-D convolution and count in `int`. */
typedef struct {
    int axes;
    int input[2 + FP_CONV_AXES], output[2 + FP_CONV_AXES], filter[2 + FP_CONV_AXES];
    int padding[FP_CONV_AXES], stride[FP_CONV_AXES], dilation[FP_CONV_AXES];
    bool fits;
} geometry;

static int narrow(geometry *g, int64_t number)
{
    g->fits &= number >= 0 && number <= INT_MAX;
    return g->fits ? (int)number : 1;
}

/* Uneven padding is described as the longer input that it stands for. */
static void set_axis(geometry *g, int to, const fp_conv_problem *p, int axis)
{
    int64_t reach = fp_add_sat(fp_mul_sat(p->output[axis] - 1, p->stride[axis]),
                               fp_mul_sat(p->kernel[axis] - 1, p->dilation[axis]));
    int64_t missing = fp_max(narrow(g, reach) + INT64_C(1) - p->input[axis], 0);
    bool is_uneven = missing % 2 && p->stride[axis] == 1;
    g->padding[to] = narrow(g, (missing + !is_uneven) / 2);
    g->input[2 + to] = narrow(g, p->input[axis] + is_uneven);
    g->output[2 + to] = narrow(g, p->output[axis]);
    g->filter[2 + to] = narrow(g, p->kernel[axis]);
    g->stride[to] = narrow(g, p->stride[axis]);
    g->dilation[to] = narrow(g, p->dilation[axis]);
}

static geometry geometry_of(const fp_conv_problem *p)
{
    geometry g = {p->axes < 2 ? 2 : p->axes, {0, 0, 1}, {0, 0, 1}, {0, 0, 1}, {0}, {1}, {1}, true};
    g.input[0] = g.output[0] = narrow(&g, p->batch);
    g.input[1] = narrow(&g, p->input_channels);
    g.output[1] = g.filter[0] = narrow(&g, p->output_channels);
    g.filter[1] = narrow(&g, p->input_channels / p->groups);
    for (int axis = 0; axis < p->axes; axis++)
        set_axis(&g, axis + g.axes - p->axes, p, axis);
    return g;
}

static bool describe(const struct fp_cudnn *self, const fp_conv_problem *p)
{
    static const struct {
        fp_dtype ours;
        cudnnDataType_t data, sums;
    } types[] = {{FP_F32, CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT},
                 {FP_F16, CUDNN_DATA_HALF, CUDNN_DATA_FLOAT},
                 {FP_BF16, CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT},
                 {FP_F64, CUDNN_DATA_DOUBLE, CUDNN_DATA_DOUBLE}};
    geometry g = geometry_of(p);
    cudnnTensorFormat_t format = p->is_channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    for (size_t i = 0; g.fits && i < sizeof types / sizeof *types; i++) {
        cudnnDataType_t data = types[i].data;
        if (types[i].ours != p->dtype)
            continue;
        return !self->cudnnSetTensorNdDescriptorEx(self->x, format, data, g.axes + 2, g.input) &&
               !self->cudnnSetTensorNdDescriptorEx(self->y, format, data, g.axes + 2, g.output) &&
               !self->cudnnSetFilterNdDescriptor(self->w, data, format, g.axes + 2, g.filter) &&
               !self->cudnnSetConvolutionNdDescriptor(self->conv, g.axes, g.padding, g.stride,
                                                      g.dilation, CUDNN_CROSS_CORRELATION,
                                                      types[i].sums) &&
               !self->cudnnSetConvolutionGroupCount(self->conv, (int)p->groups) &&
               !self->cudnnSetConvolutionMathType(
                   self->conv, data != types[i].sums ? CUDNN_TENSOR_OP_MATH : CUDNN_DEFAULT_MATH);
    }
    return false;
}

static int64_t forward_workspace(const struct fp_cudnn *self)
{
    cudnnConvolutionFwdAlgoPerf_t choices[MOST_ALGORITHMS];
    int count = 0;
    if (self->cudnnGetConvolutionForwardAlgorithm_v7(self->handle, self->x, self->w, self->conv,
                                                     self->y, MOST_ALGORITHMS, &count, choices))
        return FP_NO_SIZE;
    for (int i = 0; i < count; i++)
        if (choices[i].status == CUDNN_STATUS_SUCCESS)
            return (int64_t)choices[i].memory;
    return FP_NO_SIZE;
}

static int64_t transposed_workspace(const struct fp_cudnn *self)
{
    cudnnConvolutionBwdDataAlgoPerf_t choices[MOST_ALGORITHMS];
    int count = 0;
    if (self->cudnnGetConvolutionBackwardDataAlgorithm_v7(
            self->handle, self->w, self->y, self->conv, self->x, MOST_ALGORITHMS, &count, choices))
        return FP_NO_SIZE;
    for (int i = 0; i < count; i++)
        if (choices[i].status == CUDNN_STATUS_SUCCESS)
            return (int64_t)choices[i].memory;
    return FP_NO_SIZE;
}

static int64_t conv_workspace(const fp_oracle *oracle, const fp_conv_problem *problem)
{
    const struct fp_cudnn *self = ((const card_probe *)oracle)->cudnn;
    if (!describe(self, problem))
        return FP_NO_SIZE;
    return problem->is_transposed ? transposed_workspace(self) : forward_workspace(self);
}

/* cuBLAS loads its kernels on first use, so it is given something to do. */
static fp_status multiply_once(fp_card *card, fp_error *err)
{
    enum { SIDE = 64, MATRIX_BYTES = SIDE * SIDE * sizeof(float) };
    fp_backend *lane;
    char *memory;
    FP_TRY(fp_lane_open(card, 2 * MATRIX_BYTES, &lane, &memory, err));
    fp_product product = {
        .dtype = FP_F32, .batch = 1, .m = SIDE, .n = SIDE, .k = SIDE, .c = memory + MATRIX_BYTES};
    product.a.data = product.b.data = memory;
    product.a.lead = product.b.lead = SIDE;
    fp_cublas_product(lane, &product);
    *err = lane->error;
    fp_lane_close(lane);
    return err->status;
}

static fp_status measure(const fp_card *card, fp_target *target, fp_error *err)
{
    struct cudaDeviceProp properties;
    size_t free_bytes = 0, total_bytes = 0;
    FP_TRY(
        fp_cuda_check(cudaGetDeviceProperties(&properties, card->index), "describe the card", err));
    FP_TRY(fp_cuda_check(cudaMemGetInfo(&free_bytes, &total_bytes), "measure the card", err));
    int64_t used_bytes = (int64_t)(total_bytes - free_bytes);
    snprintf(target->name, sizeof target->name, "%s", properties.name);
    target->compute_capability = 10 * properties.major + properties.minor;
    target->cudnn_version = (int64_t)card->cudnn->cudnnGetVersion();
    target->memory_bytes = (int64_t)total_bytes;
    target->context_bytes = used_bytes <= MOST_CONTEXT_BYTES ? used_bytes : FP_NO_SIZE;
    target->basis = FP_BASIS_QUERIED;
    return FP_OK;
}

fp_status fp_card_probe(fp_card *card, fp_probe **probe, fp_error *err)
{
    static const fp_conv_problem sample = {FP_F32, 1,    false, false, 1,   64, 64,
                                           1,      {64}, {62},  {3},   {1}, {1}};
    FP_TRY(fp_card_load(card, FP_USES_CUBLAS | FP_USES_CUDNN, err));
    FP_TRY(multiply_once(card, err));
    card_probe found = {{{conv_workspace}, .close = free}, card->cudnn};
    if (conv_workspace(&found.probe.oracle, &sample) < 0)
        return fp_fail(err, FP_DEVICE, "cuDNN answers no query");
    FP_TRY(measure(card, &found.probe.target, err));
    card_probe *kept = malloc(sizeof *kept);
    if (!kept)
        return fp_fail(err, FP_NO_MEMORY, "out of memory");
    *kept = found;
    *probe = &kept->probe;
    return FP_OK;
}
