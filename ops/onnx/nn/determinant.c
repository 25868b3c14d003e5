/* Det, computed in float64. */
#include <math.h>

#include "ops/lower/shorthand.h"

static fp_status det_shape(fp_rule *c)
{
    FP_TRY(fp_need_rank(c, 0, 2, FP_MAX_RANK));
    const fp_type *x = fp_in(c, 0);
    fp_dim side;
    FP_TRY(fp_unify(c, x->dims[x->rank - 2], x->dims[x->rank - 1], &side));
    return fp_set_out(c, 0, x->dtype, x->rank - 2, x->dims);
}

/* Gaussian elimination with partial pivoting, in place. */
static double determinant(double *a, int64_t n)
{
    double product = 1;
    for (int64_t k = 0; k < n; k++) {
        double *row = a + k * n, *pivot = row;
        for (int64_t i = k + 1; i < n; i++)
            if (fabs(a[i * n + k]) > fabs(pivot[k]))
                pivot = a + i * n;
        for (int64_t j = k; j < n; j++) {
            double held = row[j];
            row[j] = pivot[j];
            pivot[j] = held;
        }
        product *= pivot == row ? row[k] : -row[k];
        for (int64_t i = k + 1; i < n && row[k] != 0; i++) {
            double ratio = a[i * n + k] / row[k];
            for (int64_t j = k + 1; j < n; j++)
                a[i * n + j] -= ratio * row[j];
        }
    }
    return product;
}

static bool det_run(const fp_host_function *call, const fp_dense *in, const fp_dense *out,
                    void *scratch)
{
    int64_t n = call->args[0], count = fp_count(out->shape.dims, out->shape.rank);
    for (int64_t i = 0; i < count; i++) {
        memcpy(scratch, (const double *)in->data + i * n * n, (size_t)call->scratch_bytes);
        ((double *)out->data)[i] = determinant(scratch, n);
    }
    return true;
}

static fp_status det_lower(fp_rule *c)
{
    const fp_type *x = fp_in(c, 0);
    int64_t n = x->dims[x->rank - 1].n;
    if (n < 1 || n > 4096)
        return FP_DECLINE(c, "its matrices are empty or too large");
    fp_host_function call = {det_run, x->rank - 2, n * n * (int64_t)sizeof(double), {n}};
    fp_ex matrices = fp_ex_cast(c->b, fp_in_expr(c, 0), FP_F64);
    return fp_set_expr(c, 0, fp_ex_call(c->b, call, &matrices, 1, FP_F64, fp_out_shape(c, 0)));
}

static const fp_op rows[] = {
    ROW("Det", 11, 1, 1, .shape = det_shape, .lower = det_lower),
};

FP_FAMILY(fp_determinant_ops, "", rows);
