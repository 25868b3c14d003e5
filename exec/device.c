#include "exec/device.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libfoldplan-cuda.so"

/* Where to look, from the folder of the file that holds this code. */
static const char *const places[] = {"", "../lib/"};

static const char *own_folder(fp_arena *arena)
{
    /* For a program, dladdr gives only the name that it was started by. */
    Dl_info info;
    bool is_shared = dladdr(places, &info) && strstr(info.dli_fname, "libfoldplan");
    char path[PATH_MAX];
    if (!realpath(is_shared ? info.dli_fname : "/proc/self/exe", path))
        return "";
    return fp_strndup(arena, path, (size_t)(strrchr(path, '/') + 1 - path));
}

static fp_status load(fp_arena *arena, const fp_cuda **cuda, fp_error *err)
{
    const char *folder = own_folder(arena);
    for (size_t i = 0; i < FP_COUNT(places); i++) {
        const char *path = fp_format(arena, "%s%s" LIBRARY, folder, places[i]);
        if (access(path, F_OK) != 0)
            continue;
        /* Never unloaded: the CUDA runtime leaves threads and exit handlers behind. */
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
        if (!library)
            return fp_fail(err, FP_DEVICE, "%.600s", dlerror());
        *cuda = dlsym(library, "foldplan_cuda");
        dlclose(library);
        if (!*cuda || (*cuda)->interface != FP_CUDA_INTERFACE)
            return fp_fail(err, FP_DEVICE, "%.400s belongs to another version of foldplan", path);
        return FP_OK;
    }
    return fp_fail(err, FP_UNSUPPORTED,
                   "this foldplan was built without CUDA (" LIBRARY " is missing)");
}

fp_status fp_device_open(fp_arena *arena, int index, fp_device **device, fp_error *err)
{
    fp_device *new = FP_NEW(arena, fp_device, 1);
    FP_TRY(load(arena, &new->cuda, err));
    FP_TRY(new->cuda->open(index, &new->card, err));
    fp_arena_defer(arena, new->cuda->close, new->card);
    *device = new;
    return FP_OK;
}
