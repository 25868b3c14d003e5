#include "ops/onnx/control/control.h"

const fp_family *const fp_control_families[] = {
    &fp_if_family, &fp_loop_family, &fp_sequence_family, &fp_optional_family, NULL,
};
