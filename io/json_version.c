#include "io/json_version.h"

#include <math.h>

fp_status fp_json_check_version(const json_t *root, int newest, fp_error *err)
{
    const json_t *stated = json_object_get(root, "format_version");
    double version = stated ? json_number_value(stated) : 1;
    if (version < 1 || version != floor(version))
        return fp_fail(err, FP_INVALID,
                       "format_version must be a whole number from 1, without quotes");
    if (version > newest)
        return fp_fail(err, FP_UNSUPPORTED,
                       "format_version is %.15g, which needs a newer foldplan; this one reads up "
                       "to %d",
                       version, newest);
    return FP_OK;
}
