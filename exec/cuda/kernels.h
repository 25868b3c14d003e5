/* The one entry to our kernels. */
#ifndef FP_EXEC_CUDA_KERNELS_H
#define FP_EXEC_CUDA_KERNELS_H

#include <cuda_runtime_api.h>

#include "recipe/kernel.h"

/* Set by a kernel that meets a value with no defined result. */
typedef struct {
    int has_faulted, node;
} fp_cuda_fault;

#ifdef __cplusplus
extern "C"
#endif
    cudaError_t
    fp_cuda_launch(const fp_loop *loop, fp_cuda_fault *fault, cudaStream_t stream);

#endif
