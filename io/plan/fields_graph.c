/* The keys under "graph". */
#include "io/plan/fields.h"

static const char *const certainties[] = {
    [FP_EXACT] = "exact",
    [FP_RECORDED] = "recorded",
    [FP_UPPER_BOUND] = "upper_bound",
    [FP_UNKNOWN] = "unknown",
    NULL,
};

static const char *const roles[] = {
    [FP_ROLE_ACTIVATION] = "activation",
    [FP_ROLE_INPUT] = "input",
    [FP_ROLE_WEIGHT] = "weight",
    [FP_ROLE_FOLDED] = "folded",
    NULL,
};

static const fp_schema_field source_fields[] = {
    {FP_FIELD(fp_source_line, file), &fp_schema_text, "As it was at the export.", FP_CORE},
    {FP_FIELD(fp_source_line, line), &fp_schema_count, "From 1.", FP_CORE},
    {FP_FIELD(fp_source_line, code), &fp_schema_text, "Empty if the export left it out."},
    {0},
};

static const fp_schema_field piece_fields[] = {
    {FP_FIELD(fp_chunk_piece, chunk), &fp_schema_count, "The region's position in fold.chunks.",
     FP_CORE},
    {FP_FIELD(fp_chunk_piece, index), &fp_schema_size,
     "From 0; null for what prepares or joins the pieces."},
    {0},
};

const fp_schema_type fp_schema_piece = {FP_SCHEMA_OBJECT, sizeof(fp_chunk_piece),
                                        .fields = piece_fields};

static const fp_schema_field node_fields[] = {
    {"id", 0, FP_SCHEMA(FP_SCHEMA_ID), "Its position in this list.", FP_CORE},
    {FP_FIELD(fp_plan_node, name), &fp_schema_text, "May be empty or repeated.", FP_CORE},
    {FP_FIELD(fp_plan_node, op), &fp_schema_text, "The operator's type.", FP_CORE},
    {FP_FIELD(fp_plan_node, module), &fp_schema_text_or_null,
     "The dotted path of the module that made it, if the file says."},
    {FP_FIELD(fp_plan_node, source), FP_POINTER_TO(FP_OBJECT_OF(fp_source_line, source_fields)),
     "The innermost line outside PyTorch that made it, if the file has a stack trace."},
    {FP_FIELD(fp_plan_node, piece), FP_POINTER_TO(&fp_schema_piece),
     "Its place in the innermost chunked region that it belongs to."},
    {FP_FIELD(fp_plan_node, parent), &fp_schema_node_or_null, "The node whose subgraph it is in."},
    {FP_FIELD(fp_plan_node, inputs), &fp_schema_values,
     "Without omitted ones; with what its subgraphs read from outside.", FP_CORE},
    {FP_FIELD(fp_plan_node, outputs), &fp_schema_values, "Without omitted ones.", FP_CORE},
    {0},
};

static const fp_schema_field value_fields[] = {
    {"id", 0, FP_SCHEMA(FP_SCHEMA_ID), "Its position in this list.", FP_CORE},
    {FP_FIELD(fp_plan_value, name), &fp_schema_text, "May be empty or repeated.", FP_CORE},
    {FP_FIELD(fp_plan_value, dtype), FP_SCHEMA(FP_SCHEMA_DTYPE, sizeof(fp_dtype), true),
     "Such as float32, bfloat16 or int4.", FP_CORE},
    {"shape", 0, FP_SCHEMA(FP_SCHEMA_SHAPE, 0, true),
     "As planned. Null stands for an unknown dimension, or an unknown rank.", FP_CORE},
    {FP_FIELD(fp_plan_value, size_bytes), &fp_schema_size, "Packed, without alignment."},
    {FP_FIELD(fp_plan_value, certainty), FP_ENUM_OF(certainties),
     "Of the size. A recorded one is the file's word, unchecked."},
    {FP_FIELD(fp_plan_value, why), &fp_schema_text_or_null, "Why the size is not exact."},
    {FP_FIELD(fp_plan_value, role), FP_ENUM_OF(roles), "A folded value is a weight too."},
    {FP_FIELD(fp_plan_value, is_output), &fp_schema_bool, "The model returns it."},
    {0},
};

const fp_schema_field fp_graph_fields[] = {
    {FP_FIELD(fp_plan_graph, nodes), FP_LIST_OF(FP_OBJECT_OF(fp_plan_node, node_fields)),
     "In the model's order; a subgraph's nodes follow their parent.", FP_CORE},
    {FP_FIELD(fp_plan_graph, values), FP_LIST_OF(FP_OBJECT_OF(fp_plan_value, value_fields)),
     "Inputs, weights and the results of nodes.", FP_CORE},
    {0},
};
