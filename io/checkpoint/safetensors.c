/* One safetensors file: a length of 8 bytes, that much JSON, and then the tensors, back to back. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "io/checkpoint/checkpoint.h"
#include "io/file/json_file.h"
#include "io/file/sniff.h"
#include "recipe/build.h"

enum { LENGTH_BYTES = 8 };

static const struct {
    const char *name;
    fp_dtype dtype;
} dtypes[] = {
    {"F32", FP_F32},          {"BF16", FP_BF16},
    {"F16", FP_F16},          {"F64", FP_F64},
    {"I64", FP_I64},          {"I32", FP_I32},
    {"I16", FP_I16},          {"I8", FP_I8},
    {"U64", FP_U64},          {"U32", FP_U32},
    {"U16", FP_U16},          {"U8", FP_U8},
    {"BOOL", FP_BOOL},        {"C64", FP_C64},
    {"F8_E4M3", FP_F8E4M3FN}, {"F8_E4M3FNUZ", FP_F8E4M3FNUZ},
    {"F8_E5M2", FP_F8E5M2},   {"F8_E5M2FNUZ", FP_F8E5M2FNUZ},
    {"F8_E8M0", FP_F8E8M0},   {"F4", FP_F4E2M1},
    {"F6_E2M3", FP_F6E2M3},   {"F6_E3M2", FP_F6E3M2},
};

typedef struct {
    fp_checkpoint *checkpoint;
    fp_arena *scratch;
    const fp_file *file;
    int64_t data_start;
    FP_LIST(fp_saved_tensor *) tensors;
    fp_error *err;
} reader;

static fp_dtype dtype_named(fp_json name)
{
    for (size_t i = 0; i < FP_COUNT(dtypes); i++)
        if (fp_json_is(name, dtypes[i].name))
            return dtypes[i].dtype;
    return FP_NO_DTYPE;
}

static bool read_count(fp_json json, int64_t *count)
{
    return !fp_json_is_bool(json) && fp_json_int(json, count) && *count >= 0;
}

static fp_status truncated(const reader *r, int64_t needed_bytes)
{
    return fp_fail(r->err, FP_INVALID,
                   "the file is truncated: it has %" PRId64 " bytes and needs %" PRId64
                   "; download it again",
                   r->file->size_bytes, needed_bytes);
}

static fp_status read_header(reader *r, fp_json *header)
{
    const fp_source *source = &r->file->source;
    char head[FP_SNIFF_BYTES] = "";
    size_t size = (size_t)fp_min(r->file->size_bytes, sizeof head);
    FP_TRY(source->read(source, 0, head, size, r->err));
    uint64_t length;
    memcpy(&length, head, LENGTH_BYTES);
    if (size <= LENGTH_BYTES)
        return truncated(r, LENGTH_BYTES + 2);
    if (head[LENGTH_BYTES] != '{') {
        const char *text = fp_sniff_text(head, size);
        return fp_fail(r->err, FP_INVALID, "this is %s",
                       text ? text
                            : "not a safetensors file; convert a PyTorch checkpoint with "
                              "safetensors.torch.save_file");
    }
    if (length > FP_MOST_HEADER_BYTES)
        return fp_fail(r->err, FP_INVALID, "its header has %" PRIu64 " bytes, and the limit is %d",
                       length, FP_MOST_HEADER_BYTES);
    r->data_start = LENGTH_BYTES + (int64_t)length;
    if (r->data_start > r->file->size_bytes)
        return truncated(r, r->data_start);
    char *text = FP_NEW(r->scratch, char, length + 1);
    FP_TRY(source->read(source, LENGTH_BYTES, text, length, r->err));
    if (fp_json_parse_strictly(r->scratch, text, length, header, r->err) != FP_OK)
        return fp_wrap(r->err, "its header is damaged");
    return FP_OK;
}

static fp_status read_range(const reader *r, fp_json offsets, fp_saved_tensor *tensor)
{
    int64_t begin, end;
    fp_json_item first = fp_json_first(offsets);
    if (!fp_json_is_array(offsets) || fp_json_count(offsets) != 2 ||
        !read_count(first.value, &begin) || !read_count(fp_json_next(first).value, &end) ||
        end < begin)
        return fp_fail(r->err, FP_INVALID, "its data_offsets are not a range of bytes");
    tensor->offset = fp_add_sat(r->data_start, begin);
    tensor->size_bytes = end - begin;
    return FP_OK;
}

/* A tensor that we cannot use does no harm until a weight needs it. */
static fp_status read_tensor(const reader *r, fp_json json, fp_saved_tensor *tensor)
{
    fp_json dtype_name, sizes, offsets;
    FP_JSON_FIELDS(json, {"dtype", &dtype_name}, {"shape", &sizes}, {"data_offsets", &offsets});
    if (!fp_json_is_string(dtype_name) || !fp_json_is_array(sizes))
        return fp_fail(r->err, FP_INVALID, "it lacks a dtype or a shape");
    FP_TRY(read_range(r, offsets, tensor));

    fp_shape shape = {0};
    int64_t count = 1, size;
    FP_EACH_JSON (item, sizes) {
        if (!read_count(item.value, &size) || size > FP_DIM_LIMIT)
            return fp_fail(r->err, FP_INVALID, "its shape has something that is not a size");
        count = fp_mul_sat(count, size);
        if (shape.rank++ < FP_MAX_RANK)
            shape.dims[item.index] = size;
    }
    fp_dtype dtype = dtype_named(dtype_name);
    if (dtype && fp_dtype_bytes(dtype, count) != tensor->size_bytes)
        return fp_fail(r->err, FP_INVALID,
                       "it has %" PRId64 " bytes of data, but its shape calls for %" PRId64,
                       tensor->size_bytes, fp_dtype_bytes(dtype, count));
    if (dtype && fp_dtype_bits(dtype) != 6 && shape.rank <= FP_MAX_RANK)
        tensor->data = fp_ex_stored(&(fp_builder){r->checkpoint->arena, -1}, dtype, shape,
                                    (fp_bytes){&r->file->source, tensor->offset});
    return FP_OK;
}

