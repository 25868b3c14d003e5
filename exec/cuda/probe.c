/* Asks a card for its figures, and cuDNN for the workspace of convolutions. */
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "exec/probe.h"
#include "ir/size.h"

/* A card with more than this in use is running something else too. */
#define MOST_CONTEXT_BYTES (3 * FP_GIB / 2)

enum { MOST_ALGORITHMS = 16 };

typedef struct {
    fp_probe card;
    cublasHandle_t cublas;
    cudnnHandle_t cudnn;
    cudnnTensorDescriptor_t input, output;
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
} probe;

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

static bool describe(const probe *self, const fp_conv_problem *p)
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
        return !cudnnSetTensorNdDescriptorEx(self->input, format, data, g.axes + 2, g.input) &&
               !cudnnSetTensorNdDescriptorEx(self->output, format, data, g.axes + 2, g.output) &&
               !cudnnSetFilterNdDescriptor(self->filter, data, format, g.axes + 2, g.filter) &&
               !cudnnSetConvolutionNdDescriptor(self->convolution, g.axes, g.padding, g.stride,
                                                g.dilation, CUDNN_CROSS_CORRELATION,
                                                types[i].sums) &&
               !cudnnSetConvolutionGroupCount(self->convolution, (int)p->groups) &&
               !cudnnSetConvolutionMathType(self->convolution, data != types[i].sums
                                                                   ? CUDNN_TENSOR_OP_MATH
                                                                   : CUDNN_DEFAULT_MATH);
    }
    return false;
}

static int64_t forward_workspace(const probe *self)
{
    cudnnConvolutionFwdAlgoPerf_t choices[MOST_ALGORITHMS];
    int count = 0;
    if (cudnnGetConvolutionForwardAlgorithm_v7(self->cudnn, self->input, self->filter,
                                               self->convolution, self->output, MOST_ALGORITHMS,
                                               &count, choices))
        return FP_NO_SIZE;
    for (int i = 0; i < count; i++)
        if (choices[i].status == CUDNN_STATUS_SUCCESS)
            return (int64_t)choices[i].memory;
    return FP_NO_SIZE;
}

static int64_t transposed_workspace(const probe *self)
{
    cudnnConvolutionBwdDataAlgoPerf_t choices[MOST_ALGORITHMS];
    int count = 0;
    if (cudnnGetConvolutionBackwardDataAlgorithm_v7(self->cudnn, self->filter, self->output,
                                                    self->convolution, self->input, MOST_ALGORITHMS,
                                                    &count, choices))
        return FP_NO_SIZE;
    for (int i = 0; i < count; i++)
        if (choices[i].status == CUDNN_STATUS_SUCCESS)
            return (int64_t)choices[i].memory;
    return FP_NO_SIZE;
}

static int64_t conv_workspace(const fp_oracle *oracle, const fp_conv_problem *problem)
{
    const probe *self = (const probe *)oracle;
    if (!describe(self, problem))
        return FP_NO_SIZE;
    return problem->is_transposed ? transposed_workspace(self) : forward_workspace(self);
}

static void close_card(void *card)
{
    probe *self = card;
    cudnnDestroyConvolutionDescriptor(self->convolution);
    cudnnDestroyFilterDescriptor(self->filter);
    cudnnDestroyTensorDescriptor(self->output);
    cudnnDestroyTensorDescriptor(self->input);
    if (self->cudnn)
        cudnnDestroy(self->cudnn);
    if (self->cublas)
        cublasDestroy(self->cublas);
    free(self);
}

/* The libraries load their kernels on first use, so each is given something to do. */
static const char *start_libraries(probe *self)
{
    enum { SIDE = 64 };
    const float one = 1, zero = 0;
    float *matrices = NULL;
    if (cublasCreate(&self->cublas) || cudaMalloc((void **)&matrices, 2 * sizeof one * SIDE * SIDE))
        return "cuBLAS does not start";
    cudaMemset(matrices, 0, sizeof one * SIDE * SIDE);
    cublasSgemm(self->cublas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, matrices, SIDE,
                matrices, SIDE, &zero, matrices + SIDE * SIDE, SIDE);
    cudaFree(matrices);
    if (cudnnCreate(&self->cudnn) || cudnnCreateTensorDescriptor(&self->input) ||
        cudnnCreateTensorDescriptor(&self->output) || cudnnCreateFilterDescriptor(&self->filter) ||
        cudnnCreateConvolutionDescriptor(&self->convolution))
        return "cuDNN does not start";
    const fp_conv_problem sample = {FP_F32, 1,      false,      false, 1,   SIDE, SIDE,
                                    1,      {SIDE}, {SIDE - 2}, {3},   {1}, {1}};
    return conv_workspace(&self->card.oracle, &sample) < 0 ? "cuDNN answers no query" : NULL;
}

static const char *measure(int device_index, fp_target *target)
{
    struct cudaDeviceProp properties;
    size_t free_bytes = 0, total_bytes = 0;
    if (cudaGetDeviceProperties(&properties, device_index) ||
        cudaMemGetInfo(&free_bytes, &total_bytes))
        return cudaGetErrorString(cudaGetLastError());
    int64_t used_bytes = (int64_t)(total_bytes - free_bytes);
    snprintf(target->name, sizeof target->name, "%s", properties.name);
    target->compute_capability = 10 * properties.major + properties.minor;
    target->cudnn_version = (int64_t)cudnnGetVersion();
    target->memory_bytes = (int64_t)total_bytes;
    target->context_bytes = used_bytes <= MOST_CONTEXT_BYTES ? used_bytes : FP_NO_SIZE;
    target->basis = FP_BASIS_QUERIED;
    return NULL;
}

__attribute__((visibility("default"))) fp_probe_opener foldplan_cuda_probe;

const char *foldplan_cuda_probe(int device_index, fp_probe **card)
{
    cudaError_t status = cudaSetDevice(device_index);
    if (status != cudaSuccess)
        return cudaGetErrorString(status);
    probe *self = calloc(1, sizeof *self);
    if (!self)
        return "out of memory";
    self->card = (fp_probe){{conv_workspace}, .close = close_card};
    const char *problem = start_libraries(self);
    if (!problem)
        problem = measure(device_index, &self->card.target);
    if (problem)
        close_card(self);
    else
        *card = &self->card;
    return problem;
}
