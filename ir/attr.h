/* Attributes of nodes: ONNX's, and the arguments of an FX call that are not values. */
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
} fp_attr_kind;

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
    };
    const void *origin; /* the reader's record; NULL for an attribute that a pass made */
} fp_attr;

/* NULL if the node has none of that name. */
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

#endif
