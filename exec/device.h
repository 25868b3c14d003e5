/* The CUDA back end is a shared object, loaded only when it is wanted, so that one program serves
 * machines with and without a GPU. This is all that the two know of each other. */
#ifndef FP_EXEC_DEVICE_H
#define FP_EXEC_DEVICE_H

#include "base/arena.h"
#include "recipe/backend.h"

/* Raised with any change to this file or to what it includes. */
#define FP_CUDA_INTERFACE 2

typedef struct fp_card fp_card;
struct fp_probe; /* exec/probe.h */

typedef struct {
    int interface;
    /* Makes a context on the card with that index. */
    fp_status (*open)(int index, fp_card **card, fp_error *err);
    void (*close)(void *card);
    /* Loads the libraries in the mask (planner/fold/schedule.h) that are not loaded yet. */
    fp_status (*load)(fp_card *card, unsigned libraries, fp_error *err);
    int64_t (*free_bytes)(fp_card *card);
    /* What the card has come to hold since before `open`, by NVML; FP_NO_SIZE without it. */
    int64_t (*held_bytes)(fp_card *card);
    /* A stream, its staging buffers and `bytes` of memory, for the calling thread. */
    fp_status (*open_lane)(fp_card *card, int64_t bytes, fp_backend **lane, char **memory,
                           fp_error *err);
    void (*close_lane)(fp_backend *lane);
    /* Starts cuBLAS and cuDNN to measure and to ask them. Close it before the card. */
    fp_status (*probe)(fp_card *card, struct fp_probe **probe, fp_error *err);
} fp_cuda;

typedef struct {
    const fp_cuda *cuda;
    fp_card *card;
} fp_device;

/* Loads the back end and opens a card, which the arena closes. Fails with FP_UNSUPPORTED if there
 * is none to open, else with FP_DEVICE. */
FP_MUST_USE fp_status fp_device_open(fp_arena *arena, int index, fp_device **device, fp_error *err);

#endif
