/* The CPU back end: its memory is the host's, and its products are CBLAS's. */
#include "recipe/cpu/cpu.h"

#include <cblas.h>
#include <string.h>

#include "base/size.h"

/* Products are split so that no side passes BLAS_SIDE; BLAS itself packs at most BLAS_DEPTH_BYTES
 * along K at a time. Together they bound its buffers. */
enum { BLAS_SIDE = 1024, BLAS_DEPTH_BYTES = 2048, BLAS_PADDING = 64 };

enum { SMALL_COLUMNS = 8, SMALL_PRODUCT = 4096 /* multiplications */ };

int64_t fp_blas_bytes(fp_dtype dtype, int64_t m, int64_t n, int64_t k)
{
    return (fp_min(m, BLAS_SIDE) + fp_min(n, BLAS_SIDE) + BLAS_PADDING) *
           fp_min(fp_mul_sat(k, fp_dtype_size(dtype)), BLAS_DEPTH_BYTES);
}

static void load(fp_backend *self, char *to, const fp_box_bytes *from)
{
    if (self->error.status == FP_OK)
        self->error.status =
            fp_box_bytes_read(from, 0, to, from->count * from->bytes_each, &self->error);
}

static void store(fp_backend *self, const char *from, const fp_box_bytes *to, fp_sink *sink,
                  int64_t offset)
{
    if (self->error.status == FP_OK)
        self->error.status =
            fp_box_bytes_write(to, sink, offset, 0, from, to->count * to->bytes_each, &self->error);
}

/* The part of one matrix of the batch that starts at row `i` and column `j`. */
static void multiply(const fp_product *p, int64_t batch, int64_t i, int64_t j)
{
    int size = fp_dtype_size(p->dtype);
    const void *a =
        p->a.data + size * (batch * p->a.batch_stride + i * (p->a.is_transposed ? 1 : p->a.lead));
    const void *b =
        p->b.data + size * (batch * p->b.batch_stride + j * (p->b.is_transposed ? p->b.lead : 1));
    void *c = p->c + size * ((batch * p->m + i) * p->n + j);
    int m = (int)fp_min(p->m - i, BLAS_SIDE), n = (int)fp_min(p->n - j, BLAS_SIDE);
    int k = (int)p->k, lda = (int)p->a.lead, ldb = (int)p->b.lead, ldc = (int)p->n;
    enum CBLAS_TRANSPOSE of_a = p->a.is_transposed ? CblasTrans : CblasNoTrans;
    enum CBLAS_TRANSPOSE of_b = p->b.is_transposed ? CblasTrans : CblasNoTrans;
    if (p->dtype == FP_F32)
        cblas_sgemm(CblasRowMajor, of_a, of_b, m, n, k, 1, a, lda, b, ldb, 0, c, ldc);
    else
        cblas_dgemm(CblasRowMajor, of_a, of_b, m, n, k, 1, a, lda, b, ldb, 0, c, ldc);
}

/* For matrices of f32 so small that BLAS would spend its time on getting ready. */
FP_CLONES static void multiply_small(const fp_product *p)
{
    int64_t a_row = p->a.is_transposed ? 1 : p->a.lead,
            a_column = p->a.is_transposed ? p->a.lead : 1;
    for (int64_t batch = 0; batch < p->batch; batch++) {
        const float *a = (const float *)p->a.data + batch * p->a.batch_stride;
        const float *b = (const float *)p->b.data + batch * p->b.batch_stride;
        float *c = (float *)p->c + batch * p->m * p->n;
        for (int64_t i = 0; i < p->m; i++)
            for (int64_t j = 0; j < p->n; j += SMALL_COLUMNS) {
                float sums[SMALL_COLUMNS] = {0};
                for (int64_t k = 0; k < p->k; k++)
#pragma GCC unroll 1 /* so that it is a loop, which becomes one vector */
                    for (int at = 0; at < SMALL_COLUMNS; at++)
                        sums[at] += a[i * a_row + k * a_column] * b[k * p->b.lead + j + at];
                memcpy(c + i * p->n + j, sums, sizeof sums);
            }
    }
}

static void product(fp_backend *self, const fp_product *p)
{
    (void)self;
    if (p->dtype == FP_F32 && !p->b.is_transposed && p->n % SMALL_COLUMNS == 0 &&
        p->m * p->n <= SMALL_PRODUCT / p->k) {
        multiply_small(p);
        return;
    }
    for (int64_t batch = 0; batch < p->batch; batch++)
        for (int64_t i = 0; i < p->m; i += BLAS_SIDE)
            for (int64_t j = 0; j < p->n; j += BLAS_SIDE)
                multiply(p, batch, i, j);
}

fp_backend fp_cpu_backend(void)
{
    return (fp_backend){load, store, fp_cpu_loop, product};
}
