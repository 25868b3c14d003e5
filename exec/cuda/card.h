/* The inside of the CUDA back end. */
#ifndef FP_EXEC_CUDA_CARD_H
#define FP_EXEC_CUDA_CARD_H

#include <pthread.h>

#include "exec/cuda/kernels.h"
#include "exec/device.h"

/* Lanes share one handle of each library, since each holds tens of MiB. They take turns to queue
 * work on their own streams, with workspace of their own. */
struct fp_card {
    int index;
    pthread_mutex_t lock;
    struct fp_meter *meter; /* or NULL */
    struct fp_cublas *cublas;
    struct fp_cudnn *cudnn;
    int (*set_context)(void *context);
    void *callers_context;
};

typedef struct {
    fp_backend backend;
    fp_card *card;
    cudaStream_t stream;
    char *memory, *cublas_workspace; /* on the device */
    /* Pinned. One staging buffer fills while the other drains; an event marks each one's last use.
     */
    char *staging[2];
    cudaEvent_t drained[2];
    int turn;
    int64_t staged_bytes;
    fp_cuda_fault *fault;
} fp_lane;

/* FP_OK for cudaSuccess; else a failure that says what was being done. */
FP_MUST_USE fp_status fp_cuda_check(cudaError_t result, const char *doing, fp_error *err);

/* Some kernels of cuBLAS and cuDNN put the batch on a grid's second or third axis, which ends at
 * 65,535. A power of two keeps each part of a batch aligned. */
#define FP_MOST_IN_BATCH 32768

/* 0 or 1 in f32 or f64, as the libraries take their factors. */
static inline const void *fp_cuda_scalar(fp_dtype dtype, int value)
{
    static const float singles[] = {0, 1};
    static const double doubles[] = {0, 1};
    return dtype == FP_F32 ? (const void *)&singles[value] : &doubles[value];
}

/* A function to find in a library, and where to put it. */
typedef struct {
    const char *name;
    void *pointer;
} fp_import;

#define FP_QUOTE_(text) #text
#define FP_QUOTE(text) FP_QUOTE_(text)
/* For X macros that list a library's functions, in a struct that `self` points to. Headers rename
 * some functions by macro, which FP_QUOTE follows. */
#define FP_DECLARE(function) __typeof__(&function) function;
#define FP_IMPORT(function) {FP_QUOTE(function), &self->function},

/* Opens one of NVIDIA's libraries for good, and finds functions in it. */
FP_MUST_USE fp_status fp_library_open(const char *soname, const fp_import *imports, size_t count,
                                      fp_error *err);

/* These four are described with the entry points, in exec/device.h. */
fp_status fp_card_load(fp_card *card, unsigned libraries, fp_error *err);
fp_status fp_card_probe(fp_card *card, struct fp_probe **probe, fp_error *err);
fp_status fp_lane_open(fp_card *card, int64_t bytes, fp_backend **lane, char **memory,
                       fp_error *err);
void fp_lane_close(fp_backend *lane);

FP_MUST_USE fp_status fp_cublas_open(fp_card *card, fp_error *err);
void fp_cublas_close(fp_card *card);
void fp_cublas_product(fp_backend *self, const fp_product *product);

FP_MUST_USE fp_status fp_cudnn_open(fp_card *card, fp_error *err);
void fp_cudnn_close(fp_card *card);
void fp_cudnn_conv(fp_backend *self, const fp_conv *conv);

/* Measures through NVML. It must be opened before the context is made. */
struct fp_meter *fp_meter_open(int index);
void fp_meter_close(struct fp_meter *meter);
int64_t fp_meter_bytes(const struct fp_meter *meter);

#endif
