/* Asks cuDNN which engine it would run a convolution with, in the way that PyTorch asks: a graph of
 * one operation, the instant heuristic, and the first engine for which a plan can be made. */
#include "base/size.h"
#include "exec/cuda/cudnn.h"

enum { MOST_ENGINES = 16, MOST_DESCRIPTORS = 8 + 2 * MOST_ENGINES, ALIGNMENT_BYTES = 32 };

typedef cudnnBackendDescriptor_t descriptor;

/* After a failure, calls do nothing until `has_failed` is cleared. */
typedef struct {
    const struct fp_cudnn *cudnn;
    const fp_conv_problem *problem;
    cudnnDataType_t data, sums;
    int missing_axes; /* cuDNN has no 1-D convolution, so an axis of size 1 goes in front */
    descriptor made[MOST_DESCRIPTORS];
    int made_count;
    bool has_failed;
} query;

static descriptor create(query *q, cudnnBackendDescriptorType_t type)
{
    descriptor made = NULL;
    q->has_failed = q->has_failed || q->cudnn->cudnnBackendCreateDescriptor(type, &made);
    if (!q->has_failed)
        q->made[q->made_count++] = made;
    return made;
}

static void set(query *q, descriptor d, cudnnBackendAttributeName_t name,
                cudnnBackendAttributeType_t type, int64_t count, const void *values)
{
    q->has_failed =
        q->has_failed || q->cudnn->cudnnBackendSetAttribute(d, name, type, count, values);
}

static void set_number(query *q, descriptor d, cudnnBackendAttributeName_t name, int64_t number)
{
    set(q, d, name, CUDNN_TYPE_INT64, 1, &number);
}

static void set_part(query *q, descriptor d, cudnnBackendAttributeName_t name, descriptor part)
{
    set(q, d, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &part);
}

static void set_scale(query *q, descriptor d, cudnnBackendAttributeName_t name, float scale)
{
    if (q->sums == CUDNN_DATA_DOUBLE)
        set(q, d, name, CUDNN_TYPE_DOUBLE, 1, &(double){scale});
    else
        set(q, d, name, CUDNN_TYPE_FLOAT, 1, &scale);
}

static descriptor finish(query *q, descriptor d)
{
    q->has_failed = q->has_failed || q->cudnn->cudnnBackendFinalize(d);
    return d;
}

