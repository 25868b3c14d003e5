#include "ops/op.h"

const fp_family *const fp_math_families[] = {NULL};
