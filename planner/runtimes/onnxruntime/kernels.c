/* What onnxruntime's CPU kernels allocate besides their results. */
#include "ops/op.h"
#include "planner/run/workspace.h"

static void take_results(fp_call *call, int64_t count, int64_t each_bytes)
{
    fp_call_take(call, fp_mul_sat(count, each_bytes), "intermediate result", FP_BASIS_ESTIMATED);
}

/* Forward, columns are unfolded a few at a time unless filters outnumber positions. */
static void describe_convolution(fp_call *call)
{
    fp_conv_problem p;
    if (!fp_conv_problem_of(call, &p) || (fp_conv_is_pointwise(&p) && !p.is_transposed))
        return;
    if (p.is_transposed || call->options->im2col ||
        p.output_channels / p.groups > fp_count(p.output, p.axes))
        fp_call_take(call, fp_dtype_bytes(p.dtype, fp_conv_columns(&p)), "im2col columns",
                     FP_BASIS_ESTIMATED);
}

/* Any axis but the last is transposed there and back. */
static void describe_softmax(fp_call *call)
{
    fp_tensor x = fp_call_input(call, 0);
    int64_t axis = fp_attr_int(call->node, "axis", -1);
    if (call->node->version >= 13 && axis != -1 && axis != x.rank - 1)
        fp_call_take(call, fp_mul_sat(x.size_bytes, 2), "transposed copies", FP_BASIS_ESTIMATED);
}

/* Each branch is masked by the condition, and the two are then merged. */
static void describe_where(fp_call *call)
{
    fp_tensor condition = fp_call_input(call, 0);
    for (int i = 1; i <= 2; i++) {
        fp_tensor branch = fp_call_input(call, i);
        int64_t count = 1;
        for (int back = 1; back <= condition.rank || back <= branch.rank; back++)
            count = fp_mul_sat(
                count, fp_max(back <= condition.rank ? condition.dims[condition.rank - back] : 1,
                              back <= branch.rank ? branch.dims[branch.rank - back] : 1));
        fp_call_take(call, fp_dtype_bytes(branch.dtype, count), "masked branches",
                     FP_BASIS_ESTIMATED);
    }
}

/* The product is made apart and then copied out. Later operands are copied and transposed. */
static void describe_einsum(fp_call *call)
{
    take_results(call, 1, fp_call_output(call, 0).size_bytes);
    for (int i = 1; i < call->node->input_count; i++)
        take_results(call, 2, fp_call_input(call, i).size_bytes);
}

/* Each direction works out its gates for all time steps at once. Two are joined at the end. */
static void describe_recurrent(fp_call *call)
{
    fp_tensor x = fp_call_input(call, 0), w = fp_call_input(call, 1);
    if (x.rank != 3 || w.rank != 3 || !x.count || !w.count)
        return;
    int64_t gates = fp_mul_sat(fp_count(x.dims, 2), fp_count(w.dims, 2));
    fp_call_take(call, fp_dtype_bytes(x.dtype, gates), "recurrent gates", FP_BASIS_ESTIMATED);
    take_results(call, w.dims[0] > 1, fp_call_output(call, 0).size_bytes);
}

/* How many tensors of its result's size a node holds on the way. Most of these operators have no
 * kernel, and run as the functions that define them. */
static int count_stages(const fp_node *node)
{
    static const struct {
        const char *type;
        int least_inputs, stages;
    } staged[] = {
        {"HardSwish", 1, 1},
        {"Mish", 1, 1},
        {"Swish", 1, 1},
        {"LRN", 1, 1},
        {"GroupNormalization", 1, 2},
        {"MeanVarianceNormalization", 1, 3},
        {"Max", 3, 1},
        {"Mean", 3, 1},
        {"Min", 3, 1},
        {"Sum", 3, 1},
    };
    for (size_t i = 0; i < FP_COUNT(staged); i++)
        if (fp_node_is(node, staged[i].type) && node->input_count >= staged[i].least_inputs)
            return staged[i].stages;
    return 0;
}

void fp_describe_onnxruntime(fp_call *call)
{
    const fp_node *node = call->node;
    fp_op_kind kind = node->op->kind;
    if (kind == FP_KIND_CONV)
        describe_convolution(call);
    else if (kind == FP_KIND_ATTENTION)
        fp_describe_scores(call);
    else if (kind == FP_KIND_SOFTMAX)
        describe_softmax(call);
    else if (fp_node_is(node, "Where"))
        describe_where(call);
    else if (fp_node_is(node, "Einsum"))
        describe_einsum(call);
    else if (fp_node_is(node, "LSTM") || fp_node_is(node, "GRU") || fp_node_is(node, "RNN"))
        describe_recurrent(call);
    else if (count_stages(node))
        take_results(call, count_stages(node), fp_call_output(call, 0).size_bytes);
}
