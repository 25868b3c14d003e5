/* The types that all tables share, and the plan's top-level keys. */
#include "io/plan/fields.h"

const fp_json_type fp_json_size = {FP_JSON_INTEGER, sizeof(int64_t), .is_nullable = true};
const fp_json_type fp_field_count = {FP_JSON_INTEGER, sizeof(int64_t)};
const fp_json_type fp_json_signed = {FP_JSON_SIGNED, sizeof(int64_t)};
const fp_json_type fp_field_real = {FP_JSON_REAL, sizeof(double)};
const fp_json_type fp_json_bool = {FP_JSON_BOOL, sizeof(bool)};
const fp_json_type fp_json_verdict = {FP_JSON_VERDICT, sizeof(fp_verdict), .is_nullable = true};
const fp_json_type fp_field_text = {FP_JSON_TEXT, sizeof(char *)};
const fp_json_type fp_json_text_or_null = {FP_JSON_TEXT, sizeof(char *), .is_nullable = true};
const fp_json_type fp_json_texts = {FP_JSON_LIST, sizeof(fp_texts), .item = &fp_field_text};

const fp_json_type fp_json_node = {FP_JSON_INDEX, sizeof(int), false, FP_JSON_NODES};
const fp_json_type fp_json_node_or_null = {FP_JSON_INDEX, sizeof(int), true, FP_JSON_NODES};
const fp_json_type fp_json_nodes = {FP_JSON_LIST, sizeof(fp_ids), .item = &fp_json_node};
const fp_json_type fp_json_value = {FP_JSON_INDEX, sizeof(int), false, FP_JSON_VALUES};
const fp_json_type fp_json_value_or_null = {FP_JSON_INDEX, sizeof(int), true, FP_JSON_VALUES};
const fp_json_type fp_json_values = {FP_JSON_LIST, sizeof(fp_ids), .item = &fp_json_value};
const fp_json_type fp_json_step = {FP_JSON_INDEX, sizeof(int), false, FP_JSON_STEPS};
const fp_json_type fp_json_step_or_null = {FP_JSON_INDEX, sizeof(int), true, FP_JSON_STEPS};

static const fp_json_field model_fields[] = {
    {FP_FIELD(fp_plan_model, path), &fp_field_text, "As given to the command."},
    {FP_FIELD(fp_plan_model, format), &fp_field_text, "onnx or pt2."},
    {FP_FIELD(fp_plan_model, node_count), &fp_field_count, "Subgraphs included.", FP_CORE},
    {FP_FIELD(fp_plan_model, weight_bytes), &fp_json_size, "Shared storage once.", FP_CORE},
    {0},
};

static const fp_json_field dim_fields[] = {
    {FP_FIELD(fp_plan_dim, name), &fp_field_text, "As --dim takes it."},
    {FP_FIELD(fp_plan_dim, low), &fp_json_signed, "The least value that the model allows."},
    {FP_FIELD(fp_plan_dim, high), &fp_json_size, "The greatest; null if there is no limit."},
    {FP_FIELD(fp_plan_dim, value), &fp_json_signed, "As planned."},
    {FP_FIELD(fp_plan_dim, is_assumed), &fp_json_bool, "The user gave no value."},
    {0},
};

static const fp_json_field phase_fields[] = {
    {FP_FIELD(fp_plan_phase, name), &fp_field_text, "What foldplan was doing."},
    {FP_FIELD(fp_plan_phase, seconds), &fp_field_real, "Wall time."},
    {0},
};

static const fp_json_field plan_fields[] = {
    {"format_version", 0, FP_JSON(FP_JSON_VERSION), "Changes only if a key's meaning does.",
     FP_CORE},
    {FP_FIELD(fp_plan, command), &fp_field_text, "fold, plan or split."},
    {FP_FIELD(fp_plan, fits), &fp_json_verdict,
     "Can the model be folded, built and run inside the budgets, in partitions if need be? Null "
     "without a budget, or if a size is unknown or assumed.",
     FP_CORE},
    {FP_FIELD(fp_plan, fits_reason), &fp_json_text_or_null, "Why, in one sentence."},
    {FP_FIELD(fp_plan, host_budget), &fp_json_size, "Null if none was given."},
    {FP_FIELD(fp_plan, device_budget), &fp_json_size, "Null if none was given."},
    {"assumed_dims", 0, FP_JSON(FP_JSON_ASSUMED),
     "The dimensions left unbound, with the values that they were planned at.", FP_CORE},
    {FP_FIELD(fp_plan, dims), FP_LIST_OF(FP_OBJECT_OF(fp_plan_dim, dim_fields)),
     "Every dynamic dimension of the inputs."},
    {FP_FIELD(fp_plan, model), FP_OBJECT_OF(fp_plan_model, model_fields), "The model as read.",
     FP_CORE},
    {FP_FIELD(fp_plan, fold), FP_OBJECT_OF(fp_plan_fold, fp_fold_fields), "Folding it.", FP_CORE},
    {FP_FIELD(fp_plan, compile), FP_OBJECT_OF(fp_plan_compile, fp_compile_fields), "Compiling it.",
     FP_CORE},
    {FP_FIELD_AS(NULL, fp_plan, compile), FP_OBJECT_OF(fp_plan_compile, fp_compile_top_fields)},
    {FP_FIELD(fp_plan, run), FP_OBJECT_OF(fp_plan_run, fp_run_fields),
     "Running the folded model in one piece.", FP_CORE},
    {FP_FIELD(fp_plan, graph), FP_OBJECT_OF(fp_plan_graph, fp_graph_fields),
     "The model after folding. Every node and value elsewhere is an id from here.", FP_CORE},
    {FP_FIELD(fp_plan, phases), FP_LIST_OF(FP_OBJECT_OF(fp_plan_phase, phase_fields)),
     "Where the command spent its time."},
    {FP_FIELD(fp_plan, warnings), &fp_json_texts, "As printed on standard error."},
    {0},
};

const fp_json_type fp_json_plan = {FP_JSON_OBJECT, sizeof(fp_plan), .fields = plan_fields};
