/* Choosing a model's format by its content. Its name plays no part. */
#include "io/format.h"

#include <string.h>

#include "io/onnx/onnx.h"
#include "io/pt2/pt2.h"
#include "io/sniff.h"

const fp_model_format *fp_format_of(fp_dialect dialect)
{
    return dialect == FP_PT2 ? &fp_pt2_format : &fp_onnx_format;
}

static fp_status read_model(fp_arena *arena, fp_file *file, fp_model **model, fp_error *err)
{
    char head[FP_SNIFF_BYTES];
    size_t size = (size_t)fp_min(file->size_bytes, sizeof head);
    if (size == 0)
        return fp_fail(err, FP_INVALID, "the file is empty; download or export it again");
    FP_TRY(file->source.read(&file->source, 0, head, size, err));

    bool is_zip = size >= 4 && (!memcmp(head, "PK\3\4", 4) || !memcmp(head, "PK\5\6", 4));
    fp_status status = fp_format_of(is_zip ? FP_PT2 : FP_ONNX)->read(arena, file, model, err);
    /* ONNX has no magic number, so only a failure shows that a likeness was no accident. */
    const char *impostor = status == FP_INVALID && !is_zip ? fp_sniff_impostor(head, size) : NULL;
    return impostor ? fp_fail(err, FP_INVALID, "this is %s", impostor) : status;
}

fp_status fp_model_read(fp_arena *arena, const char *path, fp_model **model, fp_error *err)
{
    fp_file *file;
    FP_TRY(fp_file_open(arena, path, &file, err));
    fp_status status = read_model(arena, file, model, err);
    if (status != FP_OK) {
        size_t length = strlen(path);
        bool is_named = !strncmp(err->message, path, length) && err->message[length] == ':';
        return is_named ? status : fp_wrap(err, "%s", path);
    }
    if ((*model)->files.count == 0)
        FP_PUSH((*model)->arena, (*model)->files, file->path);
    FP_PUSH((*model)->arena, (*model)->opened, file);
    return FP_OK;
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
