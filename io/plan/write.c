/* Streams a plan as JSON. Each item of a list gets one line, which suits grep and diff. */
#include <math.h>
#include <string.h>

#include "base/json_writer.h"
#include "io/plan/fields.h"
#include "io/plan/json.h"

typedef struct {
    fp_json_writer json;
    size_t position; /* in the innermost list */
} writer;

static void write_typed(writer *w, const char *key, const fp_schema_type *type, const void *at);

static void write_fields(writer *w, const fp_schema_field *field, const char *at)
{
    for (; field->type; field++)
        if (field->key)
            write_typed(w, field->key, field->type, at + field->offset);
        else
            write_fields(w, field->type->fields, at + field->offset);
}

static void write_object(writer *w, const char *key, const fp_schema_type *type, const void *at)
{
    fp_json_begin_object(&w->json, key);
    if (!key && type != &fp_schema_plan)
        fp_json_keep_on_line(&w->json);
    write_fields(w, type->fields, at);
    fp_json_end_object(&w->json);
}

static void write_list(writer *w, const char *key, const fp_schema_type *item, const void *at)
{
    fp_schema_list list;
    memcpy(&list, at, sizeof list);
    fp_json_begin_array(&w->json, key);
    if (item->kind != FP_SCHEMA_OBJECT && item->kind != FP_SCHEMA_TEXT)
        fp_json_keep_on_line(&w->json);
    size_t outer = w->position;
    for (w->position = 0; w->position < list.count; w->position++)
        write_typed(w, NULL, item, list.items + w->position * item->size);
    w->position = outer;
    fp_json_end_array(&w->json);
}

static void write_shape(fp_json_writer *json, const char *key, const fp_plan_value *value)
{
    fp_json_begin_array(json, key);
    for (int axis = 0; axis < value->rank; axis++)
        fp_json_put_natural(json, NULL, value->dims[axis]);
    fp_json_end_array(json);
}

static void write_assumed(fp_json_writer *json, const char *key, const fp_plan *plan)
{
    fp_json_begin_object(json, key);
    fp_json_keep_on_line(json);
    FP_EACH (dim, plan->dims)
        if (dim->is_assumed)
            fp_json_put_int(json, dim->name, dim->value);
    fp_json_end_object(json);
}

static void write_sizes(fp_json_writer *json, const char *key, const void *at)
{
    FP_LIST(fp_binding) sizes;
    memcpy(&sizes, at, sizeof sizes);
    fp_json_begin_object(json, key);
    FP_EACH (size, sizes)
        fp_json_put_int(json, size->name, size->value);
    fp_json_end_object(json);
}

static bool is_null(const fp_schema_type *type, const void *at)
{
    switch (type->kind) {
    case FP_SCHEMA_VERDICT:
        return *(const fp_verdict *)at == FP_UNDECIDED;
    case FP_SCHEMA_TEXT:
    case FP_SCHEMA_POINTER:
        return type->is_nullable && !*(const void *const *)at;
    case FP_SCHEMA_DTYPE:
        return *(const fp_dtype *)at == FP_NO_DTYPE;
    case FP_SCHEMA_SHAPE:
        return ((const fp_plan_value *)at)->rank == FP_NO_RANK;
    default:
        return false;
    }
}

static double to_six_places(double number)
{
    return number > 0 && number < 1e12 ? round(number * 1e6) / 1e6 : 0;
}

static void write_typed(writer *w, const char *key, const fp_schema_type *type, const void *at)
{
    fp_json_writer *json = &w->json;
    if (is_null(type, at)) {
        fp_json_put_null(json, key);
        return;
    }
    switch (type->kind) {
    case FP_SCHEMA_INTEGER:
        fp_json_put_natural(json, key, *(const int64_t *)at);
        break;
    case FP_SCHEMA_SIGNED:
        fp_json_put_int(json, key, *(const int64_t *)at);
        break;
    case FP_SCHEMA_REAL:
        fp_json_put_real(json, key, to_six_places(*(const double *)at));
        break;
    case FP_SCHEMA_BOOL:
        fp_json_put_bool(json, key, *(const bool *)at);
        break;
    case FP_SCHEMA_VERDICT:
        fp_json_put_bool(json, key, *(const fp_verdict *)at == FP_FITS);
        break;
    case FP_SCHEMA_TEXT: {
        const char *text = *(const char *const *)at;
        fp_json_put_text(json, key, text ? text : "");
        break;
    }
    case FP_SCHEMA_INDEX:
        fp_json_put_natural(json, key, *(const int *)at);
        break;
    case FP_SCHEMA_ENUM:
        fp_json_put_text(json, key, type->names[*(const int *)at]);
        break;
    case FP_SCHEMA_DTYPE:
        fp_json_put_text(json, key, fp_dtype_name(*(const fp_dtype *)at));
        break;
    case FP_SCHEMA_OBJECT:
        write_object(w, key, type, at);
        break;
    case FP_SCHEMA_POINTER:
        write_typed(w, key, type->item, *(const void *const *)at);
        break;
    case FP_SCHEMA_LIST:
        write_list(w, key, type->item, at);
        break;
    case FP_SCHEMA_SIZES:
        write_sizes(json, key, at);
        break;
    case FP_SCHEMA_VERSION:
        fp_json_put_int(json, key, FP_PLAN_FORMAT_VERSION);
        break;
    case FP_SCHEMA_ID:
        fp_json_put_int(json, key, (int64_t)w->position);
        break;
    case FP_SCHEMA_SHAPE:
        write_shape(json, key, at);
        break;
    case FP_SCHEMA_ASSUMED:
        write_assumed(json, key, at);
        break;
    }
}

void fp_plan_write_json(FILE *out, const fp_plan *plan)
{
    write_typed(&(writer){{out, FP_JSON_INDENTED}}, NULL, &fp_schema_plan, plan);
}
