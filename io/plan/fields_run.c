/* The keys under "run". */
#include "io/plan/fields.h"

static const fp_schema_field step_fields[] = {
    {FP_FIELD(fp_plan_step, live_bytes), &fp_schema_size,
     "Tensors other than weights, while the step's node runs."},
    {FP_FIELD(fp_plan_step, workspace_bytes), &fp_schema_size,
     "What the node takes on top of that."},
    {FP_FIELD(fp_plan_step, workspace_cause), &fp_schema_text_or_null, "What it is for."},
    {FP_FIELD(fp_plan_step, workspace_basis), &fp_schema_text_or_null,
     "exact, queried, estimated or declared."},
    {0},
};

static const fp_schema_field buffer_fields[] = {
    {FP_FIELD(fp_plan_buffer, values), &fp_schema_values,
     "Views and in-place results share a buffer. Empty for a workspace.", FP_CORE},
    {FP_FIELD(fp_plan_buffer, size_bytes), &fp_schema_size, "Aligned.", FP_CORE},
    {FP_FIELD(fp_plan_buffer, first), &fp_schema_step, "The first step that holds it.", FP_CORE},
    {FP_FIELD(fp_plan_buffer, last), &fp_schema_step, "The last, inclusive.", FP_CORE},
    {FP_FIELD(fp_plan_buffer, offset), &fp_schema_size, "In the arena.", FP_CORE},
    {0},
};

static const fp_schema_field unknown_fields[] = {
    {FP_FIELD(fp_plan_unknown, value), &fp_schema_value_or_null,
     "The value; null for a node that neither reads nor makes one.", FP_CORE},
    {FP_FIELD(fp_plan_unknown, reason), &fp_schema_text, "One sentence about its size.", FP_CORE},
    {0},
};

static const fp_schema_type remarks = {FP_SCHEMA_LIST, sizeof(fp_plan_remarks),
                                       .item = FP_OBJECT_OF(fp_plan_unknown, unknown_fields)};

const fp_schema_field fp_run_fields[] = {
    {FP_FIELD(fp_plan_run, runtime), &fp_schema_text, "As --runtime names it."},
    {FP_FIELD(fp_plan_run, note), &fp_schema_text_or_null,
     "What that name stands for, or that its figures are not measured."},
    {FP_FIELD_AS("on_host", fp_plan_run, is_on_host), &fp_schema_bool,
     "It is held against the host budget, not the device budget."},
    {FP_FIELD(fp_plan_run, fits), &fp_schema_verdict, "Does it fit in one piece?", FP_CORE},
    {FP_FIELD(fp_plan_run, weight_bytes), &fp_schema_size, "After folding.", FP_CORE},
    {FP_FIELD(fp_plan_run, activation_peak_bytes), &fp_schema_size,
     "Inputs, outputs and workspace included.", FP_CORE},
    {FP_FIELD(fp_plan_run, peak_bytes), &fp_schema_size, "Weights and the activation peak.",
     FP_CORE},
    {FP_FIELD(fp_plan_run, context_bytes), &fp_schema_size,
     "The CUDA context; the verdict adds it."},
    {FP_FIELD(fp_plan_run, slack_bytes), &fp_schema_size,
     "What the allocator holds beyond the peak; the verdict adds it."},
    {FP_FIELD(fp_plan_run, spare_bytes), &fp_schema_size,
     "The part of the slack that a tighter budget would make the allocator do without."},
    {FP_FIELD(fp_plan_run, allocated_bytes), &fp_schema_size,
     "The peak as the allocator counts it, with its rounding."},
    {FP_FIELD(fp_plan_run, reserved_bytes), &fp_schema_size,
     "All that the allocator takes, weights included. Without resident_bytes, the peak and the "
     "slack."},
    {FP_FIELD(fp_plan_run, resident_bytes), &fp_schema_size,
     "For a runtime on the CPU: the peak resident memory that loading and three calls add, inputs "
     "included."},
    {FP_FIELD(fp_plan_run, load_bytes), &fp_schema_size,
     "The host's peak while the runtime loads the model."},
    {FP_FIELD(fp_plan_run, library_bytes), &fp_schema_size,
     "The part of the peak that cuBLAS keeps between nodes."},
    {FP_FIELD(fp_plan_run, peak_basis), &fp_schema_text_or_null,
     "As workspace_basis, for the peak."},
    {FP_FIELD(fp_plan_run, context_basis), &fp_schema_text_or_null, "Likewise for the context."},
    {FP_FIELD(fp_plan_run, peak_node), &fp_schema_node_or_null, "It runs at the peak.", FP_CORE},
    {FP_FIELD(fp_plan_run, peak_step), &fp_schema_step_or_null, "Its place in the order."},
    {FP_FIELD(fp_plan_run, lower_bound_bytes), &fp_schema_size,
     "For activation_peak_bytes, over all orders.", FP_CORE},
    {FP_FIELD(fp_plan_run, given_order_peak_bytes), &fp_schema_size,
     "activation_peak_bytes in the model's own order."},
    {FP_FIELD(fp_plan_run, arena_bytes), &fp_schema_size, "The end of the highest buffer.",
     FP_CORE},
    {FP_FIELD(fp_plan_run, iterations), &fp_schema_count,
     "The figures are those of the last of this many calls."},
    {FP_FIELD(fp_plan_run, growth_bytes), &fp_schema_size, "What each further call adds."},
    {FP_FIELD(fp_plan_run, breaks_at_call), &fp_schema_size,
     "The first call, from 1, that passes the budget."},
    {FP_FIELD(fp_plan_run, unknown), &remarks,
     "Values left out of the figures, which are then too low.", FP_CORE},
    {FP_FIELD(fp_plan_run, bounded), &remarks,
     "Values counted at the most that the data could make of them."},
    {FP_FIELD(fp_plan_run, oversized), &remarks, "Values larger than any machine."},
    {FP_FIELD(fp_plan_run, order), &fp_schema_nodes, "The main graph's nodes; steps index it.",
     FP_CORE},
    {FP_FIELD(fp_plan_run, steps), FP_LIST_OF(FP_OBJECT_OF(fp_plan_step, step_fields)),
     "Memory at each step."},
    {FP_FIELD(fp_plan_run, buffers), FP_LIST_OF(FP_OBJECT_OF(fp_plan_buffer, buffer_fields)),
     "One for each allocation that is not a weight.", FP_CORE},
    {0},
};
