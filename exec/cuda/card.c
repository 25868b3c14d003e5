/* Opens a card, and offers the back end's entry points. */
#include "exec/cuda/card.h"

#include <stdlib.h>

#include "planner/fold/schedule.h"

enum { TURING = 75 };

fp_status fp_cuda_check(cudaError_t result, const char *doing, fp_error *err)
{
    if (result == cudaSuccess)
        return FP_OK;
    return fp_fail(err, FP_DEVICE, "CUDA failed to %s: %s", doing, cudaGetErrorString(result));
}

static fp_status find_card(int index, fp_error *err)
{
    int driver = 0, count = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        return fp_fail(err, FP_UNSUPPORTED, "this machine has no NVIDIA driver, so no CUDA GPU");
    cudaError_t result = cudaGetDeviceCount(&count);
    if (result == cudaErrorNoDevice || result == cudaErrorStubLibrary)
        return fp_fail(err, FP_UNSUPPORTED, "this machine has no CUDA GPU");
    if (result == cudaErrorInsufficientDriver)
        return fp_fail(err, FP_DEVICE,
                       "the NVIDIA driver supports CUDA %d.%d, but this foldplan needs %d",
                       driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    FP_TRY(fp_cuda_check(result, "start", err));
    if (index >= count)
        return fp_fail(err, FP_DEVICE, "there is no GPU %d; this machine has %d", index, count);
    int major = 0, minor = 0;
    cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, index);
    FP_TRY(fp_cuda_check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index),
                         "describe the card", err));
    if (10 * major + minor < TURING)
        return fp_fail(err, FP_DEVICE,
                       "GPU %d has compute capability %d.%d, but foldplan needs 7.5", index, major,
                       minor);
    return FP_OK;
}

/* Choosing a card changes the thread's current one, which a caller such as PyTorch relies on. The
 * runtime could only put it back by making a context there, so the driver is asked. */
static void note_callers_context(fp_card *card)
{
    int (*get_context)(void **context);
    const fp_import imports[] = {{"cuCtxGetCurrent", &get_context},
                                 {"cuCtxSetCurrent", &card->set_context}};
    fp_error unused;
    if (fp_library_open("libcuda.so.1", imports, FP_COUNT(imports), &unused) != FP_OK ||
        get_context(&card->callers_context) != 0)
        card->set_context = NULL;
}

/* Our context stays: a program that calls the library may be using it too. */
static void close_card(void *resource)
{
    fp_card *card = resource;
    fp_cublas_close(card);
    fp_cudnn_close(card);
    fp_meter_close(card->meter);
    if (card->set_context)
        card->set_context(card->callers_context);
    pthread_mutex_destroy(&card->lock);
    free(card);
}

static fp_status open_card(int index, fp_card **opened, fp_error *err)
{
    FP_TRY(find_card(index, err));
    fp_card *card = malloc(sizeof *card);
    if (!card)
        return fp_fail(err, FP_NO_MEMORY, "out of memory");
    *card = (fp_card){index, PTHREAD_MUTEX_INITIALIZER, fp_meter_open(index)};
    note_callers_context(card);
    fp_status status = fp_cuda_check(cudaSetDevice(index), "make a context", err);
    if (status == FP_OK)
        *opened = card;
    else
        close_card(card);
    return status;
}

fp_status fp_card_load(fp_card *card, unsigned libraries, fp_error *err)
{
    if (libraries & FP_USES_CUBLAS && !card->cublas)
        FP_TRY(fp_cublas_open(card, err));
    if (libraries & FP_USES_CUDNN && !card->cudnn)
        FP_TRY(fp_cudnn_open(card, err));
    return FP_OK;
}

static int64_t free_bytes(fp_card *card)
{
    (void)card;
    size_t free, total;
    return cudaMemGetInfo(&free, &total) == cudaSuccess ? (int64_t)free : 0;
}

static int64_t held_bytes(fp_card *card)
{
    return fp_meter_bytes(card->meter);
}

__attribute__((visibility("default"))) const fp_cuda foldplan_cuda = {
    FP_CUDA_INTERFACE, open_card,    close_card,    fp_card_load,  free_bytes,
    held_bytes,        fp_lane_open, fp_lane_close, fp_card_probe,
};
