#include "ops/op.h"

const fp_family *const fp_tensor_families[] = {NULL};
