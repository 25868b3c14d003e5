/* The operators of FX graphs. */
#include "ops/aten/rule.h"

const fp_family *const fp_aten_families[] = {
    &fp_aten_arithmetic,
    &fp_aten_functions,
    &fp_aten_reshapes,
    &fp_aten_views,
    &fp_aten_copies,
    &fp_aten_factories,
    &fp_aten_indexing,
    &fp_aten_reductions,
    &fp_aten_products,
    &fp_aten_norms,
    &fp_aten_windows,
    &fp_aten_complex,
    &fp_aten_quantizers,
    &fp_aten_decomposed_quantizers,
    &fp_aten_torchao_quantizers,
    &fp_aten_uncomputed,
    &fp_aten_export,
    &fp_aten_higher_order,
    &fp_aten_python_operators,
    &fp_aten_torch_functions,
    &fp_aten_math_functions,
    &fp_aten_prims,
    NULL,
};
