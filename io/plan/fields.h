/* Tables that map the plan's structs to JSON. The writer, the reader and the schema all walk them,
 * so a new key is one row in its part's table, followed by `make schema`. */
#ifndef FP_IO_PLAN_FIELDS_H
#define FP_IO_PLAN_FIELDS_H

#include "planner/plan/plan.h"

typedef enum {
    FP_SCHEMA_INTEGER, /* int64_t, not negative; null is FP_NO_SIZE */
    FP_SCHEMA_SIGNED,  /* int64_t */
    FP_SCHEMA_REAL,    /* double */
    FP_SCHEMA_BOOL,    /* bool */
    FP_SCHEMA_VERDICT, /* fp_verdict: true, false or null */
    FP_SCHEMA_TEXT,    /* const char * */
    FP_SCHEMA_INDEX,   /* int; null is -1 */
    FP_SCHEMA_ENUM,    /* an enumeration, by name */
    FP_SCHEMA_DTYPE,   /* fp_dtype, by name */
    FP_SCHEMA_OBJECT,  /* a struct */
    FP_SCHEMA_POINTER, /* to an `item`, or NULL */
    FP_SCHEMA_LIST,    /* an FP_LIST of `item` */
    FP_SCHEMA_SIZES,   /* an FP_LIST of fp_binding, as an object */

    /* These stand for no single member. */
    FP_SCHEMA_VERSION, /* FP_PLAN_FORMAT_VERSION */
    FP_SCHEMA_ID,      /* the object's position in its list */
    FP_SCHEMA_SHAPE,   /* an fp_plan_value's rank and dims */
    FP_SCHEMA_ASSUMED, /* an fp_plan's assumed dims, by name */
} fp_schema_kind;

/* What an index counts. */
typedef enum {
    FP_SCHEMA_NODES,
    FP_SCHEMA_VALUES,
    FP_SCHEMA_STEPS,
    FP_SCHEMA_RANGES
} fp_schema_range;

typedef struct fp_schema_field fp_schema_field;

typedef struct fp_schema_type {
    fp_schema_kind kind;
    size_t size; /* of the C type */
    bool is_nullable;
    fp_schema_range range;             /* of an index */
    const char *const *names;          /* of an enumeration; ends with NULL */
    const fp_schema_field *fields;     /* of an object; ends with {0} */
    const struct fp_schema_type *item; /* of a list or pointer */
} fp_schema_type;

struct fp_schema_field {
    const char *key; /* NULL puts an object's keys among its parent's */
    size_t offset;
    const fp_schema_type *type;
    const char *about; /* for the schema */
    bool is_core;      /* every plan has it; any other key may be missing from an older one */
};

/* The layout of every FP_LIST. Copy to and from it with memcpy. */
typedef FP_LIST(char) fp_schema_list;

/* A row whose key is the member's name, and one with a key of its own. */
#define FP_FIELD(owner, member) #member, offsetof(owner, member)
#define FP_FIELD_AS(key, owner, member) key, offsetof(owner, member)
#define FP_CORE .is_core = true

#define FP_SCHEMA(...) (&(const fp_schema_type){__VA_ARGS__})
#define FP_OBJECT_OF(type, table) FP_SCHEMA(FP_SCHEMA_OBJECT, sizeof(type), .fields = table)
#define FP_LIST_OF(type) FP_SCHEMA(FP_SCHEMA_LIST, sizeof(fp_schema_list), .item = type)
#define FP_POINTER_TO(type) FP_SCHEMA(FP_SCHEMA_POINTER, sizeof(void *), true, .item = type)
#define FP_ENUM_OF(table) FP_SCHEMA(FP_SCHEMA_ENUM, sizeof(int), .names = table)

/* A size may be null; a count may not. */
extern const fp_schema_type fp_schema_size, fp_schema_count, fp_schema_signed, fp_schema_real,
    fp_schema_bool, fp_schema_verdict, fp_schema_text, fp_schema_text_or_null, fp_schema_texts,
    fp_schema_node, fp_schema_node_or_null, fp_schema_nodes, fp_schema_value,
    fp_schema_value_or_null, fp_schema_values, fp_schema_step, fp_schema_step_or_null;

extern const fp_schema_field fp_graph_fields[], fp_fold_fields[], fp_run_fields[],
    fp_compile_fields[], fp_compile_top_fields[];

extern const fp_schema_type fp_schema_piece, fp_schema_plan;

#endif
