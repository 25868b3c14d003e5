/* Archives written by torch.export.save. Nothing in them is ever unpickled. */
#ifndef FP_IO_PT2_PT2_H
#define FP_IO_PT2_PT2_H

#include "io/format.h"

/* Its `read` takes any zip file, and says what one that is no such archive seems to be. */
extern const fp_model_format fp_pt2_format;

/* A functional graph returns the new contents of a buffer or input instead of writing them. This
 * gives the name of the value that such an output is copied into after each call, or else NULL. */
const char *fp_pt2_updated_by(const fp_model *model, const fp_value *output);

#endif
