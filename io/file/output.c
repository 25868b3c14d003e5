/* Committing a model and its data file with one rename.
 *
 * The data file takes a name that nothing has, so the old model stays whole until the new graph
 * replaces it. A kill at the worst moment leaves one data file that no model refers to. */
#include "io/file/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/file/draft.h"
#include "io/onnx/onnx.h"

struct fp_output {
    fp_arena *arena;
    const fp_model *input;
    const fp_place *model, *data;
    bool replaces_input;
    fp_draft *drafts[FP_OUTPUT_FILES];
};

static bool look(const fp_place *place, int flags, struct stat *about)
{
    return fstatat(place->folder, place->name, about, flags) == 0;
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
    const fp_file *input = fp_model_find_file(output->input, &about);
    if (input && strcmp(input->path, output->input->path) != 0)
        return fp_fail(err, FP_INVALID, "%s: this file holds weights of %s; choose another name",
                       path, output->input->path);
    output->replaces_input = input != NULL;
    return FP_OK;
}

/* The data files that the model now at `model` refers to and that are named after it. One
 * called otherwise may well be shared with another model. */
static fp_texts data_names(fp_arena *arena, const fp_place *model)
{
    const char *name = model->name;
    size_t length = strlen(name);
    fp_texts all = fp_onnx_data_names(arena, model->path), own = {0};
    FP_EACH (data, all) {
        bool extends = !strncmp(*data, name, length) && strspn(*data + length, "._") > 0;
        if (extends && !strchr(*data, '/'))
            FP_PUSH(arena, own, *data);
    }
    return own;
}

/* A name that the old model refers to is taken even if that file is missing: else the old graph
 * would stand over new data for a moment. */
static void choose_data_name(fp_output *output)
{
    fp_texts old = data_names(output->arena, output->model);
    for (int attempt = 0; !output->data; attempt++) {
        const char *stem = output->model->name;
        const char *name = attempt ? fp_format(output->arena, "%s.%d.data", stem, attempt)
                                   : fp_format(output->arena, "%s.data", stem);
        const fp_place *place = fp_place_beside(output->arena, output->model, name);
        bool is_free = fp_place_claim(place) && !fp_place_is_taken(place);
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

fp_status fp_output_create(fp_output *output, const fp_image *image,
                           fp_file *files[FP_OUTPUT_FILES], fp_error *err)
{
    const int64_t *sizes = image->size_bytes;
    const fp_place *places[FP_OUTPUT_FILES] = {output->model, output->data};
    if (sizes[FP_DATA_FILE] && strlen(output->data->name) > NAME_MAX)
        return fp_fail(err, FP_INVALID, "%s: the name is too long to name a data file after it",
                       output->model->path);
    if (sizes[FP_DATA_FILE] && strstr(output->data->name, ".."))
        return fp_fail(err, FP_INVALID,
                       "%s: onnx.load refuses a data file with '..' in its name; choose another",
                       output->model->path);
    for (int i = 0; i < FP_OUTPUT_FILES; i++) { /* a second try gives back the space of the first */
        if (output->drafts[i]) {
            fp_draft_hide(output->drafts[i]);
            fp_file_park(output->drafts[i]->file);
        }
        output->drafts[i] = NULL;
        files[i] = NULL;
    }
    FP_TRY(fp_place_check_space(output->model,
                                fp_add_sat(sizes[FP_MODEL_FILE], sizes[FP_DATA_FILE]), err));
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
    FP_TRY(fp_place_check_space(output->model, size_bytes, err));
    FP_TRY(fp_draft_new(output->arena, output->model, &draft, err));
    fp_draft_hide(draft);
    *file = draft->file;
    return fp_draft_reserve(draft, size_bytes, err);
}

fp_texts fp_output_owned_data(fp_arena *arena, const fp_place *model, const fp_model *spared)
{
    fp_texts owned = {0};
    struct stat about;
    if (!look(model, AT_SYMLINK_NOFOLLOW, &about) || !S_ISREG(about.st_mode) || about.st_nlink > 1)
        return owned;
    fp_texts names = data_names(arena, model);
    FP_EACH (name, names) {
        if (fstatat(model->folder, *name, &about, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(about.st_mode) && !(spared && fp_model_find_file(spared, &about)))
            FP_PUSH(arena, owned, *name);
    }
    return owned;
}

static fp_status publish(fp_output *output, bool sync, fp_error *err)
{
    fp_texts unused = fp_output_owned_data(output->arena, output->model,
                                           output->replaces_input ? NULL : output->input);
    fp_draft *data = output->drafts[FP_DATA_FILE];
    if (data)
        FP_TRY(fp_draft_add(data, err));
    fp_status status = data && sync ? fp_place_flush(output->model, err) : FP_OK;
    if (status == FP_OK)
        status = fp_draft_replace(output->drafts[FP_MODEL_FILE], err);
    if (status != FP_OK) {
        if (data)
            unlinkat(output->data->folder, output->data->name, 0);
        return status;
    }
    fp_place_retire(output->model, &unused, sync);
    return FP_OK;
}

fp_status fp_output_commit(fp_output *output, bool sync, fp_error *err)
{
    for (int i = 0; i < FP_OUTPUT_FILES; i++)
        if (sync && output->drafts[i])
            FP_TRY(fp_file_flush(output->drafts[i]->file, err));
    fp_place_begin_turn(output->model);
    fp_status status = publish(output, sync, err);
    fp_place_end_turn(output->model);
    return status;
}
