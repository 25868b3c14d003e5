#include "io/file/inside.h"

#include <string.h>

bool fp_path_climbs_out(const char *location)
{
    int depth = *location == '/' ? -1 : 0;
    for (const char *at = location; *at && depth >= 0; at += strspn(at, "/")) {
        size_t length = strcspn(at, "/");
        bool is_dots = strspn(at, ".") == length && length <= 2;
        depth += is_dots ? 1 - (int)length : 1;
        at += length;
    }
    return depth < 0;
}

bool fp_path_is_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) && (path[length] == '/' || length == 1);
}
