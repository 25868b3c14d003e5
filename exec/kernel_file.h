/* The small files of text in /proc and /sys. Nothing here allocates, so any thread may ask. */
#ifndef FP_EXEC_KERNEL_FILE_H
#define FP_EXEC_KERNEL_FILE_H

#include <stdint.h>

typedef struct {
    char text[8192];
} fp_kernel_file;

/* Empty if it cannot be read. */
fp_kernel_file fp_kernel_file_read(const char *folder, const char *name);
/* The number that follows the first `label` in the file. Negative if there is none. */
int64_t fp_kernel_figure(const char *folder, const char *name, const char *label);

#endif
