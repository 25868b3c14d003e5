#include "ops/op.h"

extern const fp_family fp_unary_family, fp_activation_family, fp_binary_family, fp_cast_family,
    fp_constant_family;

const fp_family *const fp_math_families[] = {
    &fp_unary_family, &fp_activation_family, &fp_binary_family,
    &fp_cast_family,  &fp_constant_family,   NULL,
};
