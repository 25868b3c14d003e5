#include "planner/fold/workload.h"

#include "ir/size.h"
#include "planner/fold/schedule.h"

#define WRITTEN_BYTES_A_SECOND 2e9
#define FLOPS_A_SECOND 4e10

double fp_own_flops(const fp_expr *x)
{
    if (x->primitive != FP_PRODUCT && x->primitive != FP_CONV)
        return 0;
    const fp_expr *right = x->operands[1];
    int64_t depth = x->primitive == FP_PRODUCT ? right->dims[x->rank - 2]
                                               : fp_count(right->dims + 2, right->rank - 2);
    return 2 * (double)depth * (double)fp_expr_count(x);
}

static void add(fp_workload *work, const fp_expr *x)
{
    double flops = fp_own_flops(x);
    work->flops += flops;
    if (flops > 0) {
        int64_t count = fp_expr_count(x), depth = (int64_t)(flops / 2 / (double)count);
        work->blas_bytes = fp_max(work->blas_bytes, fp_blas_bytes(x->dtype, count, count, depth));
    }
    work->libraries |= x->primitive == FP_PRODUCT ? FP_USES_CUBLAS : 0;
    if (x->primitive == FP_CONV)
        work->libraries |= x->rank - 3 <= FP_CONV_MAX_SPACE ? FP_USES_CUDNN : FP_USES_CUBLAS;
    work->needs_host |= x->primitive == FP_CALL;
    for (int i = 0; i < x->operand_count && x->primitive != FP_CUT; i++)
        add(work, x->operands[i]);
}

static void add_payload(fp_workload *work, const fp_expr *x)
{
    double bytes = (double)fp_expr_bytes(x);
    work->bytes += bytes;
    work->computed_bytes += x->primitive == FP_LEAF || x->packed ? 0 : bytes;
    add(work, x);
}

fp_workload fp_workload_of(const fp_expr *x)
{
    fp_workload work = {0};
    add_payload(&work, x);
    return work;
}

fp_workload fp_workload_of_all(const fp_payloads *payloads)
{
    fp_workload work = {0};
    FP_EACH (payload, *payloads)
        add_payload(&work, payload->recipe);
    return work;
}

double fp_writing_seconds(const fp_workload *work)
{
    return work->bytes / WRITTEN_BYTES_A_SECOND;
}

double fp_arithmetic_seconds(const fp_workload *work)
{
    return work->flops / FLOPS_A_SECOND;
}
