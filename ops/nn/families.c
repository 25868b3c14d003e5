#include "ops/op.h"

const fp_family *const fp_nn_families[] = {NULL};
