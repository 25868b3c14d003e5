/* Keeping the names that one file gives for others inside its folder. */
#ifndef FP_IO_FILE_INSIDE_H
#define FP_IO_FILE_INSIDE_H

#include <stdbool.h>

/* Does the location lead out of its folder, whatever the files on the way are? */
bool fp_path_climbs_out(const char *location);

/* Both are as realpath gives them. */
bool fp_path_is_below(const char *path, const char *folder);

#endif
