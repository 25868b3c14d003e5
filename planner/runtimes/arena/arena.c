/* The `arena` runtime: a static compiler that picks the order, works in place, and lays all
 * buffers out in one allocation. It calls cuDNN and attention kernels, and fuses nothing. */
#include "ops/op.h"
#include "planner/run/program.h"
#include "planner/runtimes/runtimes.h"

/* Sum and its like add one input after another, so only their first two are safe. */
static bool works_in_place(const fp_node *node, int input)
{
    return fp_node_has(node, FP_ELEMENTWISE) && (input < 2 || node->op->in.most != FP_MANY);
}

static void describe(fp_call *call)
{
    fp_kernel_class kernel = call->node->op->kernel;
    if (kernel == FP_KERNEL_CONV || kernel == FP_KERNEL_CONV_TRANSPOSE)
        fp_describe_convolution(call);
    else if (kernel == FP_KERNEL_ATTENTION && call->options->math_attention)
        fp_describe_scores(call);
    call->workspace.calls_blas = false; /* a compiler's products run without a workspace */
}

const fp_runtime_model fp_arena_runtime = {
    .name = "arena",
    .alignment_bytes = 64,
    .uses_card = true,
    .chooses_order = true,
    .works_in_place = works_in_place,
    .describe = describe,
};
