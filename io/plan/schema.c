/* The plan's JSON Schema, made from the field tables. It allows keys that it does not know, so that
 * one release's schema accepts the next one's plans. */
#include <jansson.h>

#include "io/plan/fields.h"
#include "io/plan/json.h"

static json_t *schema_of(const fp_schema_type *type);

static json_t *typed(const char *name, bool is_nullable)
{
    return json_pack("{so}", "type",
                     is_nullable ? json_pack("[ss]", name, "null") : json_string(name));
}

static json_t *with(json_t *schema, const char *key, json_t *value)
{
    json_object_set_new(schema, key, value);
    return schema;
}

static void add_fields(const fp_schema_field *field, json_t *required, json_t *properties)
{
    for (; field->type; field++) {
        if (!field->key) {
            add_fields(field->type->fields, required, properties);
            continue;
        }
        if (field->is_core)
            json_array_append_new(required, json_string(field->key));
        json_t *schema = json_pack("{ss}", "description", field->about ? field->about : "");
        json_t *rest = schema_of(field->type);
        json_object_update(schema, rest);
        json_decref(rest);
        with(properties, field->key, schema);
    }
}

static json_t *object_schema(const fp_schema_type *type, bool is_nullable)
{
    json_t *required = json_array(), *properties = json_object();
    add_fields(type->fields, required, properties);
    return with(with(typed("object", is_nullable), "required", required), "properties", properties);
}

static json_t *enum_schema(const char *const *names)
{
    json_t *choices = json_array();
    for (; *names; names++)
        json_array_append_new(choices, json_string(*names));
    return json_pack("{so}", "enum", choices);
}

static json_t *schema_of(const fp_schema_type *type)
{
    switch (type->kind) {
    case FP_SCHEMA_INTEGER:
    case FP_SCHEMA_INDEX:
    case FP_SCHEMA_ID:
        return with(typed("integer", type->is_nullable), "minimum", json_integer(0));
    case FP_SCHEMA_SIGNED:
        return typed("integer", false);
    case FP_SCHEMA_REAL:
        return typed("number", false);
    case FP_SCHEMA_BOOL:
    case FP_SCHEMA_VERDICT:
        return typed("boolean", type->is_nullable);
    case FP_SCHEMA_TEXT:
    case FP_SCHEMA_DTYPE:
        return typed("string", type->is_nullable);
    case FP_SCHEMA_ENUM:
        return enum_schema(type->names);
    case FP_SCHEMA_OBJECT:
        return object_schema(type, false);
    case FP_SCHEMA_POINTER:
        return object_schema(type->item, true);
    case FP_SCHEMA_LIST:
        return with(typed("array", false), "items", schema_of(type->item));
    case FP_SCHEMA_VERSION:
        return json_pack("{si}", "const", FP_PLAN_FORMAT_VERSION);
    case FP_SCHEMA_SHAPE:
        return with(typed("array", true), "items", schema_of(&fp_schema_size));
    case FP_SCHEMA_ASSUMED:
        return with(typed("object", false), "additionalProperties", schema_of(&fp_schema_signed));
    }
    return NULL;
}

fp_status fp_plan_write_schema(FILE *out, fp_error *err)
{
    json_t *schema = json_pack(
        "{ssssss}", "$schema", "https://json-schema.org/draft/2020-12/schema", "title",
        "foldplan plan", "description",
        "Sizes are bytes. What is unknown is null, never 0. `make schema` generates this file.");
    json_t *body = schema_of(&fp_schema_plan);
    bool failed = json_object_update(schema, body) || json_dumpf(schema, out, JSON_INDENT(2)) ||
                  fputc('\n', out) == EOF;
    json_decref(body);
    json_decref(schema);
    return failed ? fp_fail_errno(err, "cannot write the schema") : FP_OK;
}
