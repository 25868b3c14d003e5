/* Opens NVIDIA's libraries at run time. Each costs a hundred MiB or more of host memory, which a
 * fold that does not need it should not pay. */
#include "exec/cuda/card.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FLAGS (RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE)

static void *find_library(const char *soname)
{
    const char *const roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    void *library = dlopen(soname, FLAGS);
    for (size_t i = 0; !library && i < FP_COUNT(roots); i++) {
        char path[PATH_MAX];
        if (roots[i] && snprintf(path, sizeof path, "%s/lib64/%s", roots[i], soname) < PATH_MAX)
            library = dlopen(path, FLAGS);
    }
    return library;
}

fp_status fp_library_open(const char *soname, const fp_import *imports, size_t count, fp_error *err)
{
    void *library = find_library(soname);
    if (!library)
        return fp_fail(err, FP_DEVICE,
                       "cannot load %s; install it, or add its folder to LD_LIBRARY_PATH", soname);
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
