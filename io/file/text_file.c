/* Text as Windows saves it, too: with a byte order mark, or in UTF-16. */
#include "io/file/text_file.h"

#include <iconv.h>
#include <string.h>

#include "base/size.h"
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

static bool is_wide(const char *text)
{
    return strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0;
}

static fp_status not_text(const char *path, const char *kind, fp_error *err)
{
    return fp_fail(err, FP_INVALID, "%s: not a text file, so not %s", path, kind);
}

/* A model that was given by mistake is refused at its first bytes. */
static fp_status check_head(fp_arena *arena, const char *path, const char *kind, fp_error *err)
{
    fp_file *file;
    char head[FP_SNIFF_BYTES] = "";
    FP_TRY(fp_file_open(arena, path, &file, err));
    size_t size = (size_t)fp_min(file->size_bytes, sizeof head);
    FP_TRY(file->source.read(&file->source, 0, head, size, err));
    fp_file_park(file);
    for (size_t i = 0; i < size && !is_wide(head); i++)
        if ((unsigned char)head[i] < '\t')
            return not_text(path, kind, err);
    return FP_OK;
}

fp_status fp_text_file_read(fp_arena *arena, const char *path, const char *kind,
                            int64_t limit_bytes, const char **text, fp_error *err)
{
    char *content;
    size_t size;
    FP_TRY(check_head(arena, path, kind, err));
    FP_TRY(fp_file_slurp(arena, path, limit_bytes, &content, &size, err));
    if ((is_wide(content) && !from_utf16(arena, &content, &size)) || strlen(content) != size)
        return not_text(path, kind, err);
    *text = content + (strncmp(content, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    return fp_sniff_check_download(path, content, size, err);
}
