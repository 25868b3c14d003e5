/* manifest.json: the pieces in running order, and the tensors that join them by name. */
#include "io/split/manifest.h"

#include <jansson.h>

#include "base/text.h"
#include "io/file/output.h"
#include "io/json_tree.h"
#include "io/json_version.h"

enum { FORMAT_VERSION = 1 };

typedef struct {
    fp_arena *arena;
    const fp_plan *plan;
    const fp_wiring *wiring;
} writer;

static json_t *checked(const writer *w, json_t *json)
{
    if (!json)
        fp_arena_exhausted(w->arena);
    return json;
}

static void release(void *json)
{
    json_decref(json);
}

static void append(const writer *w, json_t *array, json_t *item)
{
    if (json_array_append_new(array, item))
        fp_arena_exhausted(w->arena);
}

/* Containers join their parent while still empty, so the root owns all if memory runs out. */
static json_t *put(const writer *w, json_t *object, const char *key, json_t *member)
{
    if (json_object_set_new(object, key, member))
        fp_arena_exhausted(w->arena);
    return member;
}

/* JSON cannot hold what is not UTF-8. */
static json_t *text(const char *string)
{
    json_t *json = json_string(string);
    if (json)
        return json;
    char printable[1024];
    fp_text_printable(printable, sizeof printable, string);
    return json_string(printable);
}

static json_t *size(int64_t bytes)
{
    return bytes < 0 ? json_null() : json_integer(bytes);
}

static void add_tensor(const writer *w, json_t *list, const fp_value *value)
{
    const fp_sized *sized = w->wiring->sized;
    const fp_type *type = &value->type;
    json_t *tensor = json_object();
    append(w, list, tensor);
    put(w, tensor, "name", text(w->wiring->names[value->id]));
    put(w, tensor, "dtype", type->dtype ? json_string(fp_dtype_name(type->dtype)) : json_null());
    bool has_shape = type->kind == FP_TENSOR && type->rank != FP_NO_RANK;
    json_t *shape = put(w, tensor, "shape", has_shape ? json_array() : json_null());
    for (int i = 0; has_shape && i < type->rank; i++)
        append(w, shape,
               fp_dim_is_static(type->dims[i]) ? json_integer(type->dims[i].n)
                                               : text(fp_dim_text(w->arena, type->dims[i])));
    put(w, tensor, "size_bytes",
        size(sized->graph.values.items[sized->value_index[value->id]].size_bytes));
    if (value->is_input && value->weight)
        put(w, tensor, "has_default", json_true());
}

static void put_tensors(const writer *w, json_t *object, const char *key, const fp_values *values)
{
    json_t *list = put(w, object, key, json_array());
    FP_EACH (value, *values)
        add_tensor(w, list, *value);
}

static void add_piece(const writer *w, json_t *list, size_t index, const char *file)
{
    const fp_plan_partition *partition = &w->plan->compile.partitions.items[index];
    const fp_piece *piece = &w->wiring->pieces.items[index];
    json_t *object = json_object();
    append(w, list, object);
    put(w, object, "file", text(file));
    put(w, object, "weight_bytes", size(partition->weight_bytes));
    put(w, object, "host_peak_bytes", size(partition->host_peak_bytes));
    put(w, object, "device_peak_bytes", size(partition->device_peak_bytes));
    put_tensors(w, object, "inputs", &piece->inputs);
    put_tensors(w, object, "outputs", &piece->outputs);
}

static fp_status dump(FILE *out, const void *json, fp_error *err)
{
    if (json_dumpf(json, out, JSON_INDENT(2) | JSON_ENSURE_ASCII) || fputc('\n', out) == EOF)
        return fp_fail_errno(err, "cannot write " FP_MANIFEST_NAME);
    return FP_OK;
}

fp_status fp_manifest_write(fp_arena *arena, const char *path, const fp_plan *plan,
                            const fp_wiring *wiring, const fp_texts *files, fp_error *err)
{
    const writer *w = &(writer){fp_arena_child(arena), plan, wiring};
    json_t *root = checked(w, json_object());
    fp_arena_defer(w->arena, release, root);
    put(w, root, "format_version", json_integer(FORMAT_VERSION));
    put(w, root, "format", text(plan->model.format));
    put(w, root, "residency", text(plan->compile.residency));
    json_t *dims = put(w, root, "dims", json_array());
    FP_EACH (dim, plan->dims)
        append(w, dims,
               json_pack("{so sI}", "name", text(dim->name), "value", (json_int_t)dim->value));
    put_tensors(w, root, "inputs", &wiring->sized->model->graph->inputs);
    put_tensors(w, root, "outputs", &wiring->results);
    json_t *pieces = put(w, root, "pieces", json_array());
    for (size_t i = 0; i < wiring->pieces.count; i++)
        add_piece(w, pieces, i, files->items[i]);
    FP_TRY(fp_write_report(w->arena, path, dump, root, err));
    fp_arena_free(w->arena);
    return FP_OK;
}

fp_status fp_manifest_read_files(fp_arena *arena, const char *path, fp_texts *files, fp_error *err)
{
    fp_arena *scratch = fp_arena_child(arena);
    char *content;
    size_t size_bytes;
    FP_TRY(fp_file_slurp(scratch, path, FP_GIB, &content, &size_bytes, err));
    const json_t *root = fp_json_tree(scratch, content, size_bytes, 0, NULL);
    const json_t *pieces = json_object_get(root, "pieces");
    if (!json_is_integer(json_object_get(root, "format_version")) || !json_is_array(pieces))
        return fp_fail(err, FP_IO, "%.400s is not from a split, and would be lost", path);
    if (fp_json_check_version(root, FORMAT_VERSION, err) != FP_OK)
        return fp_wrap(err, "%.400s", path);
    for (size_t i = 0; i < json_array_size(pieces); i++) {
        const char *file = json_string_value(json_object_get(json_array_get(pieces, i), "file"));
        if (file)
            FP_PUSH(arena, *files, fp_strdup(arena, file));
    }
    fp_arena_free(scratch);
    return FP_OK;
}
