/* Binding a model to checkpoints: each weight that one names becomes a recipe over its bytes. */
#ifndef FP_IO_CHECKPOINT_BIND_H
#define FP_IO_CHECKPOINT_BIND_H

#include "io/checkpoint/pairing.h"
#include "io/checkpoint/weights.h"

/* Fails, listing them, if weights are missing, ambiguous or of the wrong shape. The model has not
 * been inferred yet. Appends to `warnings`, in the model's arena. */
FP_MUST_USE fp_status fp_bind_checkpoints(fp_model *model, const fp_texts *paths,
                                          fp_texts *warnings, fp_error *err);

/* Moves what an FX graph has on the meta device to the CPU. */
void fp_leave_meta_device(fp_model *model);

/* The rest is between bind.c and ties.c. */

typedef struct {
    const fp_saved_tensor *tensor;
    const fp_value *owner; /* the weight that has its name, or NULL */
    bool is_used;
} fp_offer;

/* A checkpoint whose names have been paired with the model's. */
typedef struct {
    fp_checkpoint checkpoint;
    fp_pairing pairing;
    fp_texts names;    /* of its tensors, and then the second names that its metadata gives some */
    fp_offer **offers; /* for each name */
    bool ties_embeddings; /* as its config.json says */
} fp_paired_checkpoint;

/* For a weight that the checkpoint does not name: the tensor that it is tied to, or NULL. */
fp_offer *fp_find_tie(const fp_paired_checkpoint *c, const fp_value *weight);

#endif
