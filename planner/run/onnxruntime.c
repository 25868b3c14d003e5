/* The `onnxruntime` runtime: its CPU provider, with the arena and optimisations off. */
#include "ops/op.h"
#include "planner/run/program.h"

static void describe(fp_call *call)
{
    if (call->node->op->kernel == FP_KERNEL_ATTENTION)
        fp_describe_scores(call);
    call->workspace.calls_blas = false;
}

const fp_runtime_model fp_onnxruntime = {
    .name = "onnxruntime",
    .alignment_bytes = 64,
    .copies_outputs = true,
    .describe = describe,
};
