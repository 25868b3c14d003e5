/* Tables that map the plan's structs to JSON. The writer, the reader and the schema all walk them,
 * so a new key is one row in its part's table, followed by `make schema`. */
#ifndef FP_IO_PLAN_FIELDS_H
#define FP_IO_PLAN_FIELDS_H

#include "planner/plan.h"

typedef enum {
    FP_JSON_INTEGER, /* int64_t, not negative; null is FP_NO_SIZE */
    FP_JSON_SIGNED,  /* int64_t */
    FP_JSON_REAL,    /* double */
    FP_JSON_BOOL,    /* bool */
    FP_JSON_VERDICT, /* fp_verdict: true, false or null */
    FP_JSON_TEXT,    /* const char * */
    FP_JSON_INDEX,   /* int; null is -1 */
    FP_JSON_ENUM,    /* an enumeration, by name */
    FP_JSON_DTYPE,   /* fp_dtype, by name */
    FP_JSON_OBJECT,  /* a struct */
    FP_JSON_POINTER, /* to an `item`, or NULL */
    FP_JSON_LIST,    /* an FP_LIST of `item` */

    /* These stand for no single member. */
    FP_JSON_VERSION, /* FP_PLAN_FORMAT_VERSION */
    FP_JSON_ID,      /* the object's position in its list */
    FP_JSON_SHAPE,   /* an fp_plan_value's rank and dims */
    FP_JSON_ASSUMED, /* an fp_plan's assumed dims, by name */
} fp_json_kind;

/* What an index counts. */
typedef enum { FP_JSON_NODES, FP_JSON_VALUES, FP_JSON_STEPS, FP_JSON_RANGES } fp_json_range;

typedef struct fp_json_field fp_json_field;

typedef struct fp_json_type {
    fp_json_kind kind;
    size_t size; /* of the C type */
    bool is_nullable;
    fp_json_range range;             /* of an index */
    const char *const *names;        /* of an enumeration; ends with NULL */
    const fp_json_field *fields;     /* of an object; ends with {0} */
    const struct fp_json_type *item; /* of a list or pointer */
} fp_json_type;

struct fp_json_field {
    const char *key; /* NULL puts an object's keys among its parent's */
    size_t offset;
    const fp_json_type *type;
    const char *about; /* for the schema */
    bool is_core;      /* every plan has it; any other key may be missing from an older one */
};

/* The layout of every FP_LIST. Copy to and from it with memcpy. */
typedef FP_LIST(char) fp_json_list;

/* A row whose key is the member's name, and one with a key of its own. */
#define FP_FIELD(owner, member) #member, offsetof(owner, member)
#define FP_FIELD_AS(key, owner, member) key, offsetof(owner, member)
#define FP_CORE .is_core = true

#define FP_JSON(...) (&(const fp_json_type){__VA_ARGS__})
#define FP_OBJECT_OF(type, table) FP_JSON(FP_JSON_OBJECT, sizeof(type), .fields = table)
#define FP_LIST_OF(type) FP_JSON(FP_JSON_LIST, sizeof(fp_json_list), .item = type)
#define FP_POINTER_TO(type) FP_JSON(FP_JSON_POINTER, sizeof(void *), true, .item = type)
#define FP_ENUM_OF(table) FP_JSON(FP_JSON_ENUM, sizeof(int), .names = table)

/* A size may be null; a count may not. */
extern const fp_json_type fp_json_size, fp_field_count, fp_json_signed, fp_field_real, fp_json_bool,
    fp_json_verdict, fp_field_text, fp_json_text_or_null, fp_json_texts, fp_json_node,
    fp_json_node_or_null, fp_json_nodes, fp_json_value, fp_json_value_or_null, fp_json_values,
    fp_json_step, fp_json_step_or_null;

extern const fp_json_field fp_graph_fields[], fp_fold_fields[], fp_run_fields[],
    fp_compile_fields[], fp_compile_top_fields[];

extern const fp_json_type fp_json_plan;

#endif
