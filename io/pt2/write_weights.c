/* Storages and the two configs. A storage that anything still views is copied whole, CRC and all. A
 * folded weight becomes one more view of such a storage where it can, and else gets its own. */
#include "io/pt2/writer.h"

#include <string.h>

#include "ops/aten/dtypes.h"

typedef struct {
    fp_pt2_writer *w;
    fp_builder builder;
    fp_text configs[FP_PT2_FOLDERS];
    fp_map *files; /* the quoted file name of each storage that has been added */
    fp_map *names; /* in the module, up to the first dot */
    int file_count;
} store;

/* The name of an entry that the source lacks. A constant's must begin with "tensor_". */
static const char *fresh_path(store *s, fp_pt2_folder folder)
{
    const fp_pt2_archive *archive = &s->w->program->archive;
    const char *path;
    do {
        const char *name =
            fp_format(s->w->scratch, "%s_folded_%d", folder == FP_PT2_WEIGHTS ? "weight" : "tensor",
                      s->file_count++);
        path = fp_pt2_tensor_path(s->w->arena, archive, folder, name);
    } while (fp_zip_find(&archive->zip, path));
    return path;
}

static const char *add_file(store *s, fp_pt2_folder folder, const fp_zip_entry *old, fp_ex recipe)
{
    int64_t size = fp_expr_bytes(recipe);
    fp_zip_entry entry = old ? *old
                             : (fp_zip_entry){.name = fresh_path(s, folder),
                                              .needs_crc = true,
                                              .size_bytes = size,
                                              .stored_bytes = size};
    fp_pt2_add_entry(s->w, entry, (fp_pt2_content){recipe});
    const char *folder_path =
        fp_pt2_tensor_path(s->w->scratch, &s->w->program->archive, folder, "");
    return fp_json_quote(s->w->arena, entry.name + strlen(folder_path));
}

static const char *add_storage(store *s, const fp_pt2_storage *storage)
{
    void **file = fp_map_slot_pointer(s->files, storage);
    if (!*file) {
        fp_bytes bytes = {&storage->source, storage->offset};
        fp_ex copy = fp_ex_stored(&s->builder, FP_U8, FP_SHAPE(storage->size_bytes), bytes);
        *file = copy ? (void *)add_file(s, storage->folder, storage->entry, copy) : NULL;
    }
    return *file;
}

static bool add_original(store *s, const fp_pt2_weight *record)
{
    if (!record->storage)
        return true;
    const char *file = add_storage(s, record->storage);
    fp_json rest = record->config, old_file = fp_json_get(rest, "path_name");
    if (!file || !old_file.at)
        return file;
    fp_text *config = &s->configs[record->folder];
    fp_text_comma(config);
    fp_text_format(config, "%s: ", fp_json_quote(s->w->scratch, record->name));
    fp_text_cut(config, &rest, old_file);
    fp_text_add(config, file);
    fp_text_json(config, rest);
    return true;
}

/* The storage in which the value already lies with the strides it needs; sets the offset. */
static const fp_pt2_storage *viewed_storage(const fp_value *value, fp_strided *place)
{
    fp_strided view;
    fp_ex leaf = fp_ex_viewed_leaf(value->weight->data, &view);
    const fp_pt2_storage *storage = leaf ? fp_pt2_storage_of(leaf->bytes.source) : NULL;
    int64_t code = 0;
    if (!storage || !fp_strided_alike(&view, place) || fp_expr_count(leaf) == 0 ||
        !fp_json_int(fp_json_get(storage->meta, "dtype"), &code) ||
        fp_aten_dtype(code) != leaf->dtype ||
        !fp_json_same(fp_json_get(storage->meta, "device"), fp_pt2_device_of(value)))
        return NULL;
    int64_t skipped_bytes = leaf->bytes.offset - storage->offset;
    if (skipped_bytes % fp_dtype_size(leaf->dtype) != 0)
        return NULL;
    place->offset = skipped_bytes / fp_dtype_size(leaf->dtype) + view.offset;
    return storage;
}

/* A name may be neither a submodule's nor hold a dot. */
static const char *fresh_name(store *s, const fp_value *value)
{
    char *name = fp_format(s->w->scratch, "folded_%s", value->name);
    for (char *dot; (dot = strchr(name, '.'));)
        *dot = '_';
    while (fp_map_get_text(s->names, name))
        name = fp_format(s->w->scratch, "%s_%d", name, value->id);
    *fp_map_slot_text(s->names, name) = name;
    return fp_json_quote(s->w->arena, name);
}

static bool add_folded(store *s, const fp_value *value)
{
    fp_ex recipe = value->weight->data;
    fp_pt2_folded *folded = FP_NEW(s->w->scratch, fp_pt2_folded, 1);
    fp_shape shape = fp_expr_shape(recipe);
    fp_type type = fp_type_static(s->w->scratch, recipe->dtype, &shape);
    if (!fp_strided_of(&type, value->layout, &folded->place))
        folded->place = fp_strided_dense(shape);

    const fp_pt2_storage *storage = viewed_storage(value, &folded->place);
    if (!storage && !(recipe = fp_ex_storage_for(&s->builder, recipe, &folded->place)))
        return false;
    folded->folder = storage ? storage->folder : FP_PT2_WEIGHTS;
    folded->name = fresh_name(s, value);
    s->w->folded[value->id] = folded;
    const char *file =
        storage ? add_storage(s, storage) : add_file(s, folded->folder, NULL, recipe);
    if (!file)
        return false;

    fp_text *config = &s->configs[folded->folder];
    fp_text_comma(config);
    fp_text_format(config,
                   "%s: {\"path_name\": %s, \"is_param\": false, \"use_pickle\": false, "
                   "\"tensor_meta\": ",
                   folded->name, file);
    fp_pt2_put_meta(s->w, config, value);
    fp_text_add(config, "}");
    return true;
}

fp_status fp_pt2_add_weights(fp_pt2_writer *w, fp_error *err)
{
    store s = {w,
               {w->arena, -1},
               {{w->arena}, {w->arena}},
               fp_map_new(w->scratch),
               fp_map_new(w->scratch)};
    FP_EACH (value, w->program->graph->weights) {
        const fp_pt2_weight *record = (*value)->weight->origin;
        if (record && record->name)
            *fp_map_slot(s.names, record->name, strcspn(record->name, ".")) = *value;
    }
    for (int folder = 0; folder < FP_PT2_FOLDERS; folder++)
        fp_text_add(&s.configs[folder], "{\"config\": {");

    /* A storage is loaded as its first tensor says, and a buffer must not require a gradient. */
    for (int wants_folded = 1; wants_folded >= 0; wants_folded--)
        FP_EACH (value, w->weights) {
            const fp_pt2_weight *record = (*value)->weight->origin;
            if ((record == NULL) == wants_folded &&
                !(record ? add_original(&s, record) : add_folded(&s, *value)))
                return fp_fail(err, FP_UNSUPPORTED, "weight '%.200s' cannot be stored: %s",
                               (*value)->name, s.builder.failure);
        }

    for (int folder = 0; folder < FP_PT2_FOLDERS; folder++) {
        fp_text_add(&s.configs[folder], "}}");
        fp_pt2_add_text(w,
                        fp_pt2_config_path(w->arena, &w->program->archive, (fp_pt2_folder)folder),
                        &s.configs[folder]);
    }
    return FP_OK;
}
