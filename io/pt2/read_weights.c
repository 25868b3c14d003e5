/* Parameters, buffers and constants: inputs of the FX graph, but weights of ours. */
#include "io/pt2/reader.h"

#include <inttypes.h>

#include "base/size.h"
#include "ops/aten/strides.h"

static const char no_weights[] =
    "it was exported on the meta device or from fake tensors, and holds no weights; give its "
    "checkpoint as --weights, or pass the loaded model's export to foldplan.fold in Python";

static fp_weight_role role_of(fp_json_item spec)
{
    if (fp_json_is(spec.key, "buffer"))
        return fp_json_is_true(fp_json_get(spec.value, "persistent")) ? FP_WEIGHT_BUFFER
                                                                      : FP_WEIGHT_UNSAVED_BUFFER;
    return fp_json_is(spec.key, "parameter") ? FP_WEIGHT_PARAMETER
           : fp_json_is(spec.key, "token")   ? FP_WEIGHT_TOKEN
                                             : FP_WEIGHT_CONSTANT;
}

static const char *name_in(fp_arena *arena, fp_json_item spec)
{
    static const char *const keys[] = {"parameter_name", "buffer_name", "tensor_constant_name",
                                       "custom_obj_name"};
    const char *name = NULL;
    for (size_t i = 0; i < FP_COUNT(keys) && !name; i++)
        name = fp_json_text(arena, fp_json_get(spec.value, keys[i]));
    return name;
}

/* The config says how the tensor is stored, and the graph what its operators expect. */
static fp_status read_placement(fp_pt2_reader *reader, const fp_value *value, fp_json meta,
                                fp_strided *place)
{
    fp_type type;
    const fp_layout *layout;
    FP_TRY(fp_pt2_read_meta(reader, meta, &type, &layout));
    if (type.dtype != value->declared->dtype || !fp_type_same_shape(&type, value->declared))
        return fp_fail(reader->err, FP_INVALID, "it is stored as %s, but the graph takes %s",
                       fp_type_text(reader->scratch, &type),
                       fp_type_text(reader->scratch, value->declared));
    if (!fp_strided_of(&type, layout, place))
        return fp_fail(reader->err, FP_INVALID, "its strides are not plain numbers");
    return FP_OK;
}

static fp_status read_tensor(fp_pt2_reader *reader, const fp_value *value, fp_json meta,
                             fp_pt2_weight *record, fp_weight *weight)
{
    fp_strided place;
    FP_TRY(read_placement(reader, value, meta, &place));
    fp_dtype dtype = value->declared->dtype;
    int64_t needed_bytes = fp_dtype_bytes(dtype, fp_strided_extent(&place));
    if (needed_bytes == INT64_MAX)
        return fp_fail(reader->err, FP_INVALID, "its size overflows");
    if (!record->storage) {
        record->storage = fp_pt2_absent_storage(reader->arena, fp_pt2_folder_for(weight->role),
                                                needed_bytes, meta);
        weight->is_absent = needed_bytes > 0;
        if (weight->is_absent) {
            reader->model->lacks_data = no_weights;
            reader->program->is_weightless = true;
        }
    }
    if (needed_bytes > record->storage->size_bytes)
        return fp_fail(reader->err, FP_INVALID,
                       "it needs %" PRId64 " bytes, but its file has %" PRId64, needed_bytes,
                       record->storage->size_bytes);
    fp_builder builder = {.arena = reader->arena, .node = -1};
    fp_bytes bytes = {&record->storage->source, record->storage->offset};
    weight->data = fp_ex_stored_strided(&builder, dtype, &place, bytes);
    return FP_OK;
}

static fp_status read_payload(fp_pt2_reader *reader, const fp_value *value, fp_pt2_weight *record,
                              fp_weight *weight)
{
    const fp_pt2_archive *archive = &reader->program->archive;
    const fp_pt2_stored *stored =
        fp_map_get_text(archive->stored[fp_pt2_folder_for(weight->role)], weight->name);
    fp_json meta = fp_pt2_record_of(value)->meta;
    if (!stored && !archive->cannot_fold)
        return fp_fail(reader->err, FP_INVALID, "the archive's config does not list it");
    if (stored) {
        record->config = stored->json;
        record->storage = stored->storage;
        meta = stored->meta;
    }
    if (!(stored && stored->is_pickled) && fp_type_is_static(value->declared, NULL) &&
        value->declared->dtype && fp_pt2_is_strided(meta))
        return read_tensor(reader, value, meta, record, weight);
    if (stored && !record->storage) /* its file is empty, and is carried over as such */
        record->storage =
            fp_pt2_absent_storage(reader->arena, fp_pt2_folder_for(weight->role), 0, meta);
    return FP_OK;
}

fp_status fp_pt2_read_weight(fp_pt2_reader *reader, fp_value *value, fp_pt2_port port)
{
    fp_pt2_weight *record = FP_NEW(reader->arena, fp_pt2_weight, 1);
    fp_weight *weight = FP_NEW(reader->arena, fp_weight, 1);
    *record = (fp_pt2_weight){port.argument, port.spec};
    weight->name = name_in(reader->arena, fp_json_first(port.spec));
    weight->role = role_of(fp_json_first(port.spec));
    if (weight->name && read_payload(reader, value, record, weight) != FP_OK)
        return fp_wrap(reader->err, "weight '%.200s'", weight->name);
    weight->size_bytes = record->storage ? record->storage->size_bytes : 0;
    weight->storage = record->storage;
    weight->origin = record;
    fp_value_set_weight(value, weight);
    return FP_OK;
}
