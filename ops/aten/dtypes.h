/* PyTorch's dtypes, by the numbers that torch.export gives them. */
#ifndef FP_OPS_ATEN_DTYPES_H
#define FP_OPS_ATEN_DTYPES_H

#include "ir/dtype.h"

/* FP_NO_DTYPE for one that we lack. */
fp_dtype fp_aten_dtype(int64_t code);
/* 0 for one that PyTorch lacks. */
int fp_aten_dtype_code(fp_dtype dtype);

/* torch.promote_types; FP_NO_DTYPE where PyTorch refuses. */
fp_dtype fp_aten_promote(fp_dtype a, fp_dtype b);
/* The same where `weaker` is of a scalar beside a tensor, and counts only if of a higher kind. */
fp_dtype fp_aten_promote_weakly(fp_dtype stronger, fp_dtype weaker);

#endif
