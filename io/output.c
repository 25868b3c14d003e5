/* Committing a model and its data file with one rename.
 *
 * The data file takes a name that nothing has, so the old model stays whole until the new graph
 * replaces it. A kill at the worst moment leaves one data file that no model refers to. */
#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#include "io/draft.h"
#include "io/onnx/onnx.h"

struct fp_output {
    fp_arena *arena;
    const fp_model *input;
    const fp_place *model, *data;
    bool replaces_input;
    fp_draft *drafts[FP_OUTPUT_FILES];
};

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool look(const fp_place *place, int flags, struct stat *about)
{
    return fstatat(place->folder, place->name, about, flags) == 0;
}

/* Is `about` one of the input's files, from the `first` on? File 0 is its graph. */
static bool is_input_file(const fp_output *output, const struct stat *about, size_t first)
{
    struct stat input;
    for (size_t i = first; i < output->input->files.count; i++)
        if (stat(output->input->files.items[i], &input) == 0 && same_file(about, &input))
            return true;
    return false;
}

static fp_status check_destination(fp_output *output, fp_error *err)
{
    const char *path = output->model->path;
    struct stat about;
    if (!look(output->model, 0, &about))
        return errno == ENOENT ? FP_OK : fp_fail_errno(err, "%s", path);
    if (S_ISDIR(about.st_mode))
        return fp_fail(err, FP_INVALID, "%s: this is a folder; name the file to write", path);
    if (!S_ISREG(about.st_mode))
        return fp_fail(err, FP_INVALID, "%s: a model can only be written to a regular file", path);
    if (is_input_file(output, &about, 1))
        return fp_fail(err, FP_INVALID, "%s: this file holds weights of %s; choose another name",
                       path, output->input->path);
    output->replaces_input = is_input_file(output, &about, 0);
    return FP_OK;
}

/* The data files that the model now at the destination refers to and that are named after it. One
 * called otherwise may well be shared with another model. */
static fp_texts old_data_names(const fp_output *output)
{
    const char *name = output->model->name;
    size_t length = strlen(name);
    fp_texts all = fp_onnx_data_names(output->arena, output->model->path), own = {0};
    FP_EACH (data, all) {
        bool extends = !strncmp(*data, name, length) && strspn(*data + length, "._") > 0;
        if (extends && !strchr(*data, '/'))
            FP_PUSH(output->arena, own, *data);
    }
    return own;
}

/* Keeps other runs from choosing the same name, with no file that a kill would leave behind: each
 * holds a lock on one byte of the folder. Without locks, the later run fails when it commits. */
static bool claim(const fp_place *place)
{
    off_t byte = (off_t)crc32(0, (const Bytef *)place->name, (uInt)strlen(place->name));
    struct flock mine = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    struct flock rival = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fcntl(place->folder, F_OFD_SETLK, &mine) || fcntl(place->folder, F_OFD_GETLK, &rival) ||
           rival.l_type == F_UNLCK || rival.l_len != 1;
}

/* A name that the old model refers to is taken even if that file is missing: else the old graph
 * would stand over new data for a moment. */
static void choose_data_name(fp_output *output)
{
    fp_texts old = old_data_names(output);
    for (int attempt = 0; !output->data; attempt++) {
        const char *stem = output->model->name;
        const char *name = attempt ? fp_format(output->arena, "%s.%d.data", stem, attempt)
                                   : fp_format(output->arena, "%s.data", stem);
        const fp_place *place = fp_place_beside(output->arena, output->model, name);
        struct stat about;
        bool is_free = claim(place) && !look(place, AT_SYMLINK_NOFOLLOW, &about);
        FP_EACH (taken, old)
            is_free &= strcmp(*taken, name) != 0;
        if (is_free)
            output->data = place;
    }
}

fp_status fp_output_begin(fp_arena *arena, const char *path, const fp_model *input,
                          fp_output **output, fp_error *err)
{
    fp_place *place;
    FP_TRY(fp_place_open(arena, path, &place, err));
    *output = FP_NEW(arena, fp_output, 1);
    **output = (fp_output){arena, input, place};
    FP_TRY(check_destination(*output, err));
    choose_data_name(*output);
    return FP_OK;
}

const char *fp_output_data_name(const fp_output *output)
{
    return output->data->name;
}

const char *fp_output_data_path(const fp_output *output)
{
    return output->data->path;
}

static fp_status check_space(const fp_output *output, int64_t size_bytes, fp_error *err)
{
    struct statvfs disk;
    if (fstatvfs(output->model->folder, &disk) || disk.f_blocks == 0)
        return FP_OK; /* some network file systems do not say */
    int64_t free_bytes = fp_mul_sat((int64_t)disk.f_bavail, (int64_t)disk.f_frsize);
    if (size_bytes <= free_bytes)
        return FP_OK;
    return fp_fail(err, FP_IO, "%s: not enough disk space: it needs %s, and %s is free",
                   output->model->path, fp_size_text(size_bytes).text,
                   fp_size_text(free_bytes).text);
}

