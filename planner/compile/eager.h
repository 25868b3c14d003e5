/* Inductor's constant folder, which Torch-TensorRT uses too, replayed on sizes alone. */
#ifndef FP_PLANNER_COMPILE_EAGER_H
#define FP_PLANNER_COMPILE_EAGER_H

#include "ir/graph.h"
#include "planner/compile/profile.h"

typedef struct {
    int64_t source_bytes; /* the model's weights, which the folder never frees */
    int64_t peak_bytes;   /* on the device, those included */
    int64_t held_bytes;   /* likewise, once it is done */
    int64_t engine_bytes; /* the constants that the folded graph reads, each made dense */

    /* Offloading copies every result that the folder still holds, one at a time. */
    int64_t copied_bytes;
    int64_t copy_host_peak_bytes, copy_device_peak_bytes;
} fp_eager_fold;

/* `model` is inferred and unfolded, and has `weight_bytes` of weights. cuBLAS takes `blas_bytes`
 * at the first product. */
fp_eager_fold fp_fold_eagerly(fp_arena *arena, const fp_model *model, const fp_bindings *bindings,
                              int64_t weight_bytes, int64_t blas_bytes, const fp_profile *profile);

#endif
