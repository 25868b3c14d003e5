/* ONNX's layout, indexing and generator operators. */
#include "ops/op.h"

extern const fp_family fp_tensor_identity, fp_tensor_reshape, fp_tensor_axes, fp_tensor_measure,
    fp_tensor_repeat, fp_tensor_concat, fp_tensor_slice, fp_tensor_pad, fp_tensor_gather,
    fp_tensor_scatter, fp_tensor_scan, fp_tensor_sort, fp_tensor_generate, fp_tensor_blocks,
    fp_tensor_filter, fp_tensor_unique, fp_tensor_suppress, fp_tensor_bits, fp_tensor_random,
    fp_tensor_text, fp_tensor_ngrams;

const fp_family *const fp_tensor_families[] = {
    &fp_tensor_identity, &fp_tensor_reshape,
    &fp_tensor_axes,     &fp_tensor_measure,
    &fp_tensor_repeat,   &fp_tensor_concat,
    &fp_tensor_slice,    &fp_tensor_pad,
    &fp_tensor_gather,   &fp_tensor_scatter,
    &fp_tensor_scan,     &fp_tensor_sort,
    &fp_tensor_generate, &fp_tensor_blocks,
    &fp_tensor_filter,   &fp_tensor_unique,
    &fp_tensor_suppress, &fp_tensor_bits,
    &fp_tensor_random,   &fp_tensor_text,
    &fp_tensor_ngrams,   NULL,
};
