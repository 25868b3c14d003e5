/* Stages a split in a hidden folder inside its own, so that the files move by renaming. */
#include "io/split_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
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
    bool is_stuck;  /* the stage holds some of those, which could not be put back */
};

const char *fp_piece_name(fp_arena *arena, fp_dialect dialect, size_t index)
{
    return fp_format(arena, "piece-%03zu%s", index + 1, fp_format_of(dialect)->extension);
}

/* Not by fnmatch, which can run out of memory. */
static bool is_piece(const char *name)
{
    static const char prefix[] = "piece-";
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return false;
    const char *number = name + strlen(prefix), *end = number + strspn(number, "0123456789");
    return end > number &&
           (!strcmp(end, ".onnx") || !strcmp(end, ".onnx.data") || !strcmp(end, ".pt2"));
}

/* The pieces and data files in the folder or the stage. */
static fp_status list_pieces(const fp_split_folder *f, DIR *listing, fp_texts *names, fp_error *err)
{
    *names = (fp_texts){0};
    rewinddir(listing);
    for (const struct dirent *entry; errno = 0, (entry = readdir(listing));)
        if (is_piece(entry->d_name))
            FP_PUSH(f->arena, *names, fp_strdup(f->arena, entry->d_name));
    return errno ? fp_fail_errno(err, "cannot list %.400s", f->path) : FP_OK;
}

static void release(void *resource)
{
    fp_split_folder *f = resource;
    if (f->stage) {
        rewinddir(f->stage);
        for (const struct dirent *entry; !f->is_stuck && (entry = readdir(f->stage));)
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
    if (f->has_split)
        FP_TRY(fp_manifest_check(f->arena, manifest, err));
    fp_texts names;
    FP_TRY(list_pieces(f, f->folder, &names, err));
    FP_EACH (each, names) {
        const char *name = *each;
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
    if (mkdtemp(f->stage_path) && (f->stage = opendir(f->stage_path)))
        return FP_OK;
    fp_error_set_errno(err, "cannot write in %.400s", path);
    rmdir(f->stage_path);
    return FP_IO;
}

const char *fp_split_folder_path(const fp_split_folder *folder, const char *name)
{
    return fp_format(folder->arena, "%s/%s", folder->stage_path, name);
}

typedef struct {
    int from, to;
    const char *name, *new_name;
} move;

typedef FP_LIST(move) moves;

static void add_move(fp_split_folder *f, moves *list, DIR *from, const char *name)
{
    bool goes_out = from == f->folder;
    FP_PUSH(f->arena, *list,
            (move){dirfd(from), dirfd(goes_out ? f->stage : f->folder), name,
                   fp_format(f->arena, "%s%s", goes_out ? "earlier-" : "", name)});
}

static fp_status add_pieces(fp_split_folder *f, moves *list, DIR *from, fp_error *err)
{
    fp_texts names;
    FP_TRY(list_pieces(f, from, &names, err));
    FP_EACH (name, names)
        add_move(f, list, from, *name);
    return FP_OK;
}

/* The pieces' names must be on disk before the manifest's. Not every file system can say so. */
static size_t make_moves(const moves *list, bool sync)
{
    FP_EACH (m, *list) {
        size_t done = (size_t)(m - list->items);
        if ((sync && done + 1 == list->count && fsync(m->to) && errno != EINVAL) ||
            renameat(m->from, m->name, m->to, m->new_name))
            return done;
    }
    return list->count;
}

fp_status fp_split_folder_commit(fp_split_folder *folder, bool sync, fp_error *err)
{
    moves list = {0};
    if (folder->has_split) {
        add_move(folder, &list, folder->folder, FP_MANIFEST_NAME);
        FP_TRY(add_pieces(folder, &list, folder->folder, err));
    }
    FP_TRY(add_pieces(folder, &list, folder->stage, err));
    add_move(folder, &list, folder->stage, FP_MANIFEST_NAME);
    size_t done = make_moves(&list, sync);
    if (done == list.count) {
        folder->is_new = false;
        return FP_OK;
    }
    fp_error_set_errno(err, "cannot move the pieces into %.400s", folder->path);
    while (done-- > 0 && !folder->is_stuck) {
        const move *m = &list.items[done];
        folder->is_stuck = renameat(m->to, m->new_name, m->from, m->name) && folder->has_split;
    }
    return folder->is_stuck ? fp_wrap(err, "earlier files are left in %.400s", folder->stage_path)
                            : FP_IO;
}
