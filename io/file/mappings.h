/* Reading this process's memory without making more of it resident.
 *
 * Touching a page of a mapped file would add it to the process for good. So such a page is read
 * from the file instead, unless the process has written to its own copy. */
#ifndef FP_IO_FILE_MAPPINGS_H
#define FP_IO_FILE_MAPPINGS_H

#include "io/file/file.h"

typedef struct fp_mappings fp_mappings;

/* The process's mappings as they are now. Files that it opens are added to `files`. Where the
 * system does not tell, all memory is read as memory. */
fp_mappings *fp_mappings_new(fp_arena *arena, fp_files *files);

/* A source for these bytes, which must not change while it is in use. */
fp_bytes fp_mappings_find(fp_mappings *mappings, const void *memory, int64_t size_bytes);

#endif
