/* What the reader leaves in `origin` fields for the writer. A node's and an attribute's is where
 * its JSON begins. */
#ifndef FP_IO_PT2_RECORDS_H
#define FP_IO_PT2_RECORDS_H

#include "io/pt2/archive.h"
#include "io/pt2/arguments.h"
#include "ops/aten/blocks.h"

typedef struct {
    const fp_value *value; /* as it was read */
    fp_json meta;          /* its entry in the graph's table for its kind */
} fp_pt2_value;

static inline const fp_pt2_value *fp_pt2_record_of(const fp_value *value)
{
    return value->origin;
}

/* Absent for a value that a pass made. */
static inline fp_json fp_pt2_meta_record(const fp_value *value)
{
    return value->origin ? fp_pt2_record_of(value)->meta : (fp_json){0};
}

/* A weight. */
typedef struct {
    fp_json argument, spec; /* among the graph's inputs, and in the signature */
    fp_json config;         /* absent where there is none */
    const fp_pt2_storage *storage;
} fp_pt2_weight;

static inline fp_pt2_folder fp_pt2_folder_for(fp_weight_role role)
{
    return role == FP_WEIGHT_PARAMETER || role == FP_WEIGHT_BUFFER ? FP_PT2_WEIGHTS
                                                                   : FP_PT2_CONSTANTS;
}

/* One of the user's inputs, or an output. */
typedef struct {
    fp_json argument, spec;
    bool is_value; /* or else a literal */
} fp_pt2_port;

typedef FP_LIST(fp_pt2_port) fp_pt2_ports;

/* A model. */
typedef struct {
    fp_pt2_archive archive;
    fp_pt2_ports inputs, outputs;
    fp_json call_graph;
    fp_values boundaries; /* the values that it names, as they were read */
    fp_map *spellings;    /* "Symbol('s0', integer=True)" by its name */
    bool is_weightless;   /* so its sample inputs have no values either */
    /* These objects without their large members, which each piece would have to pass over. */
    struct {
        fp_json program, module, graph, signature;
    } rest;
} fp_pt2_program;

/* The members of a graph that are in the IR. */
#define FP_PT2_GRAPH_KEYS                                                               \
    "inputs", "outputs", "nodes", "tensor_values", "sym_int_values", "sym_bool_values", \
        "sym_float_values", "custom_obj_values", "is_single_tensor_return"

enum { FP_PT2_STRIDED = 7 }; /* among torch's layouts */

/* False for the description of a sparse tensor or the like. */
bool fp_pt2_is_strided(fp_json meta);

#endif
