/* Operators that have no kernel for their dtype. One that ONNX defines by a function is replaced
 * by that. Most others have none for float16 on the CPU, and run in float32 between casts. */
#include <string.h>

#include "planner/runtimes/onnxruntime/optimize.h"
#include "planner/runtimes/onnxruntime/pattern.h"

static bool is_half(const fp_value *tensor)
{
    return tensor && tensor->type.dtype == FP_F16;
}

static bool reads_halves(const fp_node *kernel)
{
    for (int i = 0; i < kernel->input_count; i++)
        if (is_half(kernel->inputs[i].value))
            return true;
    return false;
}

bool fp_ort_has_cpu_kernel(const fp_node *kernel)
{
    return !reads_halves(kernel) ||
           fp_ort_is(kernel,
                     "Attention Cast CastLike Clip Compress Concat DequantizeLinear Dropout Expand "
                     "Flatten Gather GatherBlockQuantized GatherElements GatherND "
                     "GroupQueryAttention Identity If IsInf IsNaN LayerNormalization Loop "
                     "MatMulNBits Max Min Mod QuantizeLinear RMSNormalization Reshape "
                     "RotaryEmbedding Round Scan ScatterElements ScatterND Shape Sign "
                     "SimplifiedLayerNormalization SkipLayerNormalization "
                     "SkipSimplifiedLayerNormalization Slice Split Squeeze Transpose Unsqueeze "
                     "custom");
}

/* Bodies are in the notation of pattern.h. A reduction is of the last axis. */
static const struct {
    const char *type;
    int since;
    bool is_for_halves; /* there is a kernel for other dtypes, and on a card */
    const char *body;
} functions[] = {
    {"Gelu", 20, true, "Mul(Mul(k,x),Add(k,Erf(Div(x,k))))"},
    {"GroupNormalization", 18, false,
     "Add(Mul(Div(Sub(x,ReduceMean(x)),ReduceMean(Mul(x,x))),k),k)"},
    {"HardSigmoid", 18, true, "Max(Min(Add(Mul(x,k),k),k),k)"},
    {"HardSwish", 14, false, "Mul(x,HardSigmoid(x))"},
    {"LeakyRelu", 16, true, "Where(Less(x,k),Mul(k,x),x)"},
    {"LogSoftmax", 13, true, "Sub(d=Sub(x,ReduceMax(x)),ReduceSum(Exp(d)))"},
    {"Mish", 18, false, "Mul(x,Tanh(Softplus(x)))"},
    {"Relu", 18, true, "Max(x,k)"},
    {"Softmax", 13, true, "Div(e=Exp(Sub(x,ReduceMax(x))),ReduceSum(e))"},
    {"Swish", 24, false, "Mul(x,Sigmoid(Mul(k,x)))"},
};

typedef struct {
    fp_ort_session *session;
    const fp_node *caller;
    fp_ort_match names;
    const char *at;
} expansion;

static fp_value *result_for(const expansion *e, const char *type)
{
    const fp_value *like = e->caller->outputs[0];
    fp_ort_axis axes[FP_MAX_RANK];
    if (strncmp(type, "Reduce", 6) != 0 || like->type.rank < 1)
        return fp_ort_tensor_like(e->session, like,
                                  strcmp(type, "Less") == 0 ? FP_BOOL : like->type.dtype);
    memcpy(axes, fp_ort_of(like)->axes, (size_t)like->type.rank * sizeof *axes);
    axes[like->type.rank - 1] = (fp_ort_axis){1, fp_dim_of(1), 1};
    return fp_ort_reshaped(e->session, like, like->type.rank, axes);
}

static fp_value *build(expansion *e)
{
    fp_ort_session *s = e->session;
    char letter = *e->at;
    if (letter >= 'a') {
        e->at++;
        if (*e->at == '=') {
            e->at++;
            FP_ORT_NAMED(e->names, letter) = build(e);
        }
        return FP_ORT_NAMED(e->names, letter);
    }
    const char *type = fp_strndup(s->arena, e->at, strcspn(e->at, "("));
    fp_values inputs = {0};
    for (e->at += strlen(type); *e->at++ != ')';) {
        fp_value *input = build(e);
        FP_PUSH(s->arena, inputs, input);
    }
    fp_node *kernel = fp_ort_add(s, type, inputs, result_for(e, type));
    kernel->version = e->caller->version;
    return kernel->outputs[0];
}

static bool expand(fp_ort_session *s, fp_node *kernel, const void *context)
{
    (void)context;
    for (size_t i = 0; i < FP_COUNT(functions); i++) {
        if (!fp_node_is(kernel, functions[i].type) || kernel->version < functions[i].since ||
            !fp_node_output(kernel, 0) ||
            (functions[i].is_for_halves && (s->uses_card || !reads_halves(kernel))))
            continue;
        expansion e = {s, kernel, .at = functions[i].body};
        fp_value *number = fp_ort_reshaped(s, kernel->outputs[0], 0, NULL);
        *fp_ort_of(number) = (fp_ort_facts){.size_bytes = fp_dtype_bytes(number->type.dtype, 1),
                                            .is_constant = true};
        FP_ORT_NAMED(e.names, 'x') = kernel->inputs[0].value;
        FP_ORT_NAMED(e.names, 'k') = number;
        fp_node_set_output(build(&e)->producer, 0, kernel->outputs[0]);
        fp_ort_prune(s, kernel);
        return true;
    }
    return false;
}

