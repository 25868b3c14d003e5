/* cuDNN as loaded, with one set of descriptors. Hold the card's lock to use it from a lane. */
#ifndef FP_EXEC_CUDA_CUDNN_H
#define FP_EXEC_CUDA_CUDNN_H

#include <cudnn.h>

#include "exec/cuda/card.h"
#include "planner/run/target.h"

#define FP_CUDNN_FUNCTIONS(X)                  \
    X(cudnnCreate)                             \
    X(cudnnDestroy)                            \
    X(cudnnSetStream)                          \
    X(cudnnGetErrorString)                     \
    X(cudnnCreateTensorDescriptor)             \
    X(cudnnCreateFilterDescriptor)             \
    X(cudnnCreateConvolutionDescriptor)        \
    X(cudnnDestroyTensorDescriptor)            \
    X(cudnnDestroyFilterDescriptor)            \
    X(cudnnDestroyConvolutionDescriptor)       \
    X(cudnnSetTensorNdDescriptorEx)            \
    X(cudnnSetFilterNdDescriptor)              \
    X(cudnnSetConvolutionNdDescriptor)         \
    X(cudnnSetConvolutionGroupCount)           \
    X(cudnnSetConvolutionMathType)             \
    X(cudnnGetConvolutionForwardAlgorithm_v7)  \
    X(cudnnGetConvolutionForwardWorkspaceSize) \
    X(cudnnBackendCreateDescriptor)            \
    X(cudnnBackendSetAttribute)                \
    X(cudnnBackendGetAttribute)                \
    X(cudnnBackendFinalize)                    \
    X(cudnnBackendDestroyDescriptor)           \
    X(cudnnGetVersion)                         \
    X(cudnnConvolutionForward)

struct fp_cudnn {
    FP_CUDNN_FUNCTIONS(FP_DECLARE)
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t conv;
};

/* The workspace of the engine that PyTorch would be given; FP_NO_SIZE if there is none. */
int64_t fp_cudnn_workspace(const struct fp_cudnn *cudnn, const fp_conv_problem *problem);

#endif
