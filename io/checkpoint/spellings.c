#include "io/checkpoint/spellings.h"

#include <string.h>

#include "base/text.h"

static const char *const endings[][2] = {
    {"LayerNorm.gamma", "LayerNorm.weight"},
    {"LayerNorm.beta", "LayerNorm.bias"},
    {".weight_g", ".parametrizations.weight.original0"},
    {".weight_v", ".parametrizations.weight.original1"},
};

/* In the order to apply them. */
static const char *const vit_parts[][2] = {
    {"encoder.layer.", "layers."},
    {".attention.query.", ".q_proj."},
    {".attention.key.", ".k_proj."},
    {".attention.value.", ".v_proj."},
    {".attention.output.dense.", ".attention.o_proj."},
    {".intermediate.dense.", ".mlp.fc1."},
    {".output.dense.", ".mlp.fc2."},
};

const char *fp_replaced(fp_arena *arena, const char *text, const char *old, const char *new)
{
    const char *at = strstr(text, old);
    return at ? fp_format(arena, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old)) : text;
}

const char *fp_usual_spelling(fp_arena *arena, const char *name)
{
    for (size_t i = 0; i < FP_COUNT(endings); i++)
        if (fp_text_ends_with(name, endings[i][0]))
            return fp_replaced(arena, name, endings[i][0], endings[i][1]);
    return name;
}

bool fp_has_old_vit_names(const fp_texts *names)
{
    FP_EACH (name, *names)
        if (strstr(*name, ".attention.attention.query."))
            return true;
    return false;
}

const char *fp_new_vit_name(fp_arena *arena, const char *name)
{
    for (size_t i = 0; i < FP_COUNT(vit_parts); i++)
        name = fp_replaced(arena, name, vit_parts[i][0], vit_parts[i][1]);
    return name;
}
