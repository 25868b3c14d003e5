/* Products, through cuBLAS. */
#include "exec/cuda/card.h"

#include <cublas_v2.h>
#include <stdlib.h>

#include "planner/fold/budget.h"

#define FUNCTIONS(X)         \
    X(cublasCreate)          \
    X(cublasDestroy)         \
    X(cublasSetMathMode)     \
    X(cublasSetStream)       \
    X(cublasSetWorkspace)    \
    X(cublasGetStatusString) \
    X(cublasGemmStridedBatchedEx)

struct fp_cublas {
    FUNCTIONS(FP_DECLARE)
    cublasHandle_t handle;
};

static fp_status check(const struct fp_cublas *self, cublasStatus_t result, fp_error *err)
{
    if (result == CUBLAS_STATUS_SUCCESS)
        return FP_OK;
    return fp_fail(err, FP_DEVICE, "cuBLAS failed: %s", self->cublasGetStatusString(result));
}

static fp_status start(struct fp_cublas *self, fp_error *err)
{
    const fp_import imports[] = {FUNCTIONS(FP_IMPORT)};
    FP_TRY(fp_library_open("libcublas.so." FP_QUOTE(CUBLAS_VER_MAJOR), imports, FP_COUNT(imports),
                           err));
    return check(self, self->cublasCreate(&self->handle), err);
}

fp_status fp_cublas_open(fp_card *card, fp_error *err)
{
    if (!(card->cublas = calloc(1, sizeof *card->cublas)))
        return fp_fail(err, FP_NO_MEMORY, "out of memory");
    fp_status status = start(card->cublas, err);
    if (status != FP_OK)
        fp_cublas_close(card);
    return status;
}

void fp_cublas_close(fp_card *card)
{
    if (card->cublas && card->cublas->handle)
        card->cublas->cublasDestroy(card->cublas->handle);
    free(card->cublas);
    card->cublas = NULL;
}

/* Tensor cores truncate as they add. Over this many terms that stays below 1e-5 of the sum. */
enum { MOST_TRUNCATED_TERMS = 1024 };

/* Sets c to the product over `count` terms from number `term` on, or adds it if that is not the
 * first. cuBLAS is column-major, so it is asked for the transpose: c' = b' a'. */
static fp_status multiply_terms(const struct fp_cublas *self, const fp_product *p, int64_t term,
                                int64_t count, fp_error *err)
{
    int size = fp_dtype_size(p->dtype);
    const void *beta = fp_cuda_scalar(p->dtype, term > 0), *one = fp_cuda_scalar(p->dtype, 1);
    cudaDataType type = p->dtype == FP_F32 ? CUDA_R_32F : CUDA_R_64F;
    cublasComputeType_t arithmetic = p->has_narrow_factors ? CUBLAS_COMPUTE_32F_FAST_TF32
                                     : p->dtype == FP_F32  ? CUBLAS_COMPUTE_32F_PEDANTIC
                                                           : CUBLAS_COMPUTE_64F_PEDANTIC;
    const char *a = p->a.data + size * term * (p->a.is_transposed ? p->a.lead : 1);
    const char *b = p->b.data + size * term * (p->b.is_transposed ? 1 : p->b.lead);
    for (int64_t first = 0; first < p->batch; first += FP_MOST_IN_BATCH) {
        int64_t skip = first * size;
        cublasStatus_t result = self->cublasGemmStridedBatchedEx(
            self->handle, p->b.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
            p->a.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N, (int)p->n, (int)p->m, (int)count, one,
            b + skip * p->b.batch_stride, type, (int)p->b.lead, p->b.batch_stride,
            a + skip * p->a.batch_stride, type, (int)p->a.lead, p->a.batch_stride, beta,
            p->c + skip * p->m * p->n, type, (int)p->n, p->m * p->n,
            (int)fp_min(p->batch - first, FP_MOST_IN_BATCH), arithmetic, CUBLAS_GEMM_DEFAULT);
        FP_TRY(check(self, result, err));
    }
    return FP_OK;
}

/* TF32 holds every narrow float exactly, so their products lose nothing on tensor cores. All others
 * do without it, whatever the environment says. */
static fp_status multiply(const fp_lane *lane, const fp_product *p, fp_error *err)
{
    const struct fp_cublas *self = lane->card->cublas;
    cublasMath_t mode = p->has_narrow_factors ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_PEDANTIC_MATH;
    FP_TRY(check(self, self->cublasSetMathMode(self->handle, mode), err));
    FP_TRY(check(self, self->cublasSetStream(self->handle, lane->stream), err));
    FP_TRY(check(self,
                 self->cublasSetWorkspace(self->handle, lane->cublas_workspace, FP_CUBLAS_BYTES),
                 err));
    int64_t step = p->has_narrow_factors ? MOST_TRUNCATED_TERMS : p->k;
    for (int64_t term = 0; term < p->k; term += step)
        FP_TRY(multiply_terms(self, p, term, fp_min(step, p->k - term), err));
    return FP_OK;
}

void fp_cublas_product(fp_backend *self, const fp_product *product)
{
    fp_lane *lane = (fp_lane *)self;
    pthread_mutex_lock(&lane->card->lock);
    self->error.status = multiply(lane, product, &self->error);
    pthread_mutex_unlock(&lane->card->lock);
}