fp_status fp_output_create(fp_output *output, const fp_image *image,
                           fp_file *files[FP_OUTPUT_FILES], fp_error *err)
{
    const int64_t *sizes = image->size_bytes;
    const fp_place *places[FP_OUTPUT_FILES] = {output->model, output->data};
    if (sizes[FP_DATA_FILE] && strlen(output->data->name) > NAME_MAX)
        return fp_fail(err, FP_INVALID, "%s: the name is too long to name a data file after it",
                       output->model->path);
    for (int i = 0; i < FP_OUTPUT_FILES; i++) { /* a second try gives back the space of the first */
        if (output->drafts[i]) {
            fp_draft_hide(output->drafts[i]);
            fp_file_park(output->drafts[i]->file);
        }
        output->drafts[i] = NULL;
        files[i] = NULL;
    }
    FP_TRY(check_space(output, fp_add_sat(sizes[FP_MODEL_FILE], sizes[FP_DATA_FILE]), err));
    for (int i = 0; i < FP_OUTPUT_FILES; i++) {
        if (i == FP_DATA_FILE && sizes[i] == 0)
            continue;
        FP_TRY(fp_draft_new(output->arena, places[i], &output->drafts[i], err));
        fp_draft_inherit_mode(output->drafts[i], output->model);
        FP_TRY(fp_draft_reserve(output->drafts[i], sizes[i], err));
        files[i] = output->drafts[i]->file;
    }
    return FP_OK;
}

fp_status fp_output_scratch(fp_output *output, int64_t size_bytes, fp_file **file, fp_error *err)
{
    fp_draft *draft;
    FP_TRY(check_space(output, size_bytes, err));
    FP_TRY(fp_draft_new(output->arena, output->model, &draft, err));
    fp_draft_hide(draft);
    *file = draft->file;
    return fp_draft_reserve(draft, size_bytes, err);
}

/* The data files that will be of no use once the destination is replaced. A model that is a link,
 * or has another, lives on elsewhere and keeps its files. */
static fp_texts files_to_remove(const fp_output *output)
{
    fp_texts unused = {0};
    struct stat about;
    if (!look(output->model, AT_SYMLINK_NOFOLLOW, &about) || !S_ISREG(about.st_mode) ||
        about.st_nlink > 1)
        return unused;
    fp_texts old = old_data_names(output);
    FP_EACH (name, old) {
        if (fstatat(output->model->folder, *name, &about, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(about.st_mode) && (output->replaces_input || !is_input_file(output, &about, 0)))
            FP_PUSH(output->arena, unused, *name);
    }
    return unused;
}

/* A folder that cannot be flushed at all is no failure. */
static fp_status flush_folder(const fp_place *place, fp_error *err)
{
    if (fsync(place->folder) && errno != EINVAL && errno != EBADF && errno != ENOTSUP)
        return fp_fail_errno(err, "%s: cannot flush its folder to disk", place->path);
    return FP_OK;
}

static fp_status publish(fp_output *output, bool sync, fp_error *err)
{
    fp_texts unused = files_to_remove(output);
    fp_draft *data = output->drafts[FP_DATA_FILE];
    if (data)
        FP_TRY(fp_draft_add(data, err));
    fp_status status = data && sync ? flush_folder(output->model, err) : FP_OK;
    if (status == FP_OK)
        status = fp_draft_replace(output->drafts[FP_MODEL_FILE], err);
    if (status != FP_OK) {
        if (data)
            unlinkat(output->data->folder, output->data->name, 0);
        return status;
    }
    /* The new model is in place. Should the rename not be durable, the old one needs its data. */
    if (sync && flush_folder(output->model, err) != FP_OK)
        return FP_OK;
    FP_EACH (name, unused)
        unlinkat(output->model->folder, *name, 0);
    return FP_OK;
}

/* Runs take turns to publish, so that each sees which data file it makes useless. Going out of turn
 * can only leave such a file behind, so nobody waits for long. */
static void wait_for_turn(int folder)
{
    for (int i = 0; i < 100 && flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; i++)
        usleep(10000);
}

fp_status fp_output_commit(fp_output *output, bool sync, fp_error *err)
{
    for (int i = 0; i < FP_OUTPUT_FILES; i++) {
        const fp_draft *draft = output->drafts[i];
        if (sync && draft && fsync(draft->file->sink.fd) && errno != EINVAL)
            return fp_fail_errno(err, "%s: cannot flush to disk", draft->place->path);
    }
    wait_for_turn(output->model->folder);
    fp_status status = publish(output, sync, err);
    flock(output->model->folder, LOCK_UN);
    return status;
}
