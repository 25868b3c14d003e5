/* The export schema's numbering of dtypes, and PyTorch's rules for mixing them. */
#include "ops/aten/dtypes.h"

#include "base/arena.h"

static const fp_dtype by_code[] = {
    [1] = FP_U8,          [2] = FP_I8,        [3] = FP_I16,     [4] = FP_I32,
    [5] = FP_I64,         [6] = FP_F16,       [7] = FP_F32,     [8] = FP_F64,
    [10] = FP_C64,        [11] = FP_C128,     [12] = FP_BOOL,   [13] = FP_BF16,
    [28] = FP_U16,        [29] = FP_F8E4M3FN, [30] = FP_F8E5M2, [31] = FP_F8E4M3FNUZ,
    [32] = FP_F8E5M2FNUZ, [33] = FP_F8E8M0,   [34] = FP_U32,    [35] = FP_U64,
};

fp_dtype fp_aten_dtype(int64_t code)
{
    return code >= 0 && code < (int64_t)FP_COUNT(by_code) ? by_code[code] : FP_NO_DTYPE;
}

int fp_aten_dtype_code(fp_dtype dtype)
{
    for (int code = 0; code < (int)FP_COUNT(by_code); code++)
        if (by_code[code] == dtype)
            return code;
    return 0;
}

/* Bool, integer, float, complex; -1 for types that mix with no other. */
static int kind_of(fp_dtype dtype)
{
    switch (dtype) {
    case FP_BOOL:
        return 0;
    case FP_U8:
    case FP_I8:
    case FP_I16:
    case FP_I32:
    case FP_I64:
        return 1;
    case FP_F16:
    case FP_BF16:
    case FP_F32:
    case FP_F64:
        return 2;
    case FP_C64:
    case FP_C128:
        return 3;
    default:
        return -1;
    }
}

fp_dtype fp_aten_promote(fp_dtype a, fp_dtype b)
{
    if (a == b)
        return a;
    if (kind_of(a) < 0 || kind_of(b) < 0)
        return FP_NO_DTYPE;
    if ((a == FP_C64 && b == FP_F64) || (a == FP_F64 && b == FP_C64))
        return FP_C128;
    if (kind_of(a) != kind_of(b))
        return kind_of(a) > kind_of(b) ? a : b;
    if (fp_dtype_size(a) != fp_dtype_size(b))
        return fp_dtype_size(a) > fp_dtype_size(b) ? a : b;
    return fp_dtype_is_float(a) ? FP_F32 : FP_I16; /* neither holds the other */
}

fp_dtype fp_aten_promote_weakly(fp_dtype stronger, fp_dtype weaker)
{
    if (kind_of(stronger) < 0 || kind_of(weaker) < 0)
        return fp_aten_promote(stronger, weaker);
    return kind_of(weaker) > kind_of(stronger) ? weaker : stronger;
}
