/* The `torch` runtime: eager PyTorch on a CUDA card. */
#include "ops/op.h"
#include "planner/run/program.h"

static void describe(fp_call *call)
{
    fp_kernel_class kernel = call->node->op->kernel;
    if (kernel == FP_KERNEL_CONV || kernel == FP_KERNEL_CONV_TRANSPOSE)
        fp_describe_convolution(call);
    else if (kernel == FP_KERNEL_ATTENTION)
        fp_describe_attention(call);
    else if (kernel == FP_KERNEL_PRODUCT)
        call->workspace.calls_blas = true;
}

const fp_runtime_model fp_torch_runtime = {
    .name = "torch",
    .alignment_bytes = 512,
    .uses_card = true,
    .describe = describe,
};
