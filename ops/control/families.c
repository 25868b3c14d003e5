#include "ops/op.h"

const fp_family *const fp_control_families[] = {NULL};