static fp_status read_metadata(const reader *r, fp_json metadata)
{
    fp_checkpoint *c = r->checkpoint;
    bool is_valid = fp_json_is_object(metadata) || fp_json_is_null(metadata);
    FP_EACH_JSON (item, metadata) {
        const char *text = fp_json_text(c->names, item.value);
        if ((is_valid &= text != NULL))
            FP_PUSH(c->names, c->metadata, (fp_saved_note){fp_json_text(c->names, item.key), text});
    }
    return is_valid ? FP_OK : fp_fail(r->err, FP_INVALID, "its __metadata__ is not all strings");
}

static fp_status read_member(reader *r, fp_json_item member)
{
    if (fp_json_is(member.key, "__metadata__"))
        return read_metadata(r, member.value);
    fp_arena *names = r->checkpoint->names;
    fp_saved_tensor tensor = {fp_json_text(names, member.key), .file = r->file};
    if (strlen(tensor.name) > FP_MOST_NAME_BYTES)
        return fp_fail(r->err, FP_UNSUPPORTED, "the name '%.100s...' is longer than %d bytes",
                       tensor.name, FP_MOST_NAME_BYTES);
    if (read_tensor(r, member.value, &tensor) != FP_OK)
        return fp_wrap(r->err, "tensor '%.200s'", tensor.name);
    FP_PUSH(r->scratch, r->tensors, FP_COPY(names, &tensor, 1));
    return FP_OK;
}

static int by_place(const void *a, const void *b)
{
    const fp_saved_tensor *x = *(fp_saved_tensor *const *)a, *y = *(fp_saved_tensor *const *)b;
    return x->offset != y->offset           ? (x->offset < y->offset ? -1 : 1)
           : x->size_bytes != y->size_bytes ? (x->size_bytes < y->size_bytes ? -1 : 1)
                                            : strcmp(x->name, y->name);
}

/* Sorts the tensors, which must cover the rest of the file exactly. */
static fp_status check_coverage(reader *r)
{
    if (r->tensors.count > 1)
        qsort(r->tensors.items, r->tensors.count, sizeof *r->tensors.items, by_place);
    int64_t end = r->data_start;
    FP_EACH (tensor, r->tensors) {
        if ((*tensor)->offset != end)
            return fp_fail(r->err, FP_INVALID, "tensor '%.200s': its bytes %s", (*tensor)->name,
                           (*tensor)->offset < end ? "overlap another's" : "come after a gap");
        end = fp_add_sat(end, (*tensor)->size_bytes);
    }
    if (end < r->file->size_bytes)
        return fp_fail(r->err, FP_INVALID, "its last %" PRId64 " bytes belong to no tensor",
                       r->file->size_bytes - end);
    return end > r->file->size_bytes ? truncated(r, end) : FP_OK;
}

static fp_status add_tensor(const reader *r, fp_saved_tensor *tensor)
{
    fp_checkpoint *c = r->checkpoint;
    void **slot = fp_map_slot_text(c->by_name, tensor->name);
    const fp_saved_tensor *earlier = *slot;
    if (earlier)
        return fp_fail(r->err, FP_INVALID,
                       "tensor '%.200s' is in %.300s too; name the one file or index to use",
                       tensor->name, earlier->file->path);
    *slot = tensor;
    FP_PUSH(c->names, c->tensors, tensor);
    return FP_OK;
}

fp_status fp_safetensors_read(fp_checkpoint *checkpoint, const fp_file *file, const fp_map *index,
                              const void *shard, fp_error *err)
{
    reader r = {checkpoint, fp_arena_child(checkpoint->names), file, .err = err};
    fp_json header;
    FP_TRY(read_header(&r, &header));
    if (checkpoint->tensors.count + (size_t)fp_json_count(header) > FP_MOST_SAVED_TENSORS)
        return fp_fail(err, FP_UNSUPPORTED, "the checkpoint has more than %d tensors",
                       FP_MOST_SAVED_TENSORS);
    FP_EACH_JSON (member, header)
        FP_TRY(read_member(&r, member));
    FP_TRY(check_coverage(&r));
    FP_EACH (tensor, r.tensors)
        if (!index || fp_map_get_text(index, (*tensor)->name) == shard)
            FP_TRY(add_tensor(&r, *tensor));
    fp_arena_free(r.scratch);
    return FP_OK;
}
