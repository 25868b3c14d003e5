/* Choosing a model's format by its content. Its name plays no part. */
#include "io/format.h"

#include <string.h>
#include <strings.h>

#include "io/file/sniff.h"
#include "io/onnx/onnx.h"
#include "io/pt2/pt2.h"

const fp_model_format *fp_format_of(fp_dialect dialect)
{
    return dialect == FP_PT2 ? &fp_pt2_format : &fp_onnx_format;
}

static bool is_plain_text(const char *head, size_t size)
{
    for (const char *at = head; at < head + size; at++)
        if ((*at < ' ' || *at > '~') && *at != '\t' && *at != '\r' && *at != '\n')
            return false;
    return true;
}

/* Download managers make a file at its full size, and then fill it in. */
static bool ends_in_zeros(const fp_file *file)
{
    static const char zeros[FP_SNIFF_BYTES];
    char tail[sizeof zeros];
    int64_t offset = file->size_bytes - (int64_t)sizeof tail;
    fp_error ignored;
    return offset >= 0 &&
           file->source.read(&file->source, offset, tail, sizeof tail, &ignored) == FP_OK &&
           !memcmp(tail, zeros, sizeof tail);
}

/* Improves on a reader's `err`. ONNX has no magic number, so only such a failure shows that a
 * likeness to another kind of file was no accident. */
static fp_status explain(const fp_file *file, const char *head, size_t size, fp_error *err)
{
    const char *impostor = fp_sniff_impostor(head, size);
    if (impostor)
        return fp_fail(err, FP_INVALID, "this is %s", impostor);
    if (is_plain_text(head, size))
        return fp_fail(err, FP_INVALID, "this is text, not a model; it begins \"%.*s\"",
                       (int)fp_min((int64_t)strcspn(head, "\r\n"), 120), head);
    return ends_in_zeros(file) ? fp_wrap(err, "it ends in zeros, as an unfinished download does")
                               : FP_INVALID;
}

static fp_status read_model(fp_arena *arena, fp_file *file, const fp_supplies *supplies,
                            fp_model **model, fp_error *err)
{
    char head[FP_SNIFF_BYTES + 1] = "";
    size_t size = (size_t)fp_min(file->size_bytes, FP_SNIFF_BYTES);
    if (size == 0)
        return fp_fail(err, FP_INVALID, "the file is empty; download or export it again");
    FP_TRY(file->source.read(&file->source, 0, head, size, err));

    bool is_zip = size >= 4 && (!memcmp(head, "PK\3\4", 4) || !memcmp(head, "PK\5\6", 4));
    fp_status status =
        fp_format_of(is_zip ? FP_PT2 : FP_ONNX)->read(arena, file, supplies, model, err);
    if (status == FP_OK && fp_dims_inputs((*model)->dims)->count > FP_MOST_INPUT_DIMS)
        return fp_fail(err, FP_UNSUPPORTED, "its inputs have more than %d dynamic dimensions",
                       FP_MOST_INPUT_DIMS);
    return status == FP_INVALID ? explain(file, head, size, err) : status;
}

fp_status fp_model_read(fp_arena *arena, const char *path, const fp_supplies *supplies,
                        fp_model **model, fp_error *err)
{
    fp_file *file;
    struct stat about;
    if (stat(path, &about) == 0 && S_ISDIR(about.st_mode))
        return fp_fail(err, FP_INVALID,
                       "%.400s: this is a folder, not a model's file. " FP_EXPORT_CHECKPOINT, path);
    FP_TRY(fp_file_open(arena, path, &file, err));
    fp_status status = read_model(arena, file, supplies, model, err);
    if (status != FP_OK) {
        size_t length = strlen(path);
        bool is_named = !strncmp(err->message, path, length) && err->message[length] == ':';
        return is_named ? status : fp_wrap(err, "%s", path);
    }
    if ((*model)->files.count == 0)
        FP_PUSH((*model)->arena, (*model)->files, file->path);
    FP_PUSH((*model)->arena, (*model)->opened, file);
    fp_model_add_files(*model, &supplies->files);
    return FP_OK;
}

void fp_model_add_files(fp_model *model, const fp_files *files)
{
    FP_EACH (file, *files) {
        FP_PUSH(model->arena, model->files, (*file)->path);
        FP_PUSH(model->arena, model->opened, *file);
    }
}

const fp_file *fp_model_find_file(const fp_model *model, const struct stat *about)
{
    FP_EACH (file, model->opened)
        if (fp_file_is(*file, about))
            return *file;
    return NULL;
}

fp_status fp_model_check_unchanged(const fp_model *model, fp_error *err)
{
    FP_EACH (file, model->opened)
        FP_TRY(fp_file_check_unchanged(*file, err));
    return FP_OK;
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcasecmp(text + strlen(text) - strlen(end), end) == 0;
}

fp_status fp_model_check_output_name(const fp_model *model, const char *output, fp_error *err)
{
    if (model->dialect == FP_PT2 && ends_with(output, fp_onnx_format.extension))
        return fp_fail(err, FP_USAGE,
                       "%.400s: a .pt2 folds to a .pt2; fold it first, then hand the result to "
                       "torch.onnx.export",
                       output);
    if (model->dialect == FP_ONNX && ends_with(output, fp_pt2_format.extension))
        return fp_fail(err, FP_USAGE, "%.400s: an ONNX model folds to an ONNX model", output);
    return FP_OK;
}
