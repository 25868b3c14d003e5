/* Joining and comparing single elements. */
#include "ops/onnx/tensor/wide.h"

#include <math.h>
#include <string.h>

/* A sum or product of floats, rounded to double and then to float, is the one rounded once. */
static double join_reals(fp_join join, double x, double y)
{
    switch (join) {
    case FP_JOIN_ADD:
        return x + y;
    case FP_JOIN_MUL:
        return x * y;
    case FP_JOIN_MIN:
        return isnan(x) || x < y ? x : y;
    case FP_JOIN_MAX:
        return isnan(x) || x > y ? x : y;
    default:
        /* Equal infinities have no difference. */
        return x == y ? x + M_LN2 : fmax(x, y) + log1p(exp(-fabs(x - y)));
    }
}

static uint64_t join_integers(fp_join join, bool is_signed, uint64_t x, uint64_t y)
{
    if (join == FP_JOIN_ADD)
        return x + y;
    if (join == FP_JOIN_MUL)
        return x * y;
    bool is_less = is_signed ? (int64_t)x < (int64_t)y : x < y;
    return is_less == (join == FP_JOIN_MIN) ? x : y;
}

void fp_wide_join(fp_dtype dtype, fp_join join, void *held, const void *next)
{
    if (join == FP_JOIN_REPLACE)
        memcpy(held, next, (size_t)fp_dtype_size(dtype));
    else if (dtype == FP_F32)
        *(float *)held = (float)join_reals(join, *(float *)held, *(const float *)next);
    else if (dtype == FP_F64)
        *(double *)held = join_reals(join, *(double *)held, *(const double *)next);
    else
        *(uint64_t *)held =
            join_integers(join, dtype == FP_I64, *(uint64_t *)held, *(const uint64_t *)next);
}

#define ORDER(x, y) (((x) > (y)) - ((x) < (y)))

static int compare_reals(double x, double y)
{
    return isunordered(x, y) ? !isnan(y) - !isnan(x) : ORDER(x, y);
}

int fp_wide_compare(fp_dtype dtype, const void *elements, int64_t i, int64_t j)
{
    switch (dtype) {
    case FP_F32:
        return compare_reals(((const float *)elements)[i], ((const float *)elements)[j]);
    case FP_F64:
        return compare_reals(((const double *)elements)[i], ((const double *)elements)[j]);
    case FP_I64:
        return ORDER(((const int64_t *)elements)[i], ((const int64_t *)elements)[j]);
    default:
        return ORDER(((const uint64_t *)elements)[i], ((const uint64_t *)elements)[j]);
    }
}
