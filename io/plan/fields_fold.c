/* The keys under "fold". */
#include "io/plan/fields.h"

static const fp_schema_field kept_fields[] = {
    {FP_FIELD(fp_plan_kept, node), &fp_schema_node, "The node.", FP_CORE},
    {FP_FIELD(fp_plan_kept, reason), &fp_schema_text, "Why it stays.", FP_CORE},
    {0},
};

static const fp_schema_field folded_fields[] = {
    {FP_FIELD(fp_plan_folded, value), &fp_schema_value, "The new weight.", FP_CORE},
    {FP_FIELD(fp_plan_folded, sources), &fp_schema_texts,
     "The original weights that it comes from."},
    {FP_FIELD(fp_plan_folded, operators), &fp_schema_texts, "The operators that it replaces."},
    {0},
};

static const fp_schema_field rewrite_fields[] = {
    {FP_FIELD(fp_plan_rewrite, pass), &fp_schema_text, "The pass's name."},
    {FP_FIELD(fp_plan_rewrite, count), &fp_schema_count, "How many rewrites it made."},
    {0},
};

static const fp_schema_field unconverted_fields[] = {
    {FP_FIELD(fp_plan_unconverted, node), &fp_schema_text, "The node's name.", FP_CORE},
    {FP_FIELD(fp_plan_unconverted, op), &fp_schema_text, "Its operator.", FP_CORE},
    {FP_FIELD(fp_plan_unconverted, reason), &fp_schema_text, "Why it stays as it was.", FP_CORE},
    {0},
};

static const fp_schema_field quantized_fields[] = {
    {FP_FIELD(fp_plan_quantized, weight), &fp_schema_text, "The weight's name.", FP_CORE},
    {FP_FIELD(fp_plan_quantized, relative_error), &fp_schema_real,
     "The Frobenius norm of its error, over its own.", FP_CORE},
    {0},
};

static const fp_schema_field chunk_fields[] = {
    {FP_FIELD(fp_plan_chunk, nodes), &fp_schema_texts, "The names of the nodes that were copied."},
    {FP_FIELD(fp_plan_chunk, how), &fp_schema_text, "pieces, summed, recomputed or fused."},
    {FP_FIELD(fp_plan_chunk, axis), &fp_schema_size,
     "Of the last one's result, or of what it sums. Null if none is cut."},
    {FP_FIELD(fp_plan_chunk, pieces), &fp_schema_count, "How many copies there are."},
    {FP_FIELD(fp_plan_chunk, saved_bytes), &fp_schema_size, "Estimated, at the region's peak."},
    {FP_FIELD(fp_plan_chunk, within), FP_POINTER_TO(&fp_schema_piece),
     "Its place in an earlier region, if it lies in one."},
    {0},
};

static const fp_schema_field measured_fields[] = {
    {FP_FIELD(fp_plan_measured, host_peak_bytes), &fp_schema_size, "Resident memory.", FP_CORE},
    {FP_FIELD(fp_plan_measured, device_peak_bytes), &fp_schema_size, "Held on the card.", FP_CORE},
    {FP_FIELD(fp_plan_measured, seconds), &fp_schema_real, "Wall time.", FP_CORE},
    {FP_FIELD(fp_plan_measured, cpu_tiles), &fp_schema_count, "Computed on the CPU.", FP_CORE},
    {FP_FIELD(fp_plan_measured, device_tiles), &fp_schema_count, "Computed on the card.", FP_CORE},
    {0},
};

const fp_schema_field fp_fold_fields[] = {
    {FP_FIELD(fp_plan_fold, fits), &fp_schema_verdict, "Does the fold alone fit its budgets?"},
    {FP_FIELD(fp_plan_fold, host_budget), &fp_schema_size, "The fold's own."},
    {FP_FIELD(fp_plan_fold, device_budget), &fp_schema_size, "The fold's own."},
    {FP_FIELD(fp_plan_fold, nodes_after), &fp_schema_count, "Subgraphs included.", FP_CORE},
    {FP_FIELD(fp_plan_fold, output_path), &fp_schema_text_or_null, "Null if nothing was written."},
    {FP_FIELD(fp_plan_fold, output_bytes), &fp_schema_size,
     "The model with its data file; an upper bound for plan.", FP_CORE},
    {FP_FIELD(fp_plan_fold, spill_bytes), &fp_schema_size, "Scratch space beside the output."},
    {FP_FIELD(fp_plan_fold, host_peak_bytes), &fp_schema_size, "Predicted.", FP_CORE},
    {FP_FIELD(fp_plan_fold, device_peak_bytes), &fp_schema_size, "Predicted.", FP_CORE},
    {FP_FIELD(fp_plan_fold, threads), &fp_schema_count, "Planned."},
    {FP_FIELD(fp_plan_fold, cpu_tiles), &fp_schema_count, "Planned."},
    {FP_FIELD(fp_plan_fold, device_tiles), &fp_schema_count, "Planned."},
    {FP_FIELD(fp_plan_fold, measured),
     FP_POINTER_TO(FP_OBJECT_OF(fp_plan_measured, measured_fields)),
     "What the fold really took; null if it did not run."},
    {FP_FIELD(fp_plan_fold, rewrites), FP_LIST_OF(FP_OBJECT_OF(fp_plan_rewrite, rewrite_fields)),
     "What each pass did."},
    {FP_FIELD(fp_plan_fold, chunks), FP_LIST_OF(FP_OBJECT_OF(fp_plan_chunk, chunk_fields)),
     "Regions that run in pieces."},
    {FP_FIELD(fp_plan_fold, extra_arithmetic), &fp_schema_real,
     "What they add to the model's arithmetic, as a share of it."},
    {FP_FIELD(fp_plan_fold, kept), FP_LIST_OF(FP_OBJECT_OF(fp_plan_kept, kept_fields)),
     "Nodes that stay although their inputs are constant, or whose operator is unknown.", FP_CORE},
    {FP_FIELD(fp_plan_fold, folded), FP_LIST_OF(FP_OBJECT_OF(fp_plan_folded, folded_fields)),
     "Weights that folding made."},
    {FP_FIELD(fp_plan_fold, unconverted),
     FP_LIST_OF(FP_OBJECT_OF(fp_plan_unconverted, unconverted_fields)),
     "Nodes that --half or --quantize could not convert."},
    {FP_FIELD(fp_plan_fold, quantized),
     FP_LIST_OF(FP_OBJECT_OF(fp_plan_quantized, quantized_fields)),
     "What --quantize did to each weight that could be read, the worst first."},
    {0},
};
