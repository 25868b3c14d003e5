/* Files of JSON that people write, edit or keep: plans, hints, targets and manifests. */
#ifndef FP_IO_FILE_JSON_FILE_H
#define FP_IO_FILE_JSON_FILE_H

#include "base/json.h"

/* Stricter than fp_json_parse: no key comes twice in an object, every number is finite, and
 * fp_json_text can read every string. */
FP_MUST_USE fp_status fp_json_parse_strictly(fp_arena *arena, const char *text, size_t size,
                                             fp_json *root, fp_error *err);

/* Reads as fp_text_file_read does, and parses strictly. */
FP_MUST_USE fp_status fp_json_file_read(fp_arena *arena, const char *path, const char *kind,
                                        int64_t limit_bytes, fp_json *root, fp_error *err);

/* Fails unless "format_version" is from 1 to `newest`. A file that states none is version 1. */
FP_MUST_USE fp_status fp_json_check_version(fp_json root, int newest, fp_error *err);

#endif
