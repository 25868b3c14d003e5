/* Convolutions, through cuDNN. */
#include "exec/cuda/cudnn.h"

#include <stdlib.h>

#include "base/size.h"

/* Nothing tells cuDNN how a workspace is aligned, so it gets what cudaMalloc would give. */
enum { WORKSPACE_ALIGNMENT = 256 };

/* Calls a function of `self`, and returns if it fails. */
#define TRY_CUDNN(function, ...) FP_TRY(check(self, self->function(__VA_ARGS__), #function, err))

static fp_status check(const struct fp_cudnn *self, cudnnStatus_t result, const char *function,
                       fp_error *err)
{
    if (result == CUDNN_STATUS_SUCCESS)
        return FP_OK;
    return fp_fail(err, FP_DEVICE, "%s failed: %s", function, self->cudnnGetErrorString(result));
}

static fp_status start(struct fp_cudnn *self, fp_error *err)
{
    const fp_import imports[] = {FP_CUDNN_FUNCTIONS(FP_IMPORT)};
    FP_TRY(fp_library_open("libcudnn.so." FP_QUOTE(CUDNN_MAJOR), imports, FP_COUNT(imports), err));
    TRY_CUDNN(cudnnCreate, &self->handle);
    TRY_CUDNN(cudnnCreateTensorDescriptor, &self->x);
    TRY_CUDNN(cudnnCreateTensorDescriptor, &self->y);
    TRY_CUDNN(cudnnCreateFilterDescriptor, &self->w);
    TRY_CUDNN(cudnnCreateConvolutionDescriptor, &self->conv);
    return FP_OK;
}

fp_status fp_cudnn_open(fp_card *card, fp_error *err)
{
    if (!(card->cudnn = calloc(1, sizeof *card->cudnn)))
        return fp_fail(err, FP_NO_MEMORY, "out of memory");
    fp_status status = start(card->cudnn, err);
    if (status != FP_OK)
        fp_cudnn_close(card);
    return status;
}

void fp_cudnn_close(fp_card *card)
{
    struct fp_cudnn *self = card->cudnn;
    if (self && self->handle) { /* the descriptors may be NULL */
        self->cudnnDestroyConvolutionDescriptor(self->conv);
        self->cudnnDestroyFilterDescriptor(self->w);
        self->cudnnDestroyTensorDescriptor(self->y);
        self->cudnnDestroyTensorDescriptor(self->x);
        self->cudnnDestroy(self->handle);
    }
    free(self);
    card->cudnn = NULL;
}

static fp_status describe(const struct fp_cudnn *self, const fp_conv *c, fp_error *err)
{
    enum { RANK = 2 + FP_CONV_MAX_SPACE };
    /* cuDNN wants two spatial axes at least, so a lone one is given a second of size 1. */
    int space = c->space < 2 ? 2 : c->space;
    int x[RANK] = {(int)c->n, (int)(c->groups * c->c), 1, 1};
    int w[RANK] = {(int)(c->groups * c->m), (int)c->c, 1, 1};
    int y[RANK] = {(int)c->n, w[0], 1, 1};
    int pads[FP_CONV_MAX_SPACE] = {0}, strides[FP_CONV_MAX_SPACE] = {1},
        dilations[FP_CONV_MAX_SPACE] = {1};
    for (int i = 0, at = space - c->space; i < c->space; i++, at++) {
        x[2 + at] = (int)c->in[i];
        w[2 + at] = (int)c->kernel[i];
        y[2 + at] = (int)c->out[i];
        strides[at] = (int)c->strides[i];
        dilations[at] = (int)c->dilations[i];
    }
    cudnnDataType_t type = c->dtype == FP_F32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
    TRY_CUDNN(cudnnSetTensorNdDescriptorEx, self->x, CUDNN_TENSOR_NCHW, type, 2 + space, x);
    TRY_CUDNN(cudnnSetTensorNdDescriptorEx, self->y, CUDNN_TENSOR_NCHW, type, 2 + space, y);
    TRY_CUDNN(cudnnSetFilterNdDescriptor, self->w, type, CUDNN_TENSOR_NCHW, 2 + space, w);
    TRY_CUDNN(cudnnSetConvolutionNdDescriptor, self->conv, space, pads, strides, dilations,
              CUDNN_CROSS_CORRELATION, type);
    TRY_CUDNN(cudnnSetConvolutionGroupCount, self->conv, (int)c->groups);
    TRY_CUDNN(cudnnSetConvolutionMathType, self->conv, CUDNN_FMA_MATH); /* no TF32 */
    return FP_OK;
}

/* cuDNN's favourite among those whose workspace fits. Winograd and FFT are passed over: they round
 * far worse, and spread one NaN over its neighbours. The implicit product needs no workspace. */
static cudnnConvolutionFwdAlgo_t choose_algorithm(const struct fp_cudnn *self,
                                                  int64_t workspace_bytes)
{
    cudnnConvolutionFwdAlgoPerf_t ranking[2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int count = 0;
    if (self->cudnnGetConvolutionForwardAlgorithm_v7(self->handle, self->x, self->w, self->conv,
                                                     self->y, FP_COUNT(ranking), &count,
                                                     ranking) != CUDNN_STATUS_SUCCESS)
        count = 0;
    for (int i = 0; i < count; i++) {
        size_t bytes;
        if (ranking[i].status == CUDNN_STATUS_SUCCESS &&
            ranking[i].algo <= CUDNN_CONVOLUTION_FWD_ALGO_DIRECT &&
            self->cudnnGetConvolutionForwardWorkspaceSize(self->handle, self->x, self->w,
                                                          self->conv, self->y, ranking[i].algo,
                                                          &bytes) == CUDNN_STATUS_SUCCESS &&
            bytes <= (size_t)workspace_bytes)
            return ranking[i].algo;
    }
    return CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
}

static fp_status convolve(const fp_lane *lane, const fp_conv *c, fp_error *err)
{
    const struct fp_cudnn *self = lane->card->cudnn;
    TRY_CUDNN(cudnnSetStream, self->handle, lane->stream);
    FP_TRY(describe(self, c, err));
    TRY_CUDNN(cudnnConvolutionForward, self->handle, fp_cuda_scalar(c->dtype, 1), self->x, c->x,
              self->w, c->w, self->conv, choose_algorithm(self, c->workspace_bytes), c->workspace,
              (size_t)c->workspace_bytes, fp_cuda_scalar(c->dtype, 0), self->y, c->y);
    return FP_OK;
}

void fp_cudnn_conv(fp_backend *self, const fp_conv *conv)
{
    fp_lane *lane = (fp_lane *)self;
    pthread_mutex_lock(&lane->card->lock);
    int64_t size = fp_dtype_size(conv->dtype) * conv->groups;
    int64_t unaligned_bytes = (int64_t)(-(uintptr_t)conv->workspace % WORKSPACE_ALIGNMENT);
    for (int64_t first = 0; first < conv->n && self->error.status == FP_OK;
         first += FP_MOST_IN_BATCH) {
        fp_conv part = *conv;
        part.workspace += unaligned_bytes;
        part.workspace_bytes = fp_max(part.workspace_bytes - unaligned_bytes, 0);
        part.n = fp_min(conv->n - first, FP_MOST_IN_BATCH);
        part.x += first * size * conv->c * fp_count(conv->in, conv->space);
        part.y += first * size * conv->m * fp_count(conv->out, conv->space);
        self->error.status = convolve(lane, &part, &self->error);
    }
    pthread_mutex_unlock(&lane->card->lock);
}
