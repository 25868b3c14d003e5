/* Telling what a file is from its first bytes. */
#ifndef FP_IO_FILE_SNIFF_H
#define FP_IO_FILE_SNIFF_H

#include <stddef.h>

#include "base/error.h"

#define FP_SNIFF_BYTES 256

/* For a file that is often mistaken for a model or its weights: what it is and what to do about
 * it, to follow "this is ". NULL for any other. */
const char *fp_sniff_impostor(const char *head, size_t size);
/* The same, for only the kinds of text. */
const char *fp_sniff_text(const char *head, size_t size);

/* For any input: fails if the file is a pointer or a web page, as a failed download leaves. */
FP_MUST_USE fp_status fp_sniff_check_download(const char *path, const char *head, size_t size,
                                              fp_error *err);

#endif
