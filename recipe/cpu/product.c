/* Matrix products. CBLAS does those of floats, unless they are so small that it would spend its
 * time on getting ready. It has no integers. */
#include "recipe/cpu/cpu.h"

#include <cblas.h>
#include <string.h>

#include "base/size.h"

/* Products are split so that no side passes BLAS_SIDE; BLAS itself packs at most BLAS_DEPTH_BYTES
 * along K at a time. Together they bound its buffers. */
enum { BLAS_SIDE = 1024, BLAS_DEPTH_BYTES = 2048, BLAS_PADDING = 64 };

/* In multiplications. Small products pay only in rows of whole vectors. */
enum { TINY_PRODUCT = 400, SMALL_PRODUCT = 4096, SMALL_COLUMNS = 8 };

/* Integers are summed in registers, so many rows of two vectors, from a panel of b so deep. */
enum { SUM_ROWS = 4, VECTOR_BYTES = 32, PANEL_DEPTH = 256 };

int64_t fp_blas_bytes(fp_dtype dtype, int64_t m, int64_t n, int64_t k)
{
    if (!fp_dtype_is_float(dtype))
        return 0;
    return (fp_min(m, BLAS_SIDE) + fp_min(n, BLAS_SIDE) + BLAS_PADDING) *
           fp_min(fp_mul_sat(k, fp_dtype_size(dtype)), BLAS_DEPTH_BYTES);
}

/* One matrix of the batch, from a row and a column on. */
static inline fp_plane plane_of(const fp_matrix *m, int size, int64_t batch, int64_t row,
                                int64_t column)
{
    int64_t down = size * (m->is_transposed ? 1 : m->lead);
    int64_t across = size * (m->is_transposed ? m->lead : 1);
    return (fp_plane){m->data + size * batch * m->batch_stride + row * down + column * across, down,
                      across};
}

#define AT(T, plane, row, column) \
    (*(T *)((plane).data + (row) * (plane).row_stride + (column) * (plane).column_stride))

/* The part of one matrix of the batch that starts at row `i` and column `j`. */
static void multiply_by_blas(const fp_product *p, int64_t batch, int64_t i, int64_t j)
{
    int size = fp_dtype_size(p->dtype);
    const void *a = plane_of(&p->a, size, batch, i, 0).data;
    const void *b = plane_of(&p->b, size, batch, 0, j).data;
    void *c = p->c + size * ((batch * p->m + i) * p->n + j);
    int m = (int)fp_min(p->m - i, BLAS_SIDE), n = (int)fp_min(p->n - j, BLAS_SIDE);
    int k = (int)p->k, lda = (int)p->a.lead, ldb = (int)p->b.lead, ldc = (int)p->n;
    enum CBLAS_TRANSPOSE of_a = p->a.is_transposed ? CblasTrans : CblasNoTrans;
    enum CBLAS_TRANSPOSE of_b = p->b.is_transposed ? CblasTrans : CblasNoTrans;
    fp_cpu_start_blas();
    if (p->dtype == FP_F32)
        cblas_sgemm(CblasRowMajor, of_a, of_b, m, n, k, 1, a, lda, b, ldb, 0, c, ldc);
    else
        cblas_dgemm(CblasRowMajor, of_a, of_b, m, n, k, 1, a, lda, b, ldb, 0, c, ldc);
}

/* The plain loops, over COLUMNS of the result at a time. If that is more than 1, it must divide the
 * result's rows, and those of b must be dense. They then become one vector. */
#define DEFINE_SMALL(name, T, COLUMNS)                                                   \
    FP_CLONES static void name(const fp_product *p)                                      \
    {                                                                                    \
        const int64_t m = p->m, n = p->n, depth = p->k;                                  \
        char *c = p->c;                                                                  \
        for (int64_t batch = 0; batch < p->batch; batch++) {                             \
            fp_plane a = plane_of(&p->a, sizeof(T), batch, 0, 0);                        \
            fp_plane b = plane_of(&p->b, sizeof(T), batch, 0, 0);                        \
            for (int64_t i = 0; i < m; i++)                                              \
                for (int64_t j = 0; j < n; j += (COLUMNS)) {                             \
                    T sums[COLUMNS] = {0};                                               \
                    for (int64_t k = 0; k < depth; k++)                                  \
                        FP_ONE_VECTOR for (int at = 0; at < (COLUMNS); at++) sums[at] += \
                            AT(T, a, i, k) * (&AT(T, b, k, j))[at];                      \
                    memcpy(c, sums, sizeof sums);                                        \
                    c += sizeof sums;                                                    \
                }                                                                        \
        }                                                                                \
    }

