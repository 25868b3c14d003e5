/* Activation formulas that more than one dialect needs. `x` should be wide already. */
#ifndef FP_OPS_MATH_ACTIVATION_H
#define FP_OPS_MATH_ACTIVATION_H

#include "recipe/build.h"

fp_ex fp_ex_gelu(fp_builder *b, fp_ex x, bool by_tanh);
/* x * sigmoid(alpha * x). */
fp_ex fp_ex_swish(fp_builder *b, fp_ex x, double alpha);
/* alpha * x + beta, held between 0 and 1. */
fp_ex fp_ex_hard_sigmoid(fp_builder *b, fp_ex x, double alpha, double beta);
/* `negative` where x < 0, else x. */
fp_ex fp_ex_below_zero(fp_builder *b, fp_ex x, fp_ex negative);

#endif
