/* What the reader leaves in `origin` fields for the writer. A node's and a graph's is its JSON. */
#ifndef FP_IO_PT2_RECORDS_H
#define FP_IO_PT2_RECORDS_H

#include "io/pt2/archive.h"
#include "io/pt2/arguments.h"
#include "ops/aten/blocks.h"

typedef struct {
    const fp_value *value; /* as it was read */
    fp_pt2_kind kind;
    fp_json meta; /* its entry in the graph's table for that kind */
    fp_json spec; /* the signature's entry, for an input of the main graph */
} fp_pt2_value;

/* A value that a pass makes shares the record of the one that it is modelled on. */
static inline const fp_pt2_value *fp_pt2_record_of(const fp_value *value)
{
    return value->origin;
}

/* A weight. */
typedef struct {
    const char *name; /* "layers.0.bias"; NULL for an effect token, which no config lists */
    fp_pt2_folder folder;
    fp_json config; /* absent where there is none */
    const fp_pt2_storage *storage;
} fp_pt2_weight;

/* An output that is copied into one of the graph's inputs after each call. */
typedef struct {
    const fp_value *output, *target; /* as they were read */
    fp_json spec;
} fp_pt2_update;

/* A model. */
typedef struct {
    fp_pt2_archive archive;
    const fp_graph *graph; /* as it was read */
    fp_json module, inputs, outputs, signature;
    FP_LIST(fp_pt2_update) updates;
} fp_pt2_program;

enum { FP_PT2_STRIDED = 7 }; /* among torch's layouts */

/* False for the description of a sparse tensor or the like. */
bool fp_pt2_is_strided(fp_json meta);

#endif
