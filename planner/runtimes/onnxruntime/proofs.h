/* What onnxruntime can prove of shapes before it runs, which is less than we can.
 *
 * Its inference knows an axis as a number, by a name, or not at all. It passes names along and
 * reads constants, but does no arithmetic on names. What it cannot infer, the file may declare. */
#ifndef FP_PLANNER_RUNTIMES_ONNXRUNTIME_PROOFS_H
#define FP_PLANNER_RUNTIMES_ONNXRUNTIME_PROOFS_H

#include "planner/plan/graph.h"

typedef struct fp_ort_proofs fp_ort_proofs;

/* The shapes of the values that a graph's nodes make. All others are taken as known. */
fp_ort_proofs *fp_ort_prove(fp_arena *arena, const fp_sized *sized, const fp_graph *graph);

/* A tensor's dimensions as onnxruntime knows them; NULL unless it knows them all. */
const fp_dim *fp_ort_proved_dims(const fp_ort_proofs *proofs, const fp_value *value);

#endif
