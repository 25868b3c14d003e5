/* The plan's account of the fold. */
#ifndef FP_PLANNER_PLAN_FOLD_H
#define FP_PLANNER_PLAN_FOLD_H

#include "ir/settings.h"
#include "planner/plan/graph.h"

/* A node that stays although its inputs are constant, or whose operator is unknown. */
typedef struct {
    int node;
    const char *reason;
} fp_plan_kept;

/* A weight that folding made. */
typedef struct {
    int value;
    fp_texts sources;   /* names of the original weights that it comes from */
    fp_texts operators; /* types of the nodes that it replaces, without repeats */
} fp_plan_folded;

/* A node that --half or --quantize has left as it was. */
typedef struct {
    const char *node, *op, *reason;
} fp_plan_unconverted;

typedef struct {
    const char *weight;
    double relative_error;
} fp_plan_quantized;

typedef struct {
    const char *pass;
    int64_t count;
} fp_plan_rewrite;

/* Nodes that run once for each piece of their result. */
typedef struct {
    fp_texts nodes;  /* by name, as they were before */
    const char *how; /* "pieces", "summed", "recomputed" or "fused" */
    int64_t axis;    /* of the last one's result, or of what it sums; FP_NO_SIZE if none is cut */
    int64_t pieces, saved_bytes;
    const fp_chunk_piece *within; /* the piece of an earlier region that it lies in, or NULL */
} fp_plan_chunk;

typedef FP_LIST(fp_plan_chunk) fp_plan_chunks;

typedef struct {
    int64_t host_peak_bytes, device_peak_bytes;
    double seconds;
    int64_t cpu_tiles, device_tiles;
} fp_plan_measured;

typedef struct {
    fp_verdict fits;
    int64_t host_budget, device_budget; /* the fold's own */
    int64_t nodes_after;
    const char *output_path; /* NULL for `plan` */
    int64_t output_bytes, spill_bytes;
    int64_t host_peak_bytes, device_peak_bytes; /* predicted */
    int64_t threads, cpu_tiles, device_tiles;
    FP_LIST(fp_plan_kept) kept;
    FP_LIST(fp_plan_folded) folded;
    FP_LIST(fp_plan_rewrite) rewrites;
    FP_LIST(fp_plan_unconverted) unconverted;
    FP_LIST(fp_plan_quantized) quantized; /* the worst first */
    fp_plan_chunks chunks;
    double extra_arithmetic;          /* that they cost, as a share of the model's */
    const fp_plan_measured *measured; /* NULL for `plan` */
} fp_plan_fold;

#endif
