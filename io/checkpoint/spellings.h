/* Older names for the same tensors, which transformers renames as it loads a checkpoint. It has
 * hundreds more, and some of those change the values too. */
#ifndef FP_IO_CHECKPOINT_SPELLINGS_H
#define FP_IO_CHECKPOINT_SPELLINGS_H

#include "ir/settings.h"

/* For any model's names. */
const char *fp_usual_spelling(fp_arena *arena, const char *name);

/* ViT's layers have other names from transformers 5 on, but its checkpoints do not. */
bool fp_has_old_vit_names(const fp_texts *names);
const char *fp_new_vit_name(fp_arena *arena, const char *name);

/* The text with `new` for the first `old` in it; `text` itself if there is none. */
const char *fp_replaced(fp_arena *arena, const char *text, const char *old, const char *new);

#endif
