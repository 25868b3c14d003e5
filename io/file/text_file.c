/* Text as Windows saves it, too: with a byte order mark, or in UTF-16. */
#include "io/file/text_file.h"

#include <iconv.h>
#include <string.h>

#include "io/file/file.h"
#include "io/file/sniff.h"

static bool from_utf16(fp_arena *arena, char **text, size_t *size)
{
    size_t room = 2 * *size;
    char *converted = FP_NEW(arena, char, room + 1), *end = converted;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return false;
    bool is_valid = iconv(converter, text, size, &end, &room) != (size_t)-1;
    iconv_close(converter);
    *text = converted;
    *size = (size_t)(end - converted);
    return is_valid;
}

fp_status fp_text_file_read(fp_arena *arena, const char *path, int64_t limit_bytes,
                            const char **text, fp_error *err)
{
    char *content;
    size_t size;
    FP_TRY(fp_file_slurp(arena, path, limit_bytes, &content, &size, err));
    bool is_wide = strncmp(content, "\xff\xfe", 2) == 0 || strncmp(content, "\xfe\xff", 2) == 0;
    if ((is_wide && !from_utf16(arena, &content, &size)) || strlen(content) != size)
        return fp_fail(err, FP_INVALID, "%s: not a text file", path);
    *text = content + (strncmp(content, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    return fp_sniff_check_download(path, content, size, err);
}