/* A body may call another function. */
bool fp_ort_expand_functions(fp_ort_session *s)
{
    if (!fp_ort_apply(s, expand, NULL))
        return false;
    fp_ort_apply(s, expand, NULL);
    return true;
}

/* A kernel that could take float16 does not if all its neighbours run in float32. */
static bool is_isolated(const fp_node *kernel, const bool *is_widened)
{
    bool has_maker = false, makes_halves = false;
    for (int i = 0; i < kernel->input_count; i++) {
        const fp_value *input = kernel->inputs[i].value;
        has_maker |= input && input->producer;
        if (is_half(input) && input->producer && !is_widened[input->producer->id])
            return false;
    }
    for (int i = 0; i < kernel->output_count; i++) {
        const fp_value *output = kernel->outputs[i];
        if (output && output->is_output)
            return false;
        makes_halves |= is_half(output);
        for (const fp_use *use = is_half(output) ? output->uses : NULL; use; use = use->next)
            if (!is_widened[use->node->id])
                return false;
    }
    return has_maker && makes_halves && reads_halves(kernel) &&
           !fp_ort_is(kernel, "If Loop Scan custom");
}

/* A cast down and a cast up cancel. */
static fp_value *widened(fp_ort_session *s, fp_value *half)
{
    fp_ort_facts *facts = fp_ort_of(half);
    if (fp_ort_is(half->producer, "Cast") && half->producer->inputs[0].value->type.dtype == FP_F32)
        return half->producer->inputs[0].value;
    if (!facts->twin) {
        facts->twin = fp_ort_tensor_like(s, half, FP_F32);
        fp_ort_add(s, "Cast", FP_ORT_INPUTS(half), facts->twin);
    }
    return facts->twin;
}

static bool widen(fp_ort_session *s, fp_node *kernel, const void *context)
{
    const bool *is_widened = context;
    if (!is_widened[kernel->id])
        return false;
    for (int i = 0; i < kernel->input_count; i++)
        if (is_half(kernel->inputs[i].value))
            fp_node_set_input(kernel, i, widened(s, kernel->inputs[i].value));
    for (int i = 0; i < kernel->output_count; i++) {
        fp_value *half = kernel->outputs[i];
        if (!is_half(half))
            continue;
        fp_node_set_output(kernel, i, fp_ort_tensor_like(s, half, FP_F32));
        if (fp_value_is_read(half))
            fp_ort_add(s, "Cast", FP_ORT_INPUTS(kernel->outputs[i]), half);
    }
    return true;
}

static bool drop_cast(fp_ort_session *s, fp_node *kernel, const void *context)
{
    (void)context;
    if (!fp_node_is(kernel, "Cast") || !kernel->outputs[0])
        return false;
    fp_value *input = kernel->inputs[0].value, *output = kernel->outputs[0];
    if (!fp_value_is_read(output)) {
        fp_ort_prune(s, kernel);
        return true;
    }
    fp_node *maker = input->producer;
    if (!is_half(input) || output->type.dtype != FP_F32 || !fp_ort_is(maker, "Cast") ||
        maker->inputs[0].value->type.dtype != FP_F32)
        return false;
    fp_node_set_input(kernel, 0, maker->inputs[0].value);
    fp_ort_prune(s, maker);
    fp_ort_bypass(s, output, kernel->inputs[0].value);
    return true;
}

bool fp_ort_widen_halves(fp_ort_session *s)
{
    bool *is_widened = FP_NEW(s->arena, bool, s->graph->model->node_ids);
    FP_EACH_NODE (kernel, s->graph)
        is_widened[kernel->id] = !fp_ort_has_cpu_kernel(kernel);
    FP_EACH_NODE (kernel, s->graph)
        is_widened[kernel->id] = is_widened[kernel->id] || is_isolated(kernel, is_widened);
    if (!fp_ort_apply(s, widen, is_widened))
        return false;
    fp_ort_apply(s, drop_cast, NULL);
    return true;
}

/* A weight that only one kernel reads is converted once, on loading. */
static bool widen_weight(fp_ort_session *s, fp_node *kernel, const void *context)
{
    (void)context;
    fp_value *weight = fp_node_is(kernel, "Cast") ? kernel->inputs[0].value : NULL;
    if (!fp_ort_is_constant(weight) || fp_ort_of(weight)->twin != kernel->outputs[0] ||
        !fp_value_only_reader(kernel->outputs[0]))
        return false;
    fp_ort_facts *facts = fp_ort_of(kernel->outputs[0]);
    facts->is_constant = facts->is_rewritten = true;
    fp_node_set_output(kernel, 0, NULL);
    fp_ort_prune(s, kernel);
    return true;
}

bool fp_ort_widen_weights(fp_ort_session *s)
{
    return fp_ort_apply(s, widen_weight, NULL);
}
