/* Stages a split in a hidden folder inside its own, so that the files move by renaming. */
#include "io/split_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/format.h"

struct fp_split_folder {
    fp_arena *arena;
    const char *path;
    char *stage_path;
    DIR *folder, *stage;
    bool is_new;    /* we made the folder, and have yet to fill it */
    bool has_split; /* an earlier one, whose pieces are ours to remove */
};

const char *fp_piece_name(fp_arena *arena, fp_dialect dialect, size_t index)
{
    return fp_format(arena, "piece-%03zu%s", index + 1, fp_format_of(dialect)->extension);
}

static bool is_piece(const char *name)
{
    return !fnmatch("piece-+([0-9]).@(onnx|onnx.data|pt2)", name, FNM_EXTMATCH);
}

/* The next piece or data file in the listing, or NULL. */
static const char *next_piece(DIR *listing)
{
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_piece(entry->d_name))
            return entry->d_name;
    return NULL;
}

static void release(void *resource)
{
    fp_split_folder *f = resource;
    if (f->stage) {
        rewinddir(f->stage);
        for (const struct dirent *entry; (entry = readdir(f->stage));)
            unlinkat(dirfd(f->stage), entry->d_name, 0);
        closedir(f->stage);
        rmdir(f->stage_path);
    }
    if (f->folder)
        closedir(f->folder);
    if (f->is_new)
        rmdir(f->path);
}

static bool is_input(const fp_model *input, const struct stat *file)
{
    struct stat other;
    FP_EACH (path, input->files)
        if (!stat(*path, &other) && other.st_dev == file->st_dev && other.st_ino == file->st_ino)
            return true;
    return false;
}

static fp_status check_contents(fp_split_folder *f, const fp_model *input, fp_error *err)
{
    struct stat file;
    const char *manifest = fp_format(f->arena, "%s/" FP_MANIFEST_NAME, f->path);
    f->has_split = !lstat(manifest, &file);
    if (f->has_split && !(S_ISREG(file.st_mode) && fp_manifest_is_at(manifest)))
        return fp_fail(err, FP_IO, "%.400s is not from a split, and would be lost", manifest);
    for (const char *name; (name = next_piece(f->folder));) {
        if (fstatat(dirfd(f->folder), name, &file, AT_SYMLINK_NOFOLLOW))
            continue;
        if (is_input(input, &file))
            return fp_fail(err, FP_IO, "%.400s/%s is the input: choose another folder", f->path,
                           name);
        if (S_ISDIR(file.st_mode))
            return fp_fail(err, FP_IO, "%.400s/%s is a folder", f->path, name);
    }
    return FP_OK;
}

fp_status fp_split_folder_begin(fp_arena *arena, const char *path, const fp_model *input,
                                fp_split_folder **folder, fp_error *err)
{
    fp_split_folder *f = *folder = FP_NEW(arena, fp_split_folder, 1);
    *f = (fp_split_folder){arena, path, fp_format(arena, "%s/.split-XXXXXX", path)};
    fp_arena_defer(arena, release, f);
    f->is_new = !mkdir(path, 0777);
    if ((!f->is_new && errno != EEXIST) || !(f->folder = opendir(path)))
        return fp_fail_errno(err, "cannot use the folder %.400s", path);
    FP_TRY(check_contents(f, input, err));
    if (!mkdtemp(f->stage_path) || !(f->stage = opendir(f->stage_path)))
        return fp_fail_errno(err, "cannot write in %.400s", path);
    return FP_OK;
}

const char *fp_split_folder_path(const fp_split_folder *folder, const char *name)
{
    return fp_format(folder->arena, "%s/%s", folder->stage_path, name);
}

static bool remove_earlier(const fp_split_folder *f)
{
    if (unlinkat(dirfd(f->folder), FP_MANIFEST_NAME, 0))
        return false;
    rewinddir(f->folder);
    for (const char *name; (name = next_piece(f->folder));)
        if (unlinkat(dirfd(f->folder), name, 0))
            return false;
    return true;
}

static bool move_in(const fp_split_folder *f, const char *name)
{
    return !renameat(dirfd(f->stage), name, dirfd(f->folder), name);
}

static bool move_all_in(const fp_split_folder *f, bool sync)
{
    rewinddir(f->stage);
    for (const char *name; (name = next_piece(f->stage));)
        if (!move_in(f, name))
            return false;
    /* The pieces' names must be on disk before the manifest's. Not every file system can say so. */
    if (sync && fsync(dirfd(f->folder)) && errno != EINVAL)
        return false;
    return move_in(f, FP_MANIFEST_NAME);
}

fp_status fp_split_folder_commit(fp_split_folder *folder, bool sync, fp_error *err)
{
    if ((folder->has_split && !remove_earlier(folder)) || !move_all_in(folder, sync))
        return fp_fail_errno(err, "cannot move the pieces into %.400s", folder->path);
    folder->is_new = false;
    return FP_OK;
}
