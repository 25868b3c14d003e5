/* The parts of the CPU back end. */
#ifndef FP_RECIPE_CPU_CPU_H
#define FP_RECIPE_CPU_CPU_H

#include "recipe/backend.h"

/* Compiles a function for each vector width; the loader picks one for this processor. From gcc 12
 * on it can pick all of AVX-512, with the instructions for bytes and for 64-bit integers. */
#if !defined(__x86_64__) || !defined(__GLIBC__) || defined(__SANITIZE_THREAD__) || \
    defined(__SANITIZE_ADDRESS__) || defined(__clang__)
#define FP_CLONES
#elif __GNUC__ >= 12
#define FP_CLONES __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define FP_CLONES __attribute__((target_clones("avx512f", "avx2", "default")))
#endif

/* Before a loop whose result is apart from its operands, or in the very place of one. */
#ifdef __clang__
#define FP_INDEPENDENT
#else
#define FP_INDEPENDENT _Pragma("GCC ivdep")
#endif

/* Before a loop as long as one vector. Unrolled first, it would stay scalar code. */
#define FP_ONE_VECTOR _Pragma("GCC unroll 1")

/* Calls an inlined function with its last argument, the size of an element, as a constant. */
#define FP_BY_SIZE(size, function, ...)         \
    ((size) == 1    ? function(__VA_ARGS__, 1)  \
     : (size) == 2  ? function(__VA_ARGS__, 2)  \
     : (size) == 4  ? function(__VA_ARGS__, 4)  \
     : (size) == 8  ? function(__VA_ARGS__, 8)  \
     : (size) == 16 ? function(__VA_ARGS__, 16) \
     : (size) == 32 ? function(__VA_ARGS__, 32) \
                    : function(__VA_ARGS__, size))

/* `count` dense elements, as recipe/formula.h defines them. False on a fault. */
bool fp_cpu_cast(fp_dtype to, char *out, fp_dtype from, const char *in, int64_t count,
                 fp_rounding rounding);
bool fp_cpu_map(fp_map_kind map, fp_dtype dtype, char *out, const char *x, const char *y,
                int64_t count);
void fp_cpu_select(int size, char *out, const char *truth, const char *then, const char *otherwise,
                   int64_t count);
/* Reduces at least two f32 or int32 as fp_array_reduce does, to the start of room for half of them.
 */
void fp_cpu_fold(fp_map_kind map, fp_dtype dtype, char *room, const char *in, int64_t count);
/* The elementary functions that have vector versions. */
bool fp_cpu_has_elementary(fp_map_kind map, fp_dtype dtype);
void fp_cpu_elementary(fp_map_kind map, fp_dtype dtype, char *out, const char *x, const char *y,
                       int64_t count);

/* Elements in rows and columns. Strides are in bytes. */
typedef struct {
    char *data;
    int64_t row_stride, column_stride;
} fp_plane;

void fp_cpu_copy(int size, int64_t rows, int64_t columns, fp_plane to, fp_plane from);

/* out[j][i] = in[i][j] for `rows` by `columns` elements of `size` bytes. Strides are in bytes. */
void fp_cpu_transpose(int size, int64_t rows, int64_t columns, char *out, int64_t out_stride,
                      const char *in, int64_t in_stride);

/* Must come before each call of BLAS. */
void fp_cpu_start_blas(void);

void fp_cpu_loop(fp_backend *self, const fp_loop *loop);
void fp_cpu_product(fp_backend *self, const fp_product *product);

#endif
