/* When two values may share memory: as a view, as one cache, or by working in place. */
#include "ops/dialect.h"
#include "planner/run/program.h"

int fp_program_store(const fp_program *program, const fp_value *value)
{
    if (!value || value->graph != program->graph)
        return FP_NONE;
    return program->store_of[program->sized->value_index[value->id]];
}

/* Operators such as reshape, contiguous and `to` copy only if they must. A copy is dense, so it
 * shows as a change of dtype or as strides that no view of the input could have. */
bool fp_needs_no_copy(const fp_node *node, const fp_tensor *in, const fp_tensor *out)
{
    if (fp_attr_int(node, "copy", 0) || fp_attr_int(node, "train", 0))
        return false;
    return in->is_known && out->is_known && in->dtype == out->dtype && fp_tensor_same_walk(in, out);
}

bool fp_output_is_view(const fp_program *program, const fp_node *node, const fp_value *output)
{
    const fp_sized *sized = program->sized;
    const fp_value *input = fp_node_input(node, 0);
    if (!input)
        return false;
    if (fp_node_has(node, FP_MUTATES) && output == node->outputs[0])
        return true;
    if (!fp_node_has(node, FP_VIEW_OF_INPUT) ||
        (output->is_output && program->runtime->copies_outputs))
        return false;
    if (fp_node_has(node, FP_MAY_COPY)) {
        fp_tensor in = fp_tensor_of(sized, input), out = fp_tensor_of(sized, output);
        return fp_needs_no_copy(node, &in, &out);
    }
    if (fp_rules_of(sized->model)->has_strides)
        return true;
    /* ONNX has no strides: a view is the very same bytes. */
    int64_t in_bytes = fp_sized_value(sized, input)->size_bytes;
    int64_t out_bytes = fp_sized_value(sized, output)->size_bytes;
    return output == node->outputs[0] && (in_bytes == out_bytes || out_bytes == FP_NO_SIZE);
}

const fp_cache_tensor *fp_shared_cache(const fp_program *program, const fp_value *value)
{
    const fp_cache_tensor *tensor =
        program->options->shares_cache ? fp_cache_entry(&program->cache, value) : NULL;
    return tensor && tensor->present && !tensor->obstacle ? tensor : NULL;
}

bool fp_input_can_be_overwritten(const fp_program *program, const fp_node *node,
                                 const fp_value *input)
{
    const fp_value *output = fp_node_output(node, 0);
    int store = fp_program_store(program, input);
    if (!output || node->output_count != 1 || store == FP_NONE)
        return false;
    /* Two bounds that are equal say nothing of the sizes at run time. */
    if (fp_sized_value(program->sized, output)->certainty > FP_RECORDED &&
        !fp_type_same_shape(&input->type, &output->type))
        return false;
    fp_tensor in = fp_tensor_of(program->sized, input), out = fp_tensor_of(program->sized, output);
    if (!fp_tensor_same_layout(&in, &out))
        return false;
    /* In x + x.T, one operand would be read after the other had been overwritten. */
    for (int i = 0; i < node->input_count; i++) {
        const fp_value *other = node->inputs[i].value;
        if (other != input && fp_program_store(program, other) == store)
            return false;
    }
    return true;
}
