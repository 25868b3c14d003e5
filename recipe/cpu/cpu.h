/* The parts of the CPU back end. */
#ifndef FP_RECIPE_CPU_CPU_H
#define FP_RECIPE_CPU_CPU_H

#include "recipe/backend.h"

/* Compiles a function for each vector width; the loader picks one for this processor. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__) && \
    !defined(__clang__)
#define FP_CLONES __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FP_CLONES
#endif

/* The loop's last axis, with its arrays at `at`. These take the common dense cases, with the same
 * results as recipe/formula.h, and return false for the rest and on a fault. */
bool fp_cpu_vector_cast(const fp_loop *loop, char *const *at);
bool fp_cpu_vector_map(const fp_loop *loop, char *const *at);

/* out[j][i] = in[i][j] for `rows` by `columns` elements of `size` bytes. Strides are in bytes. */
void fp_cpu_transpose(int size, int64_t rows, int64_t columns, char *out, int64_t out_stride,
                      const char *in, int64_t in_stride);

void fp_cpu_loop(fp_backend *self, const fp_loop *loop);

#endif
