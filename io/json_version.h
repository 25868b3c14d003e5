/* The "format_version" that plans, hints, targets and manifests carry. */
#ifndef FP_IO_JSON_VERSION_H
#define FP_IO_JSON_VERSION_H

#include <jansson.h>

#include "base/error.h"

/* Fails unless the document's version is from 1 to `newest`. One that states none is version 1. */
FP_MUST_USE fp_status fp_json_check_version(const json_t *root, int newest, fp_error *err);

#endif
