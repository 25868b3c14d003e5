/* Writes buffers as CSV. */
#include "io/buffers_csv.h"

#include <inttypes.h>

fp_status fp_write_buffers_csv(FILE *out, const fp_plan *plan, fp_error *err)
{
    fputs("id,lower,upper,size\n", out);
    FP_EACH (buffer, plan->run.buffers)
        if (buffer->size_bytes != FP_NO_SIZE)
            fprintf(out, "%td,%d,%" PRId64 ",%" PRId64 "\n", buffer - plan->run.buffers.items,
                    buffer->first, (int64_t)buffer->last + 1, buffer->size_bytes);
    return ferror(out) ? fp_fail_errno(err, "cannot write the buffers") : FP_OK;
}
