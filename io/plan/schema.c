/* The plan's JSON Schema, made from the field tables. It allows keys that it does not know, so that
 * one release's schema accepts the next one's plans. */
#include "base/json_writer.h"
#include "io/plan/fields.h"
#include "io/plan/json.h"

static void describe(fp_json_writer *w, const fp_schema_type *type);

static void put_type(fp_json_writer *w, const char *name, bool is_nullable)
{
    if (!is_nullable) {
        fp_json_put_text(w, "type", name);
        return;
    }
    fp_json_begin_array(w, "type");
    fp_json_put_text(w, NULL, name);
    fp_json_put_text(w, NULL, "null");
    fp_json_end_array(w);
}

static void put_schema(fp_json_writer *w, const char *key, const char *about,
                       const fp_schema_type *type)
{
    fp_json_begin_object(w, key);
    if (about)
        fp_json_put_text(w, "description", about);
    describe(w, type);
    fp_json_end_object(w);
}

static void put_required(fp_json_writer *w, const fp_schema_field *field)
{
    for (; field->type; field++)
        if (!field->key)
            put_required(w, field->type->fields);
        else if (field->is_core)
            fp_json_put_text(w, NULL, field->key);
}

static void put_properties(fp_json_writer *w, const fp_schema_field *field)
{
    for (; field->type; field++)
        if (!field->key)
            put_properties(w, field->type->fields);
        else
            put_schema(w, field->key, field->about ? field->about : "", field->type);
}

static void describe_object(fp_json_writer *w, const fp_schema_field *fields, bool is_nullable)
{
    put_type(w, "object", is_nullable);
    fp_json_begin_array(w, "required");
    put_required(w, fields);
    fp_json_end_array(w);
    fp_json_begin_object(w, "properties");
    put_properties(w, fields);
    fp_json_end_object(w);
}

static void describe(fp_json_writer *w, const fp_schema_type *type)
{
    switch (type->kind) {
    case FP_SCHEMA_INTEGER:
    case FP_SCHEMA_INDEX:
    case FP_SCHEMA_ID:
        put_type(w, "integer", type->is_nullable);
        fp_json_put_int(w, "minimum", 0);
        break;
    case FP_SCHEMA_SIGNED:
        put_type(w, "integer", false);
        break;
    case FP_SCHEMA_REAL:
        put_type(w, "number", false);
        break;
    case FP_SCHEMA_BOOL:
    case FP_SCHEMA_VERDICT:
        put_type(w, "boolean", type->is_nullable);
        break;
    case FP_SCHEMA_TEXT:
    case FP_SCHEMA_DTYPE:
        put_type(w, "string", type->is_nullable);
        break;
    case FP_SCHEMA_ENUM:
        fp_json_begin_array(w, "enum");
        for (const char *const *name = type->names; *name; name++)
            fp_json_put_text(w, NULL, *name);
        fp_json_end_array(w);
        break;
    case FP_SCHEMA_OBJECT:
        describe_object(w, type->fields, false);
        break;
    case FP_SCHEMA_POINTER:
        describe_object(w, type->item->fields, true);
        break;
    case FP_SCHEMA_LIST:
        put_type(w, "array", false);
        put_schema(w, "items", NULL, type->item);
        break;
    case FP_SCHEMA_VERSION:
        fp_json_put_int(w, "const", FP_PLAN_FORMAT_VERSION);
        break;
    case FP_SCHEMA_SHAPE:
        put_type(w, "array", true);
        put_schema(w, "items", NULL, &fp_schema_size);
        break;
    case FP_SCHEMA_ASSUMED:
        put_type(w, "object", false);
        put_schema(w, "additionalProperties", NULL, &fp_schema_signed);
        break;
    }
}

void fp_plan_write_schema(FILE *out)
{
    fp_json_writer w = {out, FP_JSON_INDENTED};
    fp_json_begin_object(&w, NULL);
    fp_json_put_text(&w, "$schema", "https://json-schema.org/draft/2020-12/schema");
    fp_json_put_text(&w, "title", "foldplan plan");
    fp_json_put_text(
        &w, "description",
        "Sizes are bytes. What is unknown is null, never 0. `make schema` generates this file.");
    describe(&w, &fp_schema_plan);
    fp_json_end_object(&w);
}
