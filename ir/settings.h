/* What the user asked for. api/options.c fills it; every layer reads its own part. */
#ifndef FP_IR_SETTINGS_H
#define FP_IR_SETTINGS_H

#include "base/size.h"
#include "ir/type.h"

typedef enum { FP_DEVICE_AUTO, FP_DEVICE_CPU, FP_DEVICE_CUDA } fp_device_choice;

typedef struct {
    const char *input; /* a name, or a position in digits */
    fp_shape shape;
} fp_shape_binding;

typedef struct {
    const char *path;
    double scale;
    const char *part; /* of a pipeline, to take alone; or NULL */
} fp_adapter_choice;

typedef FP_LIST(const char *) fp_texts;

typedef struct {
    const char *name;
    const char *given; /* the option's whole value */
    const char *path;  /* NULL for a size */
    int64_t bytes;
} fp_resident_choice;

enum { FP_MOST_SWEEPS = 2 };

typedef struct {
    const char *dim;
    FP_LIST(int64_t) sizes; /* at least one, and no two alike */
} fp_sweep;

/* Sizes are FP_NO_SIZE and strings NULL where the user said nothing. */
typedef struct {
    /* The user's machine. */
    int64_t host_budget, device_budget;

    /* Where the weights are. */
    fp_texts weights;
    FP_LIST(fp_adapter_choice) adapters;

    /* What to fold. */
    int64_t max_growth;
    fp_texts keep;
    bool fold_quantized, exact, no_fold, no_rewrite, freeze_shapes, reorder;
    const char *half;  /* "float16" or "bfloat16" */
    int quantize_bits; /* 0, 4 or 8 */
    int quantize_block;
    bool chunk;
    int64_t activation_budget; /* implies `chunk` */

    /* How to fold it. */
    int64_t fold_host_budget, fold_device_budget;
    int64_t tile_bytes; /* a cap on tiles below what the budgets allow */
    fp_device_choice device;
    int device_index;
    int threads; /* 0 leaves it to the planner */
    bool no_sync;

    /* The run to predict. */
    fp_bindings dims;
    FP_LIST(fp_shape_binding) shapes;
    const char *runtime;        /* "NAME,KEY=VALUE,..." */
    const char *conv_algo;      /* "cudnn" or "im2col" */
    const char *attention;      /* "fused" or "math" */
    const char *retain_outputs; /* "last" or "all" */
    int iterations;             /* at least 1 */
    const char *hints_path, *target_path;
    bool share_cache;
    FP_LIST(fp_sweep) sweeps;

    /* The compile to predict. */
    const char *compiler;
    FP_LIST(fp_resident_choice) residents;
    const char *fit_dim;

    /* Drawing. */
    bool verbose;
    const char *focus;
    int depth; /* 0 leaves it to the drawing */

    /* `pack` and `diff`. */
    int64_t capacity;
    const char *fail_above;
} fp_settings;

#endif