DEFINE_SMALL(multiply_small_f32, float, SMALL_COLUMNS)
DEFINE_SMALL(multiply_tiny_f32, float, 1)
DEFINE_SMALL(multiply_tiny_f64, double, 1)

/* Adds a few rows of `a` times a panel to `sums`, which is SUM_ROWS by two vectors. */
#define DEFINE_SUMS(name, T)                                                                      \
    FP_CLONES static void name(char *sums, fp_plane a, int64_t rows, const char *panel,           \
                               int64_t depth)                                                     \
    {                                                                                             \
        typedef T vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));       \
        vector held[SUM_ROWS][2];                                                                 \
        memcpy(held, sums, sizeof held);                                                          \
        for (int64_t k = 0; k < depth; k++)                                                       \
            for (int64_t i = 0; i < SUM_ROWS; i++)                                                \
                for (int half = 0; half < 2; half++)                                              \
                    held[i][half] +=                                                              \
                        ((const vector *)panel)[2 * k + half] * AT(T, a, fp_min(i, rows - 1), k); \
        memcpy(sums, held, sizeof held);                                                          \
    }

DEFINE_SUMS(add_products_32, uint32_t)
DEFINE_SUMS(add_products_64, uint64_t)

/* Adds to the result what the panel of b at row `k` and column `j` gives. */
static void multiply_by_panel(const fp_product *p, int64_t batch, int64_t k, int64_t j)
{
    enum { WIDTH_BYTES = 2 * VECTOR_BYTES };
    _Alignas(WIDTH_BYTES) char panel[PANEL_DEPTH * WIDTH_BYTES], sums[SUM_ROWS * WIDTH_BYTES] = {0};
    int size = fp_dtype_size(p->dtype);
    int64_t depth = fp_min(PANEL_DEPTH, p->k - k), columns = fp_min(WIDTH_BYTES / size, p->n - j);
    fp_plane packed = {panel, WIDTH_BYTES, size}, summed = {sums, WIDTH_BYTES, size};
    if (columns * size < WIDTH_BYTES)
        memset(panel, 0, (size_t)depth * WIDTH_BYTES);
    fp_cpu_copy(size, depth, columns, packed, plane_of(&p->b, size, batch, k, j));
    for (int64_t i = 0; i < p->m; i += SUM_ROWS) {
        int64_t rows = fp_min(SUM_ROWS, p->m - i);
        fp_plane c = {p->c + size * ((batch * p->m + i) * p->n + j), size * p->n, size};
        if (k == 0)
            memset(sums, 0, sizeof sums);
        else
            fp_cpu_copy(size, rows, columns, summed, c);
        (size == 4 ? add_products_32 : add_products_64)(sums, plane_of(&p->a, size, batch, i, k),
                                                        rows, panel, depth);
        fp_cpu_copy(size, rows, columns, c, summed);
    }
}

static void multiply_integers(const fp_product *p)
{
    int64_t columns = 2 * VECTOR_BYTES / fp_dtype_size(p->dtype);
    for (int64_t batch = 0; batch < p->batch; batch++)
        for (int64_t k = 0; k < p->k; k += PANEL_DEPTH)
            for (int64_t j = 0; j < p->n; j += columns)
                multiply_by_panel(p, batch, k, j);
}

void fp_cpu_product(fp_backend *self, const fp_product *p)
{
    (void)self;
    int64_t multiplications = fp_mul_sat(p->m * p->n, p->k);
    bool fills_vectors = p->dtype == FP_F32 && !p->b.is_transposed && p->n % SMALL_COLUMNS == 0;
    if (!fp_dtype_is_float(p->dtype))
        multiply_integers(p);
    else if (fills_vectors && multiplications <= SMALL_PRODUCT)
        multiply_small_f32(p);
    else if (multiplications <= TINY_PRODUCT)
        (p->dtype == FP_F32 ? multiply_tiny_f32 : multiply_tiny_f64)(p);
    else
        for (int64_t batch = 0; batch < p->batch; batch++)
            for (int64_t i = 0; i < p->m; i += BLAS_SIDE)
                for (int64_t j = 0; j < p->n; j += BLAS_SIDE)
                    multiply_by_blas(p, batch, i, j);
}
