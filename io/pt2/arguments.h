/* The values that an argument, or an entry of the signature, refers to by name. */
#ifndef FP_IO_PT2_ARGUMENTS_H
#define FP_IO_PT2_ARGUMENTS_H

#include "base/json.h"
#include "ir/attr.h"

typedef enum {
    FP_PT2_TENSOR,
    FP_PT2_INT,
    FP_PT2_BOOL,
    FP_PT2_FLOAT,
    FP_PT2_OBJECT,
    FP_PT2_KINDS
} fp_pt2_kind;

typedef struct {
    const char *key;   /* of an argument of this kind; a list's adds an s */
    const char *field; /* that holds the name */
    const char *table; /* in the graph, that describes such values */
    fp_dtype dtype;    /* of a scalar */
} fp_pt2_kind_row;

extern const fp_pt2_kind_row fp_pt2_kinds[FP_PT2_KINDS];

/* The key of an argument that refers to no value. Of several, the writer takes the first. */
typedef struct {
    const char *key;
    fp_attr_kind kind;
    fp_attr_form form;
} fp_pt2_literal;

extern const fp_pt2_literal fp_pt2_literals[]; /* until a NULL key */

/* Whether an argument with `count` references is one value, a list of them, or something else. */
fp_attr_form fp_pt2_form_of(fp_json_item choice, size_t count);

typedef struct {
    fp_json name; /* absent for a None in a list of tensors */
    fp_pt2_kind kind;
} fp_pt2_reference;

typedef FP_LIST(fp_pt2_reference) fp_pt2_references;

/* Appends them in order, however deep they lie, but for those inside graphs. */
void fp_pt2_find_references(fp_arena *arena, fp_json json, fp_pt2_references *references);

/* The same for a call's outputs, among which a None keeps its place. */
void fp_pt2_find_results(fp_arena *arena, fp_json json, fp_pt2_references *references);

/* "cuda:0"; empty if it is malformed. */
const char *fp_pt2_device_name(fp_arena *arena, fp_json device);

/* The name of an argument's attribute: its own, or if that is empty its position. NULL if `label`
 * is no string. */
const char *fp_pt2_argument_name(fp_arena *arena, fp_json label, int position);

#endif
