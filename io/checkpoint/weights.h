/* A model's weights as a checkpoint sees them: by their names in the module. */
#ifndef FP_IO_CHECKPOINT_WEIGHTS_H
#define FP_IO_CHECKPOINT_WEIGHTS_H

#include "io/checkpoint/checkpoint.h"
#include "ir/graph.h"
#include "recipe/build.h"

/* Those of all graphs that have a name and are dense tensors. */
fp_values fp_named_weights(fp_arena *arena, const fp_model *model);

/* "layers.0.bias", for a weight or an input. */
const char *fp_weight_path(const fp_value *value);
/* What a module would call that weight if it were its own: "head.bias". */
const char *fp_weight_path_in(fp_arena *arena, const fp_value *value, const char *module,
                              size_t module_bytes);

bool fp_weight_is_needed(const fp_value *value);

/* Maps each of `weights`, by its address, to the fp_values of all that have the same elements in
 * the same place. */
fp_map *fp_find_tied_weights(fp_arena *arena, const fp_values *weights);

/* A saved tensor in the dtype of the weight that it is for. NULL, with the reason in the builder,
 * if their shapes differ or a cast would not do. */
fp_ex fp_saved_as(fp_builder *b, const fp_checkpoint *checkpoint, const fp_saved_tensor *tensor,
                  const fp_type *type);

/* Gives a weight other elements, or makes one of an input that is about to leave the list. */
void fp_weight_rebind(fp_value *value, fp_ex data);

#endif
