/* A rule takes an attribute of the wrong kind for an absent one, and would fold by its default. In
 * ONNX a name means the same kind under every operator, but for `p`, `to` and `value`. */
#include "ops/onnx/attributes.h"

#include <string.h>

#include "base/text.h"

enum { MOST_ATTRIBUTES = 64 };

static const struct {
    fp_attr_kind kind;
    const char *called, *names;
} kinds[] = {
    {FP_ATTR_INT, "an integer",
     "align_corners allowzero antialias axis batch_axis batch_dims block_size blocksize broadcast "
     "ceil_mode center_point_box count_include_pad detect_negative detect_positive dtype end "
     "exclude_outside exclusive fmod group hidden_size ignore_index input_forget interleaved "
     "inverse is_causal is_test k keepdims kv_num_heads largest layout linear_before_reset "
     "new_axis noop_with_empty_axes num_groups num_heads num_outputs num_scan_inputs offset_group "
     "onesided output_datatype output_dtype output_height output_width periodic precision "
     "q_num_heads qk_matmul_output_mode reverse rotary_embedding_dim sample_size sampling_ratio "
     "saturate select_last_index size sorted spatial start stash_type storage_order time_axis "
     "training_mode transA transB upper value_int"},
    {FP_ATTR_FLOAT, "a float",
     "alpha beta bias clip cubic_coeff_a epsilon extrapolation_value gamma lambd max min momentum "
     "scale softcap spatial_scale value_float"},
    {FP_ATTR_STRING, "a string",
     "approximate auto_pad coordinate_transformation_mode direction equation "
     "keep_aspect_ratio_policy mode nearest_mode padding_mode reduction round_mode"},
    {FP_ATTR_INTS, "a list of integers",
     "axes dilations ends kernel_shape output_padding output_shape pads perm pooled_shape "
     "scan_input_axes scan_input_directions scan_output_axes scan_output_directions shape split "
     "starts strides value_ints"},
    {FP_ATTR_FLOATS, "a list of floats", "activation_alpha activation_beta scales value_floats"},
    {FP_ATTR_STRINGS, "a list of strings", "activations"},
};

/* What the attribute should be; NULL if it is that, or if nothing says. Nearly all are right, so
 * the names of its own kind are tried first. */
static const char *kind_missed(const fp_attr *attr)
{
    size_t length = strlen(attr->name);
    for (size_t i = 0; i < FP_COUNT(kinds); i++)
        if (kinds[i].kind == attr->kind && fp_text_has_word(kinds[i].names, attr->name, length))
            return NULL;
    for (size_t i = 0; i < FP_COUNT(kinds); i++) {
        bool will_do = attr->kind == FP_ATTR_INT && kinds[i].kind == FP_ATTR_FLOAT;
        if (fp_text_has_word(kinds[i].names, attr->name, length))
            return will_do ? NULL : kinds[i].called;
    }
    return NULL;
}

fp_status fp_check_attributes(fp_rule *c)
{
    const fp_node *node = c->node;
    if (*node->domain)
        return FP_OK;
    if (node->attr_count > MOST_ATTRIBUTES)
        return FP_REJECT(c, "it has %d attributes", node->attr_count);
    for (int i = 0; i < node->attr_count; i++) {
        const fp_attr *attr = &node->attrs[i];
        if (fp_attr_find(node, attr->name) != attr)
            return FP_REJECT(c, "it has the attribute '%.100s' twice", attr->name);
        /* The oldest files give no kind to an empty list. */
        const char *kind = attr->kind == FP_ATTR_OTHER ? NULL : kind_missed(attr);
        if (kind && attr->kind == FP_ATTR_STORED) {
            if (fp_node_is(node, "Constant"))
                continue;
            return FP_DECLINE(c, "its attribute '%s' is too long to be read", attr->name);
        }
        if (kind)
            return FP_REJECT(c, "its attribute '%s' must be %s", attr->name, kind);
    }
    return FP_OK;
}
