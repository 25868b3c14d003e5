/* Asks a card for its figures, and cuDNN for the workspace of convolutions. */
#include "exec/probe.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/size.h"
#include "exec/cuda/cudnn.h"
#include "planner/fold/schedule.h"

/* A card with more than this in use is running something else too. */
#define MOST_CONTEXT_BYTES (3 * FP_GIB / 2)

typedef struct {
    fp_probe probe;
    const struct fp_cudnn *cudnn;
} card_probe;

static int64_t conv_workspace(const fp_oracle *oracle, const fp_conv_problem *problem)
{
    return fp_cudnn_workspace(((const card_probe *)oracle)->cudnn, problem);
}

/* cuBLAS loads its kernels on first use, so it is given something to do. */
static fp_status multiply_once(fp_card *card, fp_error *err)
{
    enum { SIDE = 64, MATRIX_BYTES = SIDE * SIDE * sizeof(float) };
    fp_backend *lane;
    char *memory;
    FP_TRY(fp_lane_open(card, 2 * MATRIX_BYTES, &lane, &memory, err));
    fp_product product = {
        .dtype = FP_F32, .batch = 1, .m = SIDE, .n = SIDE, .k = SIDE, .c = memory + MATRIX_BYTES};
    product.a.data = product.b.data = memory;
    product.a.lead = product.b.lead = SIDE;
    fp_cublas_product(lane, &product);
    *err = lane->error;
    fp_lane_close(lane);
    return err->status;
}

static fp_status measure(const fp_card *card, fp_target *target, fp_error *err)
{
    struct cudaDeviceProp properties;
    size_t free_bytes = 0, total_bytes = 0;
    FP_TRY(
        fp_cuda_check(cudaGetDeviceProperties(&properties, card->index), "describe the card", err));
    FP_TRY(fp_cuda_check(cudaMemGetInfo(&free_bytes, &total_bytes), "measure the card", err));
    int64_t used_bytes = (int64_t)(total_bytes - free_bytes);
    snprintf(target->name, sizeof target->name, "%s", properties.name);
    target->compute_capability = 10 * properties.major + properties.minor;
    target->cudnn_version = (int64_t)card->cudnn->cudnnGetVersion();
    target->memory_bytes = (int64_t)total_bytes;
    target->context_bytes = used_bytes <= MOST_CONTEXT_BYTES ? used_bytes : FP_NO_SIZE;
    target->basis = FP_BASIS_QUERIED;
    return FP_OK;
}

fp_status fp_card_probe(fp_card *card, fp_probe **probe, fp_error *err)
{
    static const fp_conv_problem sample = {FP_F32, 1,    false, false, 1,   64, 64,
                                           1,      {64}, {62},  {3},   {1}, {1}};
    FP_TRY(fp_card_load(card, FP_USES_CUBLAS | FP_USES_CUDNN, err));
    FP_TRY(multiply_once(card, err));
    card_probe found = {{{conv_workspace}, .close = free}, card->cudnn};
    if (conv_workspace(&found.probe.oracle, &sample) < 0)
        return fp_fail(err, FP_DEVICE, "cuDNN answers no query");
    FP_TRY(measure(card, &found.probe.target, err));
    card_probe *kept = malloc(sizeof *kept);
    if (!kept)
        return fp_fail(err, FP_NO_MEMORY, "out of memory");
    *kept = found;
    *probe = &kept->probe;
    return FP_OK;
}
