#include "exec/kernel_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

fp_kernel_file fp_kernel_file_read(const char *folder, const char *name)
{
    fp_kernel_file file;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, file.text, sizeof file.text - 1);
    if (fd >= 0)
        close(fd);
    file.text[length > 0 ? length : 0] = '\0';
    return file;
}

int64_t fp_kernel_figure(const char *folder, const char *name, const char *label)
{
    fp_kernel_file file = fp_kernel_file_read(folder, name);
    char *start = strstr(file.text, label), *end;
    if (!start)
        return -1;
    start += strlen(label);
    int64_t number = strtoll(start, &end, 10);
    return end > start ? number : -1;
}
