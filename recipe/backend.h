/* A back end: one thread's means of filling and computing on its own memory. */
#ifndef FP_RECIPE_BACKEND_H
#define FP_RECIPE_BACKEND_H

#include "recipe/box.h"

/* Calls take effect in order, perhaps later. After a failure they do nothing, so callers look at
 * `error` only now and then. */
typedef struct fp_backend {
    /* Fills dense memory with a box of a leaf; writes dense memory to a box of a tensor in a file.
     * A store has finished when it returns. */
    void (*load)(struct fp_backend *self, char *to, const fp_box_bytes *from);
    void (*store)(struct fp_backend *self, const char *from, const fp_box_bytes *to, fp_sink *sink,
                  int64_t offset);
    void (*loop)(struct fp_backend *self, const fp_loop *loop);
    void (*product)(struct fp_backend *self, const fp_product *product);
    /* Only on a device. On the host, convolutions unfold into products. */
    void (*conv)(struct fp_backend *self, const fp_conv *conv);
    /* Likewise. Returns when all calls have taken effect, and `error` shows their faults. */
    void (*wait)(struct fp_backend *self);

    fp_error error; /* FP_OK until something fails */
    int fault_node; /* with FP_FAULT, the node to blame */
    /* NULL, or a flag that another thread sets when the work is no longer wanted. */
    const _Atomic bool *is_abandoned;
} fp_backend;

#define FP_FAULT_REASON                                                                          \
    "some element has no defined value: a division by zero, an index out of range, or a number " \
    "that its type cannot hold"
#define FP_MISFIT_REASON "part of it does not fit the budget"

static inline void fp_backend_fault(fp_backend *backend, int node)
{
    if (backend->error.status != FP_OK)
        return;
    backend->fault_node = node;
    fp_error_set(&backend->error, FP_FAULT, FP_FAULT_REASON);
}

fp_backend fp_cpu_backend(void);

/* The most that BLAS touches of its own buffers for an m by k by n product on the CPU. */
int64_t fp_blas_bytes(fp_dtype dtype, int64_t m, int64_t n, int64_t k);

#endif