static descriptor tensor(query *q, char id, int64_t outer, int64_t channels, const int64_t *sides)
{
    const fp_conv_problem *p = q->problem;
    int rank = 2 + q->missing_axes + p->axes;
    int64_t dims[2 + FP_CONV_AXES] = {outer, channels, 1}, strides[2 + FP_CONV_AXES];
    int64_t stride = p->is_channels_last ? channels : 1;
    for (int axis = 0; axis < p->axes; axis++)
        dims[rank - p->axes + axis] = sides[axis];
    for (int axis = rank - 1; axis >= 2; axis--) {
        strides[axis] = stride;
        stride = fp_mul_sat(stride, dims[axis]);
    }
    strides[1] = p->is_channels_last ? 1 : stride;
    strides[0] = fp_count(dims + 1, rank - 1);
    q->has_failed |= fp_count(dims, rank) == INT64_MAX;

    descriptor d = create(q, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    set(q, d, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &q->data);
    set(q, d, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, rank, dims);
    set(q, d, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, rank, strides);
    set_number(q, d, CUDNN_ATTR_TENSOR_UNIQUE_ID, id);
    set_number(q, d, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, ALIGNMENT_BYTES);
    return finish(q, d);
}

/* The least padding that gives the output its size; the same on both sides where that can. */
static void find_padding(const fp_conv_problem *p, int axis, int64_t *before, int64_t *after)
{
    int64_t reach = fp_add_sat(fp_mul_sat(p->output[axis] - 1, p->stride[axis]),
                               fp_mul_sat(p->kernel[axis] - 1, p->dilation[axis]));
    int64_t missing = fp_max(reach - (p->input[axis] - 1), 0);
    *after = missing - missing / 2;
    *before = p->stride[axis] > 1 ? *after : missing / 2;
}

static descriptor convolution(query *q)
{
    const fp_conv_problem *p = q->problem;
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    int axes = q->missing_axes + p->axes;
    int64_t before[FP_CONV_AXES] = {0}, after[FP_CONV_AXES] = {0};
    int64_t strides[FP_CONV_AXES] = {1}, dilations[FP_CONV_AXES] = {1};
    for (int axis = 0, to = q->missing_axes; axis < p->axes; axis++, to++) {
        find_padding(p, axis, &before[to], &after[to]);
        strides[to] = p->stride[axis];
        dilations[to] = p->dilation[axis];
    }
    descriptor d = create(q, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    set(q, d, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &q->sums);
    set(q, d, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode);
    set_number(q, d, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, axes);
    set(q, d, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, axes, before);
    set(q, d, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, axes, after);
    set(q, d, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, axes, dilations);
    set(q, d, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, axes, strides);
    return finish(q, d);
}

static descriptor operation(query *q)
{
    static const struct {
        cudnnBackendDescriptorType_t type;
        cudnnBackendAttributeName_t input, filter, output, convolution, alpha, beta;
    } directions[] = {
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    };
    const fp_conv_problem *p = q->problem;
    int way = p->is_transposed;
    descriptor d = create(q, directions[way].type);
    set_part(q, d, directions[way].input, tensor(q, 'x', p->batch, p->input_channels, p->input));
    set_part(q, d, directions[way].filter,
             tensor(q, 'w', p->output_channels, p->input_channels / p->groups, p->kernel));
    set_part(q, d, directions[way].output, tensor(q, 'y', p->batch, p->output_channels, p->output));
    set_part(q, d, directions[way].convolution, convolution(q));
    set_scale(q, d, directions[way].alpha, 1);
    set_scale(q, d, directions[way].beta, 0);
    return finish(q, d);
}

/* Fills `engines`, the best first, and returns how many there are. */
static int64_t rank_engines(query *q, descriptor *engines)
{
    const cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_INSTANT;
    descriptor graph = create(q, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    set_part(q, graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, operation(q));
    set(q, graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &q->cudnn->handle);

    descriptor heuristic = create(q, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    set_part(q, heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, finish(q, graph));
    set(q, heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode);
    finish(q, heuristic);
    for (int i = 0; i < MOST_ENGINES; i++)
        engines[i] = create(q, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    int64_t count = 0;
    if (q->has_failed || q->cudnn->cudnnBackendGetAttribute(
                             heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, MOST_ENGINES, &count, engines))
        return 0;
    return fp_min(count, MOST_ENGINES);
}

static int64_t planned_bytes(query *q, descriptor engine)
{
    q->has_failed = false;
    descriptor plan = create(q, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    set(q, plan, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &q->cudnn->handle);
    set_part(q, plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine);
    finish(q, plan);
    int64_t size_bytes = 0, count = 0;
    if (q->has_failed ||
        q->cudnn->cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                           CUDNN_TYPE_INT64, 1, &count, &size_bytes))
        return FP_NO_SIZE;
    return size_bytes;
}

int64_t fp_cudnn_workspace(const struct fp_cudnn *cudnn, const fp_conv_problem *problem)
{
    query q = {cudnn, problem, CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT, problem->axes == 1};
    if (problem->dtype == FP_F16)
        q.data = CUDNN_DATA_HALF;
    else if (problem->dtype == FP_BF16)
        q.data = CUDNN_DATA_BFLOAT16;
    else if (problem->dtype == FP_F64)
        q.data = q.sums = CUDNN_DATA_DOUBLE;
    else if (problem->dtype != FP_F32)
        return FP_NO_SIZE;

    descriptor engines[MOST_ENGINES];
    int64_t count = rank_engines(&q, engines), size_bytes = FP_NO_SIZE;
    for (int i = 0; i < count && size_bytes == FP_NO_SIZE; i++)
        size_bytes = planned_bytes(&q, engines[i]);
    while (q.made_count)
        cudnn->cudnnBackendDestroyDescriptor(q.made[--q.made_count]);
    return size_bytes;
}
