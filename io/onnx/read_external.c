/* Tensors in data files, which must lie in the model's folder or below it.
 *
 * A location is resolved beside the model's path as given. In the Hugging Face cache the model and
 * its data are both links into another folder, so the model's real folder counts as its own too. */
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "io/file/inside.h"
#include "io/file/sniff.h"
#include "io/onnx/reader.h"

static fp_status read_nothing(const fp_source *source, int64_t offset, void *buffer, size_t size,
                              fp_error *err)
{
    (void)source, (void)offset, (void)buffer, (void)size;
    return fp_fail(err, FP_UNSUPPORTED, "its data file has not been downloaded");
}

const fp_source fp_absent_data = {read_nothing, -1};

static const char *path_of(fp_reader *r, const char *location)
{
    return fp_format(r->work, "%s/%s", dirname(fp_strdup(r->work, r->wire.file->path)), location);
}

/* Leaves `real` empty if there is no such file. */
static fp_status resolve(fp_reader *r, const char *location, char real[PATH_MAX])
{
    const char *model = r->wire.file->path;
    const char *folder = dirname(fp_strdup(r->work, model));
    const char *path = path_of(r, location);
    if (!fp_path_climbs_out(location)) {
        char home[PATH_MAX];
        if (!realpath(path, real)) {
            *real = '\0';
            return errno == ENOENT ? FP_OK : fp_fail_errno(r->err, "its data file %.600s", path);
        }
        if (realpath(folder, home) && fp_path_is_below(real, home))
            return FP_OK;
        if (realpath(model, home) && fp_path_is_below(real, dirname(home)))
            return FP_OK;
    }
    return fp_fail(r->err, FP_INVALID, "its data file '%.200s' is outside the model's folder",
                   location);
}

/* What a download left in the place of a data file, such as a pointer; NULL for a real one. */
static fp_status find_impostor(fp_reader *r, const fp_file *file, const char **impostor)
{
    char head[FP_SNIFF_BYTES];
    size_t size = (size_t)fp_min(file->size_bytes, sizeof head);
    FP_TRY(file->source.read(&file->source, 0, head, size, r->err));
    *impostor = fp_sniff_text(head, size);
    return FP_OK;
}

/* `file` is NULL if it is missing. */
static fp_status open_data(fp_reader *r, const char *location, const fp_file **file)
{
    void **slot = fp_map_slot_text(r->data_files, location);
    *file = *slot;
    if (*file)
        return FP_OK;
    char real[PATH_MAX];
    fp_file *opened;
    FP_TRY(resolve(r, location, real));
    if (!*real)
        return FP_OK;
    FP_TRY(fp_file_open(r->arena, real, &opened, r->err));
    if (r->model->opened.count >= FP_MOST_OPEN_FILES)
        fp_file_park(opened);
    FP_PUSH(r->arena, r->model->files, opened->path);
    FP_PUSH(r->arena, r->model->opened, opened);
    *file = *slot = opened;
    return FP_OK;
}

/* Leaves `number` alone if there is no such entry. */
static fp_status read_number(fp_reader *r, const Fp__Onnx__Tensor *header, const char *key,
                             int64_t *number)
{
    const char *text =
        fp_entries_find(&r->scratch, header->external_data, header->n_external_data, key);
    if (!text)
        return FP_OK;
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits])
        return fp_fail(r->err, FP_INVALID, "its external %s '%.200s' is not a size", key, text);
    *number = strtoll(text, NULL, 10);
    return FP_OK;
}

/* The model can be planned without the tensor's values, but not written. */
static void do_without(fp_reader *r, const Fp__Onnx__Tensor *header, const char *path,
                       const char *what)
{
    if (!r->model->lacks_data)
        r->model->lacks_data = fp_format(r->arena, "tensor '%.200s': its data file %.600s is %s",
                                         fp_blob_text(&r->scratch, header->name), path, what);
}

static fp_status explain_short(fp_reader *r, const Fp__Onnx__Tensor *header, const fp_file *file,
                               int64_t needed_bytes)
{
    const char *impostor;
    FP_TRY(find_impostor(r, file, &impostor));
    if (!impostor)
        return fp_fail(r->err, FP_INVALID,
                       "its data file %.600s is truncated: it has %" PRId64
                       " bytes and needs at least %" PRId64 "; download or export it again",
                       file->path, file->size_bytes, needed_bytes);
    do_without(r, header, file->path, impostor);
    return FP_OK;
}

fp_status fp_read_external(fp_reader *r, const Fp__Onnx__Tensor *header, fp_bytes *raw,
                           int64_t *size_bytes)
{
    const char *location =
        fp_entries_find(&r->scratch, header->external_data, header->n_external_data, "location");
    if (!location || !*location)
        return fp_fail(r->err, FP_INVALID, "its data is external, but has no location");
    const fp_file *file = NULL;
    const fp_lent_file *lent = fp_find_loan(r->supplies, location);
    int64_t offset = 0, length = 0; /* a length of 0 is one left unsaid */
    if (!lent)
        FP_TRY(open_data(r, location, &file));
    FP_TRY(read_number(r, header, "offset", &offset));
    FP_TRY(read_number(r, header, "length", &length));

    int64_t file_bytes = lent ? lent->size_bytes : file ? file->size_bytes : 0;
    if (*size_bytes == FP_NO_SIZE)
        *size_bytes = length ? length : fp_max(0, file_bytes - offset);
    if (length && length != *size_bytes)
        return fp_fail(r->err, FP_INVALID,
                       "its external length is %" PRId64 " bytes, but its shape calls for %" PRId64,
                       length, *size_bytes);
    *raw = (fp_bytes){&fp_absent_data, offset};
    if (lent && offset + *size_bytes > file_bytes)
        return fp_fail(r->err, FP_INVALID, "the loan '%.200s' is too short for it", location);
    if (lent)
        *raw = (fp_bytes){lent->bytes.source, lent->bytes.offset + offset};
    else if (!file)
        do_without(r, header, path_of(r, location), "missing; it belongs with the model");
    else if (*size_bytes && offset + *size_bytes > file->size_bytes)
        return explain_short(r, header, file, offset + *size_bytes);
    else
        raw->source = &file->source;
    return FP_OK;
}
