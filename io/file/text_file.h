/* Text files that people write or save from other programs. */
#ifndef FP_IO_FILE_TEXT_FILE_H
#define FP_IO_FILE_TEXT_FILE_H

#include "base/arena.h"

/* Reads a whole file of at most `limit_bytes`. The text has no byte order mark, and is UTF-8 if the
 * file was UTF-16. Refuses a binary file, and what a failed download leaves. `kind` is for
 * messages, as in "a plan". */
FP_MUST_USE fp_status fp_text_file_read(fp_arena *arena, const char *path, const char *kind,
                                        int64_t limit_bytes, const char **text, fp_error *err);

#endif
