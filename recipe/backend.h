/* A back end: one thread's means of filling and computing on its own memory. */
#ifndef FP_RECIPE_BACKEND_H
#define FP_RECIPE_BACKEND_H

#include "recipe/box.h"

/* Calls take effect in order, perhaps later. After a failure they do nothing, so callers look at
 * `error` only now and then. */
typedef struct fp_backend {
    /* Fills dense memory with a box of a leaf; writes dense memory to a box of a tensor in a file.
     * A store has finished, and so has all before it, when it returns. */
    void (*load)(struct fp_backend *self, char *to, const fp_stretches *from);
    void (*store)(struct fp_backend *self, const char *from, const fp_stretches *to, fp_sink *sink,
                  int64_t offset);
    void (*loop)(struct fp_backend *self, const fp_loop *loop);
    void (*product)(struct fp_backend *self, const fp_product *product);
    /* Only on a device. On the host, convolutions unfold into products. */
    void (*conv)(struct fp_backend *self, const fp_conv *conv);

    fp_error error; /* FP_OK until something fails */
    int fault_node; /* with FP_FAULT, the node to blame */
} fp_backend;

static inline void fp_backend_fault(fp_backend *backend, int node)
{
    if (backend->error.status != FP_OK)
        return;
    backend->fault_node = node;
    fp_error_set(&backend->error, FP_FAULT,
                 "some value has no defined result, as from a division by zero, an index out of "
                 "range or a number that its type cannot hold");
}

fp_backend fp_cpu_backend(void);

/* The CPU splits products so that no side passes this, which bounds the buffers that BLAS touches.
 */
#define FP_BLAS_SIDE 1024

#endif
