/* A plan, indexed for drawing: a few bytes a node and a value. */
#ifndef FP_VIZ_FACTS_VIEW_H
#define FP_VIZ_FACTS_VIEW_H

#include "planner/plan/plan.h"

typedef struct {
    fp_arena *arena; /* for all that a drawing makes */
    const fp_plan *plan;
    const fp_plan_node *nodes;
    const fp_plan_value *values;
    int node_count, step_count;
    const int *step_of;    /* by node; -1 inside a subgraph */
    const int *producer;   /* by value: the node that makes it, or -1 */
    const char **block_of; /* NULL, or by node: the repeat that stands in for its module, or NULL */
    int peak_step;         /* -1 without steps */
    int focus_step;        /* the step to open the graph at: the peak, unless asked otherwise */
    int window_begin, window_steps; /* the steps that charts show */
    bool is_verbose;                /* the summary leaves nothing out */
    int depth;                      /* levels of modules to open; 0 leaves it to the drawing */
} fp_view;

fp_view fp_view_of(fp_arena *arena, const fp_plan *plan);

/* Moves the focus to "peak", a node by name or id, or the worst step of a module. */
FP_MUST_USE fp_status fp_view_focus(fp_view *view, const char *name, fp_error *err);

/* Activations and workspace at a step. */
int64_t fp_step_bytes(const fp_view *view, int step);
/* A chart has at most one column for each step. This gives the worst step of a column. */
int fp_column_step(const fp_view *view, int column, int columns);
/* The column that a step falls in. */
int fp_step_column(const fp_view *view, int step, int columns);

/* Narrows the window to that many of the steps, around one of them. */
fp_view fp_view_around(const fp_view *view, int step, int steps);
/* With so few columns that nearly all of them hold a peak, a chart is one solid block. This then
 * narrows the window to the steps around the peak. */
fp_view fp_view_for_chart(const fp_view *view, int columns);
/* "over 513 steps", or "over steps 90 to 290". */
const char *fp_window_words(const fp_view *view);

/* What memory holds, from the bottom up. What lies below the weights is overhead: it counts
 * only against a budget, and is 0 without one. */
enum { FP_CONTEXT, FP_OTHER_MODELS, FP_SLACK, FP_WEIGHTS, FP_ACTIVATIONS, FP_WORKSPACE, FP_LAYERS };
extern const char *const fp_layer_names[FP_LAYERS];

/* Fills `sizes` for a step, with 0 for what is unknown, and returns their sum. */
int64_t fp_layers_at(const fp_view *view, int step, int64_t sizes[FP_LAYERS]);

/* The module that made a node: from the file, or else from a name such as /a/b.0/Conv, or else
 * its repeat. It does not end in a NUL, and may be empty. */
typedef struct {
    const char *text;
    int length;
    char separator;
} fp_path;

fp_path fp_node_path(const fp_view *view, int node);

/* For a model whose nodes mostly have no module, finds stretches of nodes that repeat, and names
 * each copy "block.N". The result is for `block_of`. */
const char **fp_find_blocks(const fp_view *view);

/* Printable names of at most `limit` characters; an empty name gives way to the id. */
const char *fp_node_words(const fp_view *view, int node, size_t limit);
const char *fp_value_words(const fp_view *view, int value, size_t limit);

/* A node's operator without its domain or overload: "gelu" for aten.gelu.default. */
const char *fp_op_words(const fp_view *view, int node, size_t limit);

/* One that holds no tensor is a node's workspace, or else something that libraries keep. */
bool fp_is_workspace(const fp_view *view, const fp_plan_buffer *buffer);

#endif
