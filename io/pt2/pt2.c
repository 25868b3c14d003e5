/* The format's row. */
#include "io/pt2/pt2.h"

#include "io/pt2/steps.h"

const fp_model_format fp_pt2_format = {"torch.export", ".pt2", fp_pt2_read, fp_pt2_lay_out,
                                       fp_pt2_finish};
