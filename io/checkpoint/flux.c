/* Kohya's scripts and ComfyUI name Flux's layers as Black Forest Labs' code does. Diffusers has
 * other names, and separate layers for the projections that that code fuses. */
#include <string.h>

#include "base/text.h"
#include "io/checkpoint/adapter.h"

enum { MOST_LAYERS = 4 };

typedef struct {
    const char *name;
    const char *layers[MOST_LAYERS]; /* diffusers', which share its outputs in this order */
    bool swaps_halves;               /* of its outputs: a shift and a scale */
} renaming;

static const renaming double_block[] = {
    {"img_attn_qkv", {"attn.to_q", "attn.to_k", "attn.to_v"}},
    {"img_attn_proj", {"attn.to_out.0"}},
    {"img_mlp_0", {"ff.net.0.proj"}},
    {"img_mlp_2", {"ff.net.2"}},
    {"img_mod_lin", {"norm1.linear"}},
    {"txt_attn_qkv", {"attn.add_q_proj", "attn.add_k_proj", "attn.add_v_proj"}},
    {"txt_attn_proj", {"attn.to_add_out"}},
    {"txt_mlp_0", {"ff_context.net.0.proj"}},
    {"txt_mlp_2", {"ff_context.net.2"}},
    {"txt_mod_lin", {"norm1_context.linear"}},
    {NULL},
};

static const renaming single_block[] = {
    {"linear1", {"attn.to_q", "attn.to_k", "attn.to_v", "proj_mlp"}},
    {"linear2", {"proj_out"}},
    {"modulation_lin", {"norm.linear"}},
    {NULL},
};

static const renaming outside_blocks[] = {
    {"img_in", {"x_embedder"}},
    {"txt_in", {"context_embedder"}},
    {"time_in_in_layer", {"time_text_embed.timestep_embedder.linear_1"}},
    {"time_in_out_layer", {"time_text_embed.timestep_embedder.linear_2"}},
    {"guidance_in_in_layer", {"time_text_embed.guidance_embedder.linear_1"}},
    {"guidance_in_out_layer", {"time_text_embed.guidance_embedder.linear_2"}},
    {"vector_in_in_layer", {"time_text_embed.text_embedder.linear_1"}},
    {"vector_in_out_layer", {"time_text_embed.text_embedder.linear_2"}},
    {"final_layer_linear", {"proj_out"}},
    {"final_layer_adaLN_modulation_1", {"norm_out.linear"}, true},
    {NULL},
};

/* NULL if the module is not one of Flux's. `block` gets what comes before the layers' names. */
static const renaming *renaming_of(fp_arena *arena, const char *module, const char **block)
{
    char *flat = fp_strdup(arena, module);
    for (char *dot = flat; (dot = strchr(dot, '.'));)
        *dot = '_';
    const char *rest = flat;
    const renaming *each = fp_text_take(&rest, "double_blocks_")   ? double_block
                           : fp_text_take(&rest, "single_blocks_") ? single_block
                                                                   : outside_blocks;
    int index = 0;
    if (each != outside_blocks && !fp_take_block_number(&rest, &index))
        return NULL;
    *block = each == outside_blocks ? ""
                                    : fp_format(arena, "%stransformer_blocks.%d.",
                                                each == single_block ? "single_" : "", index);
    while (each->name && strcmp(each->name, rest) != 0)
        each++;
    return each->name ? each : NULL;
}

/* One layer's rows of a tensor that has a row for each output. Each layer but the last has
 * `width` of them. NULL if there are too few. */
static fp_ex rows_for(fp_builder *b, fp_ex x, const renaming *r, int layer, int64_t width)
{
    if (!x || x->rank == 0)
        return NULL;
    int64_t rows = x->dims[0], first = layer * width;
    if (r->swaps_halves) {
        fp_ex halves[] = {fp_ex_slice(b, x, 0, rows / 2, rows - rows / 2, 1),
                          fp_ex_slice(b, x, 0, 0, rows / 2, 1)};
        return fp_ex_concat(b, halves, 2, 0);
    }
    bool is_last = layer + 1 == MOST_LAYERS || !r->layers[layer + 1];
    int64_t count = is_last ? rows - first : width;
    return count > 0 && first + count <= rows ? fp_ex_slice(b, x, 0, first, count, 1) : NULL;
}

/* What cannot be divided stays whole, and is then refused for its shape. */
static void add_layer(fp_adapter *adapter, const fp_lora *fused, const char *block,
                      const renaming *r, int layer)
{
    static const fp_lora_role by_output[] = {FP_LORA_UP, FP_LORA_BIAS, FP_LORA_MAGNITUDE};
    fp_arena *names = adapter->file.names;
    fp_builder b = {adapter->file.arena, -1};
    fp_lora *lora = FP_COPY(names, fused, 1);
    lora->module = fp_format(names, "%s%s", block, r->layers[layer]);
    lora->is_flat = false;
    int64_t width = fused->tensors[FP_LORA_DOWN]->data->dims[1];
    for (size_t i = 0; i < FP_COUNT(by_output); i++) {
        const fp_saved_tensor *whole = fused->tensors[by_output[i]];
        fp_ex rows = whole ? rows_for(&b, whole->data, r, layer, width) : NULL;
        if (rows)
            lora->tensors[by_output[i]] =
                FP_COPY(names, &((fp_saved_tensor){whole->name, rows}), 1);
    }
    FP_PUSH(names, adapter->loras, lora);
}

void fp_rename_for_flux(fp_adapter *adapter, const fp_texts *weight_names)
{
    bool is_diffusers = false;
    FP_EACH (name, *weight_names)
        is_diffusers |= strstr(*name, "single_transformer_blocks.0.proj_mlp.") != NULL;
    if (!is_diffusers)
        return;
    fp_lora *const *saved = adapter->loras.items;
    size_t count = adapter->loras.count;
    memset(&adapter->loras, 0, sizeof adapter->loras);
    for (size_t i = 0; i < count; i++) {
        const char *block;
        const renaming *r = renaming_of(adapter->file.names, saved[i]->module, &block);
        for (int layer = 0; r && layer < MOST_LAYERS && r->layers[layer]; layer++)
            add_layer(adapter, saved[i], block, r, layer);
        if (!r)
            FP_PUSH(adapter->file.names, adapter->loras, saved[i]);
    }
}
