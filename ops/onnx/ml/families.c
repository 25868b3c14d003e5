/* ONNX's operators for classical machine learning. */
#include "ops/op.h"

extern const fp_family fp_ml_features, fp_ml_models;

const fp_family *const fp_ml_families[] = {&fp_ml_features, &fp_ml_models, NULL};
