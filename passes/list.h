/* What each file of this folder gives the pipeline. Its opening comment says why it is sound. */
#ifndef FP_PASSES_LIST_H
#define FP_PASSES_LIST_H

#include "passes/rewrite.h"

extern const fp_rewrite fp_small_constant_rewrites[];
extern const fp_rewrite fp_constant_if_rewrites[];

#endif
