/* Opens NVIDIA's libraries at run time. Each costs a hundred MiB or more of host memory, which a
 * fold that does not need it should not pay. */
#include "exec/cuda/card.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FLAGS (RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE)

/* Tries FOLDER/BELOW/SONAME for each of `folders`, which has colons between them or is NULL. */
static void *open_in(const char *folders, const char *below, const char *soname)
{
    void *library = NULL;
    for (const char *at = folders; !library && at && *at; at += *at == ':') {
        char path[PATH_MAX];
        int length = (int)strcspn(at, ":");
        if (length && snprintf(path, PATH_MAX, "%.*s/%s/%s", length, at, below, soname) < PATH_MAX)
            library = dlopen(path, FLAGS);
        at += length;
    }
    return library;
}

/* The Python package names NVIDIA's pip packages in FOLDPLAN_CUDA_PATH. They come before the
 * system's, because a PyTorch imported later would be handed whichever copy we had loaded. */
static void *find_library(const char *soname)
{
    const char *const toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    void *library = dlopen(soname, FLAGS | RTLD_NOLOAD);
    if (!library)
        library = open_in(getenv("FOLDPLAN_CUDA_PATH"), ".", soname);
    if (!library)
        library = dlopen(soname, FLAGS);
    for (size_t i = 0; !library && i < FP_COUNT(toolkits); i++)
        library = open_in(toolkits[i], "lib64", soname);
    return library;
}

fp_status fp_library_open(const char *soname, const fp_import *imports, size_t count, fp_error *err)
{
    void *library = find_library(soname);
    if (!library)
        return fp_fail(err, FP_DEVICE,
                       "cannot load %s; install it, or name its folder in FOLDPLAN_CUDA_PATH",
                       soname);
    fp_status status = FP_OK;
    for (const fp_import *import = imports; import < imports + count; import++) {
        void *function = dlsym(library, import->name);
        if (!function)
            status = fp_fail(err, FP_DEVICE, "%s has no %s", soname, import->name);
        memcpy(import->pointer, &function, sizeof function);
    }
    dlclose(library);
    return status;
}
