/* The passes over FX graphs. */
#ifndef FP_PASSES_ATEN_ATEN_H
#define FP_PASSES_ATEN_ATEN_H

#include "ops/aten/build.h"
#include "passes/rewrite.h"

fp_status fp_pass_aten_asserts(fp_pass *p);
fp_status fp_pass_aten_blocks(fp_pass *p);
fp_status fp_pass_aten_detach(fp_pass *p);
fp_status fp_pass_aten_in_place(fp_pass *p);
fp_status fp_pass_aten_numbers(fp_pass *p);
fp_status fp_pass_aten_outputs(fp_pass *p);

#endif
