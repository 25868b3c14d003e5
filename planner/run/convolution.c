/* What a convolution takes inside on a card. */
#include "planner/run/workspace.h"

void fp_describe_convolution(fp_call *call)
{
    fp_tensor x = fp_call_input(call, 0), w = fp_call_input(call, 1), y = fp_call_output(call, 0);
    if (!x.count || !w.count || !y.count || w.rank < 3 || y.rank < 3)
        return;
    fp_call_make_outputs(call);
    int64_t taps = w.count / w.dims[0], positions = y.count / y.dims[0] / y.dims[1];
    if (call->options->im2col)
        fp_call_take(call, fp_dtype_bytes(x.dtype, fp_mul_sat(taps, positions)), "im2col columns",
                     FP_BASIS_EXACT);
    else if (taps > w.dims[1] && w.dims[1] > 1)
        fp_call_take(call, fp_add_sat(x.size_bytes, fp_add_sat(w.size_bytes, y.size_bytes)),
                     "cuDNN's change of layout", FP_BASIS_ESTIMATED);
}
