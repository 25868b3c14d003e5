/* A lane on the device: a stream, and the pinned buffers that files pass through. A tile goes up in
 * its stored dtypes, stays on the device through its whole recipe, and comes down once. */
#include "exec/cuda/card.h"

#include <stdlib.h>

#include "planner/fold/budget.h"

/* Notes a failure. True while there has been none. */
static bool went_well(fp_lane *lane, cudaError_t result, const char *doing)
{
    fp_error *error = &lane->backend.error;
    return error->status == FP_OK && fp_cuda_check(result, doing, error) == FP_OK;
}

/* Leaves the current staging buffer to drain, and waits until the other has. */
static bool take_turns(fp_lane *lane)
{
    cudaError_t result = cudaEventRecord(lane->drained[lane->turn], lane->stream);
    lane->turn = !lane->turn;
    lane->staged_bytes = 0;
    return went_well(lane, result ? result : cudaEventSynchronize(lane->drained[lane->turn]),
                     "compute a tile");
}

static void load(fp_backend *self, char *to, const fp_box_bytes *from)
{
    fp_lane *lane = (fp_lane *)self;
    int64_t total = from->count * from->bytes_each;
    for (int64_t done = 0, size; done < total && self->error.status == FP_OK; done += size) {
        if (lane->staged_bytes == FP_STAGING_BYTES && !take_turns(lane))
            return;
        char *staged = lane->staging[lane->turn] + lane->staged_bytes;
        size = fp_min(total - done, FP_STAGING_BYTES - lane->staged_bytes);
        lane->staged_bytes += size;
        if (fp_box_bytes_read(from, done, staged, size, &self->error) == FP_OK)
            went_well(lane,
                      cudaMemcpyAsync(to + done, staged, (size_t)size, cudaMemcpyHostToDevice,
                                      lane->stream),
                      "copy to the card");
    }
}

/* Each part comes down while the one before is written. The stream's order keeps these copies
 * behind the uploads that used the same buffers. */
static void store(fp_backend *self, const char *from, const fp_box_bytes *to, fp_sink *sink,
                  int64_t offset)
{
    fp_lane *lane = (fp_lane *)self;
    int64_t total = to->count * to->bytes_each;
    for (int64_t next = 0; next < total + FP_STAGING_BYTES && self->error.status == FP_OK;
         next += FP_STAGING_BYTES) {
        if (next < total)
            went_well(lane,
                      cudaMemcpyAsync(lane->staging[lane->turn], from + next,
                                      (size_t)fp_min(total - next, FP_STAGING_BYTES),
                                      cudaMemcpyDeviceToHost, lane->stream),
                      "copy from the card");
        int64_t arrived = next - FP_STAGING_BYTES;
        if (take_turns(lane) && arrived >= 0)
            self->error.status =
                fp_box_bytes_write(to, sink, offset, arrived, lane->staging[lane->turn],
                                   fp_min(total - arrived, FP_STAGING_BYTES), &self->error);
    }
}

static void wait_for_all(fp_backend *self)
{
    fp_lane *lane = (fp_lane *)self;
    /* After any failure too, so that no fault of this tile is blamed on the next. */
    cudaError_t result = cudaEventRecord(lane->drained[lane->turn], lane->stream);
    result = result ? result : cudaEventSynchronize(lane->drained[lane->turn]);
    if (went_well(lane, result, "compute a tile") && lane->fault->has_faulted)
        fp_backend_fault(self, lane->fault->node);
    lane->fault->has_faulted = false;
}

static void loop(fp_backend *self, const fp_loop *loop)
{
    fp_lane *lane = (fp_lane *)self;
    went_well(lane, fp_cuda_launch(loop, lane->fault, lane->stream), "start a kernel");
}

static fp_status allocate(fp_lane *lane, int64_t bytes, fp_error *err)
{
    const unsigned event_flags = cudaEventDisableTiming | cudaEventBlockingSync;
    FP_TRY(fp_cuda_check(cudaSetDevice(lane->card->index), "choose the card", err));
    FP_TRY(fp_cuda_check(cudaStreamCreateWithFlags(&lane->stream, cudaStreamNonBlocking),
                         "make a stream", err));
    for (int i = 0; i < 2; i++)
        FP_TRY(fp_cuda_check(cudaEventCreateWithFlags(&lane->drained[i], event_flags),
                             "make an event", err));
    FP_TRY(
        fp_cuda_check(cudaMalloc((void **)&lane->memory, (size_t)bytes), "allocate a tile", err));
    if (lane->card->cublas)
        FP_TRY(fp_cuda_check(cudaMalloc((void **)&lane->cublas_workspace, FP_CUBLAS_BYTES),
                             "allocate cuBLAS's workspace", err));
    FP_TRY(fp_cuda_check(cudaHostAlloc((void **)&lane->staging[0], 2 * FP_STAGING_BYTES, 0),
                         "pin memory", err));
    lane->staging[1] = lane->staging[0] + FP_STAGING_BYTES;
    FP_TRY(fp_cuda_check(
        cudaHostAlloc((void **)&lane->fault, sizeof *lane->fault, cudaHostAllocMapped),
        "pin memory", err));
    *lane->fault = (fp_cuda_fault){0};
    return FP_OK;
}

fp_status fp_lane_open(fp_card *card, int64_t bytes, fp_backend **lane, char **memory,
                       fp_error *err)
{
    fp_lane *new = malloc(sizeof *new);
    if (!new)
        return fp_fail(err, FP_NO_MEMORY, "out of memory");
    *new = (fp_lane){{load, store, loop, fp_cublas_product, fp_cudnn_conv, wait_for_all}, card};
    fp_status status = allocate(new, bytes, err);
    if (status != FP_OK) {
        fp_lane_close(&new->backend);
        return status;
    }
    *lane = &new->backend;
    *memory = new->memory;
    return FP_OK;
}

void fp_lane_close(fp_backend *lane)
{
    fp_lane *old = (fp_lane *)lane;
    if (old->stream) {
        cudaStreamSynchronize(old->stream);
        cudaStreamDestroy(old->stream);
    }
    for (int i = 0; i < 2; i++)
        if (old->drained[i])
            cudaEventDestroy(old->drained[i]);
    cudaFree(old->memory);
    cudaFree(old->cublas_workspace);
    cudaFreeHost(old->staging[0]);
    cudaFreeHost(old->fault);
    free(old);
}
