/* The format's row. */
#include "io/pt2/pt2.h"

#include <string.h>

#include "io/pt2/records.h"
#include "io/pt2/steps.h"

const fp_model_format fp_pt2_format = {"torch.export", ".pt2", fp_pt2_read, fp_pt2_lay_out,
                                       fp_pt2_finish};

const char *fp_pt2_updated_by(const fp_model *model, const fp_value *output)
{
    const fp_pt2_program *program = model->origin;
    FP_EACH (update, program->updates)
        if (strcmp(update->output->name, output->name) == 0)
            return update->target->name;
    return NULL;
}
