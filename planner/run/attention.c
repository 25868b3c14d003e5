/* What attention takes inside. */
#include "planner/run/workspace.h"

void fp_describe_attention(fp_call *call)
{
    fp_tensor q = fp_call_input(call, 0), k = fp_call_input(call, 1);
    if (!call->options->math_attention || !q.count || !k.count || q.rank < 2 || k.rank < 2)
        return;
    int64_t scores = fp_mul_sat(q.count / q.dims[q.rank - 1], k.dims[k.rank - 2]);
    fp_call_take(call, fp_dtype_bytes(FP_F32, scores), "attention scores", FP_BASIS_ESTIMATED);
}
