/* A plan, indexed for drawing: a few bytes a node and a value. */
#ifndef FP_VIZ_FACTS_VIEW_H
#define FP_VIZ_FACTS_VIEW_H

#include "planner/compile/diff.h"
#include "planner/plan/plan.h"

typedef struct fp_modules fp_modules; /* viz/modules/modules.h */

typedef struct {
    fp_arena *arena; /* for all that a drawing makes */
    const fp_plan *plan;
    const fp_plan_node *nodes;
    const fp_plan_value *values;
    int node_count, step_count;
    const int *step_of;        /* by node; -1 inside a subgraph */
    const int *producer;       /* by value: the node that makes it, or -1 */
    const bool *is_incomplete; /* by step: something of unknown size is alive, and is not counted */
    const fp_modules *modules; /* NULL before fp_find_modules */
    const fp_diff *diff;       /* how it differs from an older plan, or NULL */
    int peak_step;             /* -1 without steps */
    int focus_step;            /* the step to open the graph at: the peak, unless asked otherwise */
    int window_begin, window_steps; /* the steps that charts show */
    bool is_verbose;                /* the summary leaves nothing out */
    const fp_plan_stream *stream;   /* NULL for the run in one piece */
    bool has_overhead;              /* its layers include that; at first, if there is a budget */
    int depth;                      /* levels of modules to open; 0 leaves it to the drawing */
} fp_view;

fp_view fp_view_of(fp_arena *arena, const fp_plan *plan);

/* Activations and workspace at a step. */
int64_t fp_step_bytes(const fp_view *view, int step);
/* A chart has at most one column for each step. This gives the worst step of a column. */
int fp_column_step(const fp_view *view, int column, int columns);
/* What a column shows: its worst step, and the worst of all its steps in an older plan. */
typedef struct {
    int64_t live_bytes, workspace_bytes;
    int64_t old_bytes; /* FP_NO_SIZE without a diff, or if the steps are new */
    bool is_incomplete;
} fp_column;

fp_column fp_column_of(const fp_view *view, int column, int columns);
/* The column that a step falls in. */
int fp_step_column(const fp_view *view, int step, int columns);

/* Narrows the window to that many of the steps, around one of them. */
fp_view fp_view_around(const fp_view *view, int step, int steps);
/* With so few columns that nearly all of them hold a peak, a chart is one solid block. This then
 * narrows the window to the steps around the peak. */
fp_view fp_view_for_chart(const fp_view *view, int columns);
/* "over 513 steps", or "over steps 90 to 290". */
const char *fp_window_words(const fp_view *view);

/* What memory holds, from the bottom up. What lies below the weights is overhead, which
 * is 0 unless the view has it. Only a streamed view has slots. */
enum {
    FP_CONTEXT,
    FP_OTHER_MODELS,
    FP_SLACK,
    FP_WEIGHTS,
    FP_SLOTS,
    FP_ACTIVATIONS,
    FP_WORKSPACE,
    FP_LAYERS
};
extern const char *const fp_layer_names[FP_LAYERS];

/* A view whose layers are those of the run as it is streamed, if it is, and not in one piece. */
fp_view fp_view_streamed(const fp_view *view);
/* Fills `sizes` for a step, with 0 for what is unknown, and returns their sum. */
int64_t fp_layers_at(const fp_view *view, int step, int64_t sizes[FP_LAYERS]);

/* Printable names of at most `limit` characters; an empty name gives way to the id. */
const char *fp_node_words(const fp_view *view, int node, size_t limit);
const char *fp_value_words(const fp_view *view, int value, size_t limit);

/* A node's operator without its domain or overload: "gelu" for aten.gelu.default. */
const char *fp_op_words(const fp_view *view, int node, size_t limit);

/* Printable: "resnet.py:41: x = self.conv(x)", with as much of the code as `limit` leaves room for.
 * It is "" if the export recorded no line, or `node` is -1. */
const char *fp_source_words(const fp_view *view, int node, size_t limit);

/* One that holds no tensor is a node's workspace, or else something that libraries keep. */
bool fp_is_workspace(const fp_view *view, const fp_plan_buffer *buffer);
/* The node that makes the value that a buffer holds, or whose workspace it is; or -1. */
int fp_buffer_maker(const fp_view *view, const fp_plan_buffer *buffer, int value);

#endif
