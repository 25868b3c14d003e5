/* Telling what a file is from its first bytes. */
#ifndef FP_IO_FILE_SNIFF_H
#define FP_IO_FILE_SNIFF_H

#include <stddef.h>

#include "base/error.h"

#define FP_SNIFF_BYTES 256

#define FP_EXPORT_CHECKPOINT                                           \
    "A checkpoint needs its graph. In Python, this copies no weight: " \
    "model = transformers.AutoModel.from_pretrained(folder); "         \
    "program = torch.export.export(model, example_inputs); "           \
    "foldplan.fold(program, \"model.pt2\"). "                          \
    "Or give an export without weights as the model, and the checkpoint as --weights"

/* For a file that is often mistaken for a model or its weights: what it is and what to do about
 * it, to follow "this is ". NULL for any other. */
const char *fp_sniff_impostor(const char *head, size_t size);
/* The same, for only the kinds of text. */
const char *fp_sniff_text(const char *head, size_t size);

/* For any input: fails if the file is a pointer or a web page, as a failed download leaves. */
FP_MUST_USE fp_status fp_sniff_check_download(const char *path, const char *head, size_t size,
                                              fp_error *err);

#endif
