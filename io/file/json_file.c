#include "io/file/json_file.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "io/file/text_file.h"

static fp_status check_string(fp_arena *arena, const char *text, fp_json string, fp_error *err)
{
    for (const char *at = string.at; at < string.end; at += fp_utf8_length(at))
        if (!fp_utf8_length(at))
            return fp_json_fail_at(text, at, "this is not UTF-8", err);
    if (memchr(string.at, '\\', (size_t)(string.end - string.at)) && !fp_json_text(arena, string))
        return fp_json_fail_at(text, string.at, "a bad escape; write a backslash as \\\\", err);
    return FP_OK;
}

static fp_status check_value(fp_arena *arena, const char *text, fp_json json, fp_error *err)
{
    if (fp_json_is_string(json))
        return check_string(arena, text, json, err);
    if (!fp_json_is_object(json) && !fp_json_is_array(json)) {
        if (fp_json_is_null(json) || fp_json_is_bool(json) || !isnan(fp_json_number(json)))
            return FP_OK;
        return fp_json_fail_at(text, json.at, "expected a number, true, false, null or a string",
                               err);
    }
    fp_arena *scratch = fp_arena_child(arena);
    fp_map *keys = fp_map_new(scratch);
    FP_EACH_JSON (item, json) {
        if (item.has_keys) {
            FP_TRY(check_string(scratch, text, item.key, err));
            void **seen = fp_map_slot_text(keys, fp_json_text(scratch, item.key));
            if (*seen)
                return fp_json_fail_at(text, item.key.at, "duplicate key", err);
            *seen = keys;
        }
        FP_TRY(check_value(scratch, text, item.value, err));
    }
    fp_arena_free(scratch);
    return FP_OK;
}

fp_status fp_json_parse_strictly(fp_arena *arena, const char *text, size_t size, fp_json *root,
                                 fp_error *err)
{
    FP_TRY(fp_json_parse(text, size, root, err));
    return check_value(arena, text, *root, err);
}

fp_status fp_json_file_read(fp_arena *arena, const char *path, const char *kind,
                            int64_t limit_bytes, fp_json *root, fp_error *err)
{
    const char *text;
    FP_TRY(fp_text_file_read(arena, path, kind, limit_bytes, &text, err));
    if (fp_json_parse_strictly(arena, text, strlen(text), root, err) != FP_OK)
        return fp_wrap(err, "%s: not %s", path, kind);
    return FP_OK;
}

fp_status fp_json_check_version(fp_json root, int newest, fp_error *err)
{
    fp_json stated = fp_json_get(root, "format_version");
    int64_t version = 1;
    if ((stated.at && !fp_json_whole(stated, &version)) || version < 1)
        return fp_fail(err, FP_INVALID,
                       "format_version must be a whole number from 1, without quotes");
    if (version > newest)
        return fp_fail(err, FP_UNSUPPORTED,
                       "format_version is %" PRId64
                       ", which needs a newer foldplan; this one reads up to %d",
                       version, newest);
    return FP_OK;
}
