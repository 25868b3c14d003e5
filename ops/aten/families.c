#include "ops/op.h"

const fp_family *const fp_aten_families[] = {NULL};
