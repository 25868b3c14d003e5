/* Kohya's scripts write underscores for dots, so only the model's own names show where the dots
 * were. For SDXL they also name a UNet's blocks as Stability's code does, not as diffusers does. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "io/checkpoint/adapter.h"

static const char *const layer_names[][2] = {
    {"in_layers_2", "conv1"},
    {"out_layers_3", "conv2"},
    {"emb_layers_1", "time_emb_proj"},
    {"skip_connection", "conv_shortcut"},
};

bool fp_take_block_number(const char **at, int *number)
{
    size_t digits = strspn(*at, "0123456789");
    if (digits == 0 || digits > 4 || (*at)[digits] != '_')
        return false;
    *number = (int)strtol(*at, NULL, 10);
    *at += digits + 1;
    return true;
}

static const char *layer_in(fp_arena *arena, const char *block, int layer, bool is_attention,
                            const char *rest)
{
    for (size_t i = 0; i < FP_COUNT(layer_names); i++)
        rest = strcmp(rest, layer_names[i][0]) == 0 ? layer_names[i][1] : rest;
    return fp_format(arena, "%s_%s_%d_%s", block, is_attention ? "attentions" : "resnets", layer,
                     rest);
}

/* Stability counts a UNet's layers straight through, `period` of them to each block. */
static const char *diffusers_name(fp_arena *arena, const char *name, int period)
{
    const char *rest = name;
    int i, j;
    if (fp_text_take(&rest, "middle_block_"))
        return fp_take_block_number(&rest, &j) ? layer_in(arena, "mid_block", j / 2, j == 1, rest)
                                               : name;
    bool is_down = fp_text_take(&rest, "input_blocks_");
    if (!(is_down || fp_text_take(&rest, "output_blocks_")) || !fp_take_block_number(&rest, &i) ||
        !fp_take_block_number(&rest, &j) || i < is_down)
        return name;
    const char *side = is_down ? "down" : "up";
    const char *block = fp_format(arena, "%s_blocks_%d", side, (i - is_down) / period);
    if (strcmp(rest, is_down ? "op" : "conv") == 0)
        return fp_format(arena, "%s_%ssamplers_0_conv", block, side);
    return layer_in(arena, block, (i - is_down) % period, j == 1, rest);
}

static int period_of(const fp_texts *weight_names)
{
    int layers = 0;
    FP_EACH (name, *weight_names)
        layers +=
            strstr(*name, "up_blocks.0.resnets.") && fp_text_ends_with(*name, ".conv1.weight");
    return layers;
}

/* Tries the weight's module, and that without each of its prefixes. */
static void offer_name(fp_arena *arena, fp_map *wanted, const char *name)
{
    static const char ambiguous[] = "";
    size_t length = strlen(name) - strlen(".weight");
    char flat[FP_MOST_NAME_BYTES];
    if (!fp_text_ends_with(name, ".weight") || length > sizeof flat)
        return;
    for (size_t i = 0; i < length; i++)
        flat[i] = (char)(name[i] == '.' ? '_' : name[i]);
    for (size_t start = 0; start < length; start += strcspn(name + start, ".") + 1) {
        const char **found = fp_map_get(wanted, flat + start, length - start);
        const char *dotted = found ? fp_strndup(arena, name + start, length - start) : NULL;
        if (found)
            *found = *found && strcmp(*found, dotted) != 0 ? ambiguous : dotted;
    }
}

void fp_restore_dots(fp_adapter *adapter, const fp_texts *weight_names)
{
    fp_arena *arena = adapter->file.names;
    fp_map *wanted = fp_map_new(arena); /* by flat name: where to put the dotted one */
    int period = period_of(weight_names);
    FP_EACH (each, adapter->loras) {
        fp_lora *lora = *each;
        if (!lora->is_flat)
            continue;
        fp_text_take(&lora->module, "text_model_"); /* transformers 5 has dropped that level */
        lora->module = period ? diffusers_name(arena, lora->module, period) : lora->module;
        *fp_map_slot_text(wanted, lora->module) = FP_NEW(arena, const char *, 1);
    }
    FP_EACH (name, *weight_names)
        offer_name(arena, wanted, *name);
    FP_EACH (lora, adapter->loras) {
        const char **found = (*lora)->is_flat ? fp_map_get_text(wanted, (*lora)->module) : NULL;
        if (found && *found && **found)
            (*lora)->module = *found;
    }
}
