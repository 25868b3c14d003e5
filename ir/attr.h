/* Attributes of nodes: ONNX's, and all the arguments of an FX call, in order.
 *
 * An argument goes by its name in the operator's schema, or by its position ("0", "1") where there
 * is no schema, as for cond. The values in arguments are the node's inputs too, tensors first. */
#ifndef FP_IR_ATTR_H
#define FP_IR_ATTR_H

#include "ir/type.h"

struct fp_node;
struct fp_graph;
struct fp_value;

typedef enum {
    FP_ATTR_OTHER, /* kept for the writer, through `origin` */
    FP_ATTR_INT,
    FP_ATTR_FLOAT,
    FP_ATTR_STRING,
    FP_ATTR_INTS,
    FP_ATTR_FLOATS,
    FP_ATTR_STRINGS,
    FP_ATTR_TENSOR, /* dense or sparse */
    FP_ATTR_TYPE,
    FP_ATTR_GRAPHS,    /* one or more */
    FP_ATTR_REFERENCE, /* in a function: stands for the caller's attribute named by `text` */
    FP_ATTR_INPUTS,    /* FX: the argument is the `count` inputs from index `integer` */
    FP_ATTR_MIXED,     /* FX: `count` items, some of them numbers and some inputs, as in [n, 0] */
    FP_ATTR_STORED,    /* ONNX: a long list or string, left in the file and described by `tensor` */
    FP_ATTR_NONE,      /* FX: Python's None, which fp_attr_find passes over */
} fp_attr_kind;

/* What FX takes an attribute for, where its kind does not say. */
typedef enum {
    FP_FORM_PLAIN,
    FP_FORM_BOOL,          /* an integer or a list of them */
    FP_FORM_DTYPE,         /* an integer that is an fp_dtype */
    FP_FORM_LAYOUT,        /* an integer, as torch.export numbers layouts */
    FP_FORM_MEMORY_FORMAT, /* an integer that is an fp_memory_format */
    FP_FORM_DEVICE,        /* a text such as "cuda:0" */
    FP_FORM_LIST,          /* inputs that make a list, even of one; an empty slot is a None */
    FP_FORM_NESTED,        /* inputs inside a structure that only `origin` describes */
} fp_attr_form;

typedef enum {
    FP_CONTIGUOUS_FORMAT = 1,
    FP_CHANNELS_LAST_FORMAT,
    FP_CHANNELS_LAST_3D_FORMAT,
    FP_PRESERVE_FORMAT
} fp_memory_format;

/* How FX passes an argument. Left to the schema, it goes by keyword unless it has no default. */
typedef enum { FP_BY_SCHEMA, FP_BY_POSITION, FP_BY_KEYWORD } fp_attr_passing;

typedef struct {
    int input; /* its index among the node's inputs, or -1 for a number */
    int64_t number;
} fp_mixed_item;

typedef struct {
    const char *name;
    fp_attr_kind kind;
    int count; /* of a list */
    union {
        int64_t integer;
        double real;
        const char *text;
        const int64_t *integers;
        const double *reals;
        const char *const *texts;
        const struct fp_value *tensor; /* in no graph; has `declared` and `weight` */
        const fp_type *type;
        struct fp_graph **graphs;
        const fp_mixed_item *items;
    };
    const void *origin; /* the reader's record; NULL for an attribute that a pass made */
    fp_attr_form form;
    fp_attr_passing passing;
} fp_attr;

/* NULL if the node has none of that name, or it is None. */
const fp_attr *fp_attr_find(const struct fp_node *node, const char *name);

/* These give `fallback` if the attribute is absent or of another kind. An integer reads as a
 * float too. */
int64_t fp_attr_int(const struct fp_node *node, const char *name, int64_t fallback);
double fp_attr_float(const struct fp_node *node, const char *name, double fallback);
const char *fp_attr_text(const struct fp_node *node, const char *name, const char *fallback);

/* A list of integers. `count` is -1 where there is none. */
typedef struct {
    int64_t count;
    const int64_t *at;
} fp_ints;

fp_ints fp_attr_ints(const struct fp_node *node, const char *name);

/* The value that an argument is; NULL if it is absent, a number or a list. */
struct fp_value *fp_attr_value(const struct fp_node *node, const char *name);

/* An item of a list: `value`, or where that is NULL, `number`. A None reads as the number 0. */
typedef struct {
    struct fp_value *value;
    int64_t number;
} fp_item;

/* Item `index` of any list of integers, values or both. A single one is a list of one. */
fp_item fp_attr_item(const struct fp_node *node, const fp_attr *attr, int index);

/* Each of these adds an attribute, or replaces the one of that name. Those that give or replace
 * values renumber the node's inputs. Names are borrowed, and lists are copied. A replaced argument
 * keeps its `passing`, and a new one goes by the schema. */

/* An `attr` that refers to inputs needs slots that exist, and that no other argument has. */
void fp_node_set_attr(struct fp_node *node, fp_attr attr);
/* NULL gives None. */
void fp_attr_set_value(struct fp_node *node, const char *name, struct fp_value *value);
/* A NULL among them is a None. */
void fp_attr_set_values(struct fp_node *node, const char *name, struct fp_value *const *values,
                        int count);
/* Gives FP_ATTR_INTS, FP_ATTR_MIXED or FP_ATTR_INPUTS, as the items need. */
void fp_attr_set_items(struct fp_node *node, const char *name, const fp_item *items, int count);
/* One number or value. */
void fp_attr_set_item(struct fp_node *node, const char *name, fp_item item);
void fp_attr_set_int(struct fp_node *node, const char *name, int64_t integer);
void fp_attr_set_ints(struct fp_node *node, const char *name, fp_ints ints);
void fp_attr_set_bool(struct fp_node *node, const char *name, bool truth);
void fp_attr_set_dtype(struct fp_node *node, const char *name, fp_dtype dtype);

#endif
