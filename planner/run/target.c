/* The card assumed when the user names none. */
#include "planner/run/target.h"

#include "base/size.h"

/* The context was measured on an H200 with CUDA 13.0 and cuDNN 9.19. */
const fp_target fp_target_default = {
    .name = "a Hopper card",
    .compute_capability = 90,
    .memory_bytes = FP_NO_SIZE,
    .context_bytes = 614 * FP_MIB,
    .basis = FP_BASIS_ESTIMATED,
};

const char *fp_basis_name(fp_basis basis)
{
    static const char *const names[] = {"exact", "queried", "declared", "estimated"};
    return names[basis];
}

int64_t fp_target_blas_bytes(const fp_target *target)
{
    return target->compute_capability >= 90 ? 32 * FP_MIB : 8 * FP_MIB + 128 * FP_KIB;
}
