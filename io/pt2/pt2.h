/* Archives written by torch.export.save. Nothing in them is ever unpickled. */
#ifndef FP_IO_PT2_PT2_H
#define FP_IO_PT2_PT2_H

#include "io/format.h"

/* Its `read` takes any zip file, and says what one that is no such archive seems to be. */
extern const fp_model_format fp_pt2_format;

#endif
