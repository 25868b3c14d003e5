/* The loops of the CUDA back end. What maps and casts do to an element is in recipe/formula.h,
 * which the CPU shares. Reductions are repeated maps (recipe/array_math.c). */
#include "exec/cuda/kernels.h"

#include "recipe/formula.h"

enum { THREADS = 256, MOST_BLOCKS = 1 << 16, SIDE = 32 };

/* False if the index is out of range. */
static __device__ bool gather_element(const fp_loop *loop, char *out, const char *data,
                                      const char *index)
{
    int64_t place = FP_ELEMENT(int64_t, index);
    if (place < -loop->extent || place >= loop->extent)
        return false;
    place += (place < 0 ? loop->extent : 0) - loop->first;
    if (place >= 0 && place < loop->count)
        fp_copy_element(loop->size, out, data + place * loop->stride);
    return true;
}

/* The element at position `i` along the last axis, whose arrays are `at`. False on a fault. Callers
 * pass `kind` as a constant, so that only one case is compiled into their loop. */
static __device__ bool loop_element(fp_loop_kind kind, const fp_loop *loop, char *const *at,
                                    int64_t i)
{
    switch (kind) {
    case FP_LOOP_COPY:
        fp_copy_element(loop->size, at[0], at[1]);
        return true;
    case FP_LOOP_IOTA:
        FP_ELEMENT(int64_t, at[0]) = loop->first + i;
        return true;
    case FP_LOOP_CAST:
        return fp_convert(loop->dtype, at[0], loop->from, at[1], loop->rounding);
    case FP_LOOP_MAP:
        return fp_map_element(loop->map, loop->dtype, at[0], at[1], at[2]);
    case FP_LOOP_SELECT:
        fp_copy_element(loop->size, at[0], *at[1] ? at[2] : at[3]);
        return true;
    default:
        return gather_element(loop, at[0], at[1], at[2]);
    }
}

/* A thread an element. Division is far cheaper in 32 bits, which serve whenever the count allows.
 */
template <fp_loop_kind kind, typename count_t>
static __global__ void each_element(const __grid_constant__ fp_loop loop, count_t count,
                                    fp_cuda_fault *fault)
{
    for (count_t i = blockIdx.x * THREADS + threadIdx.x; i < count; i += gridDim.x * THREADS) {
        char *at[FP_LOOP_ARRAYS] = {loop.data[0], loop.data[1], loop.data[2], loop.data[3]};
        count_t rest = i;
        for (int axis = loop.rank - 1; axis >= 0; axis--) {
            count_t size = (count_t)loop.dims[axis], index = axis ? rest % size : rest;
            rest /= size;
            for (int k = 0; k < FP_LOOP_ARRAYS; k++)
                at[k] += (int64_t)index * loop.strides[k][axis];
        }
        if (!loop_element(kind, &loop, at, (int64_t)i)) /* an iota has one axis */
            *fault = {1, loop.node};
    }
}

/* A copy of two axes that run opposite ways, through shared memory, so that both its reads and its
 * writes are coalesced. */
template <typename T> static __global__ void transpose(const __grid_constant__ fp_loop loop)
{
    __shared__ T square[SIDE][SIDE + 1];
    int64_t across = (loop.dims[1] + SIDE - 1) / SIDE;
    int64_t row = blockIdx.x / across * SIDE, column = blockIdx.x % across * SIDE;
    int x = threadIdx.x % SIDE;
    for (int y = threadIdx.x / SIDE; y < SIDE; y += THREADS / SIDE)
        if (row + x < loop.dims[0] && column + y < loop.dims[1])
            square[y][x] = ((const T *)(loop.data[1] + (column + y) * loop.strides[1][1]))[row + x];
    __syncthreads();
    for (int y = threadIdx.x / SIDE; y < SIDE; y += THREADS / SIDE)
        if (row + y < loop.dims[0] && column + x < loop.dims[1])
            ((T *)(loop.data[0] + (row + y) * loop.strides[0][0]))[column + x] = square[x][y];
}

static bool launch_transpose(const fp_loop &loop, cudaStream_t stream)
{
    if (loop.rank != 2 || loop.strides[0][1] != loop.size || loop.strides[1][0] != loop.size ||
        loop.size > 8 || loop.dims[0] < SIDE / 4 || loop.dims[1] < SIDE / 4)
        return false;
    int64_t squares = (loop.dims[0] + SIDE - 1) / SIDE * ((loop.dims[1] + SIDE - 1) / SIDE);
    if (squares > INT32_MAX)
        return false;
    auto kernel = loop.size == 1   ? transpose<uint8_t>
                  : loop.size == 2 ? transpose<uint16_t>
                  : loop.size == 4 ? transpose<uint32_t>
                                   : transpose<uint64_t>;
    kernel<<<(unsigned)squares, THREADS, 0, stream>>>(loop);
    return true;
}

template <fp_loop_kind kind>
static void launch(const fp_loop &loop, fp_cuda_fault *fault, cudaStream_t stream)
{
    int64_t count = 1;
    for (int axis = 0; axis < loop.rank; axis++)
        count *= loop.dims[axis];
    unsigned blocks = count / THREADS < MOST_BLOCKS ? (unsigned)(count / THREADS + 1) : MOST_BLOCKS;
    if (count <= INT32_MAX)
        each_element<kind, uint32_t><<<blocks, THREADS, 0, stream>>>(loop, (uint32_t)count, fault);
    else
        each_element<kind, int64_t><<<blocks, THREADS, 0, stream>>>(loop, count, fault);
}

cudaError_t fp_cuda_launch(const fp_loop *loop, fp_cuda_fault *fault, cudaStream_t stream)
{
    static void (*const launchers[])(const fp_loop &, fp_cuda_fault *, cudaStream_t) = {
        launch<FP_LOOP_COPY>, launch<FP_LOOP_IOTA>,   launch<FP_LOOP_CAST>,
        launch<FP_LOOP_MAP>,  launch<FP_LOOP_SELECT>, launch<FP_LOOP_GATHER>};
    if (loop->kind != FP_LOOP_COPY || !launch_transpose(*loop, stream))
        launchers[loop->kind](*loop, fault, stream);
    return cudaGetLastError();
}
