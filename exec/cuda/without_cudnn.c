/* Takes the place of conv.c and probe.c where there is no cudnn.h to compile them with. */
#include "exec/cuda/card.h"

static fp_status refuse(fp_error *err)
{
    return fp_fail(err, FP_DEVICE, "this foldplan was built without cuDNN");
}

fp_status fp_cudnn_open(fp_card *card, fp_error *err)
{
    (void)card;
    return refuse(err);
}

void fp_cudnn_close(fp_card *card)
{
    (void)card;
}

void fp_cudnn_conv(fp_backend *self, const fp_conv *conv)
{
    (void)conv;
    self->error.status = refuse(&self->error);
}

fp_status fp_card_probe(fp_card *card, struct fp_probe **probe, fp_error *err)
{
    (void)card, (void)probe;
    return refuse(err);
}
