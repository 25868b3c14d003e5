/* Places are reached through their folder's descriptor, which also carries the locks. */
#include "io/file/place.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#include "base/size.h"

static void close_folder(void *resource)
{
    const fp_place *place = resource;
    if (place->folder >= 0)
        close(place->folder);
}

fp_status fp_place_open(fp_arena *arena, const char *path, fp_place **place, fp_error *err)
{
    fp_place *made = FP_NEW(arena, fp_place, 1);
    made->folder = -1;
    made->path = fp_strdup(arena, path);
    const char *slash = strrchr(made->path, '/');
    made->name = slash ? slash + 1 : made->path;
    if (!*made->name)
        return fp_fail(err, FP_INVALID, "'%s' names no file to write", path);
    const char *folder = slash ? fp_strndup(arena, path, (size_t)(made->name - made->path)) : ".";
    fp_arena_defer(arena, close_folder, made);

    made->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (made->folder < 0 && errno == EACCES) /* it may be writable although it cannot be listed */
        made->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (made->folder < 0 || faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS))
        return fp_fail_errno(err, "%s: cannot write in its folder", path);
    *place = made;
    return FP_OK;
}

const fp_place *fp_place_beside(fp_arena *arena, const fp_place *place, const char *name)
{
    int prefix = (int)(place->name - place->path);
    const char *path = fp_format(arena, "%.*s%s", prefix, place->path, name);
    fp_place beside = {place->folder, path + prefix, path};
    return FP_COPY(arena, &beside, 1);
}

bool fp_place_is_taken(const fp_place *place)
{
    struct stat about;
    return fstatat(place->folder, place->name, &about, AT_SYMLINK_NOFOLLOW) == 0;
}

/* By a lock on one byte of the folder, which a kill does not leave behind as it would a file. */
bool fp_place_claim(const fp_place *place)
{
    off_t byte = (off_t)crc32(0, (const Bytef *)place->name, (uInt)strlen(place->name));
    struct flock mine = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    struct flock rival = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fcntl(place->folder, F_OFD_SETLK, &mine) || fcntl(place->folder, F_OFD_GETLK, &rival) ||
           rival.l_type == F_UNLCK || rival.l_len != 1;
}

fp_status fp_place_check_space(const fp_place *place, int64_t size_bytes, fp_error *err)
{
    struct statvfs disk;
    if (fstatvfs(place->folder, &disk) || disk.f_blocks == 0)
        return FP_OK; /* some network file systems do not say */
    int64_t free_bytes = fp_mul_sat((int64_t)disk.f_bavail, (int64_t)disk.f_frsize);
    if (size_bytes <= free_bytes)
        return FP_OK;
    return fp_fail(err, FP_IO, "%s: not enough disk space: it needs %s, and %s is free",
                   place->path, fp_size_text(size_bytes).text, fp_size_text(free_bytes).text);
}

fp_status fp_place_flush(const fp_place *place, fp_error *err)
{
    if (fsync(place->folder) && errno != EINVAL && errno != EBADF && errno != ENOTSUP)
        return fp_fail_errno(err, "%s: cannot flush its folder to disk", place->path);
    return FP_OK;
}

void fp_place_retire(const fp_place *place, const fp_texts *names, bool sync)
{
    fp_error ignored;
    if (sync && fp_place_flush(place, &ignored) != FP_OK)
        return;
    FP_EACH (name, *names)
        unlinkat(place->folder, *name, 0);
}

void fp_place_begin_turn(const fp_place *place)
{
    for (int i = 0; i < 100 && flock(place->folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; i++)
        usleep(10000);
}

void fp_place_end_turn(const fp_place *place)
{
    flock(place->folder, LOCK_UN);
}
