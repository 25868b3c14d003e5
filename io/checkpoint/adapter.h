/* LoRA adapters, as PEFT, diffusers and Kohya's scripts save them. */
#ifndef FP_IO_CHECKPOINT_ADAPTER_H
#define FP_IO_CHECKPOINT_ADAPTER_H

#include "io/checkpoint/pairing.h"
#include "io/checkpoint/weights.h"

/* Replaces each weight that the adapter changes with a recipe for the merged one. Fails, naming
 * them, on tensors that are no plain merge or match no weight. The model is not inferred yet. */
FP_MUST_USE fp_status fp_merge_adapter(fp_model *model, const fp_adapter_choice *choice,
                                       fp_error *err);

/* The rest is between the files that do that. */

typedef enum {
    FP_LORA_DOWN,      /* A: rank by inputs, and by a convolution's kernel */
    FP_LORA_UP,        /* B: outputs by rank */
    FP_LORA_BIAS,      /* of B */
    FP_LORA_MAGNITUDE, /* DoRA's norm for each output */
    FP_LORA_ALPHA,
    FP_LORA_ROLES
} fp_lora_role;

/* The change to one module: weight + scale * B A. */
typedef struct {
    const char *module;
    const char *part; /* of a pipeline, such as "unet"; or "" */
    const fp_saved_tensor *tensors[FP_LORA_ROLES];
    bool is_embedding;
    bool is_flat;       /* Kohya's: `module` has underscores for dots */
    bool is_transposed; /* the config says that the weight is inputs by outputs */
    double scale;
} fp_lora;

/* A tensor that takes the place of a weight. */
typedef struct {
    const char *name;
    const fp_saved_tensor *tensor;
    bool unties; /* it is a copy for its module alone */
} fp_saved_weight;

typedef struct {
    fp_checkpoint file;
    bool is_peft;
    FP_LIST(fp_lora *) loras;
    FP_LIST(fp_saved_weight) weights;
    fp_texts parts;
} fp_adapter;

/* adapter.c */
FP_MUST_USE fp_status fp_adapter_read(fp_arena *arena, fp_arena *names,
                                      const fp_adapter_choice *choice, fp_adapter *adapter,
                                      fp_error *err);

/* adapter_config.c: sets the scales of one part. `config` may be absent. */
FP_MUST_USE fp_status fp_adapter_configure(fp_adapter *adapter, fp_json config, const char *part,
                                           fp_error *err);

/* patterns.c: for each module, the value in the first member of `patterns` whose key, a regular
 * expression of Python's, matches the end of its name. Others keep what `values` has for them. */
FP_MUST_USE fp_status fp_match_patterns(fp_arena *arena, fp_json patterns, const fp_texts *modules,
                                        fp_json *values, fp_error *err);

/* kohya.c: gives flat modules their dots back, where exactly one of the weights' names shows how.
 */
void fp_restore_dots(fp_adapter *adapter, const fp_texts *weight_names);
/* Reads a number and the underscore after it. */
bool fp_take_block_number(const char **at, int *number);

/* flux.c: if the weights are those of diffusers' Flux, gives the modules diffusers' names, and
 * divides the fused ones. */
void fp_rename_for_flux(fp_adapter *adapter, const fp_texts *weight_names);

/* lora.c: the merged elements, or NULL with the reason in the builder. */
fp_ex fp_lora_weight(fp_builder *b, const fp_lora *lora, const fp_value *weight);
fp_ex fp_lora_bias(fp_builder *b, const fp_lora *lora, const fp_value *bias);

#endif
