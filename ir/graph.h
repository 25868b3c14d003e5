/* The graph: nodes in running order, values with their uses, and subgraphs.
 *
 * Values are linked by pointer, so names are only labels: they may be empty or repeat, and a
 * writer makes them unique where its format needs that. A node in a subgraph points straight at the
 * outer values it reads. Read any field; change links only through the functions here, which keep
 * the use lists right and mark what inference must look at again. */
#ifndef FP_IR_GRAPH_H
#define FP_IR_GRAPH_H

#include "base/arena.h"
#include "ir/attr.h"
#include "ir/site.h"
#include "ir/type.h"

typedef struct fp_expr fp_expr; /* recipe/expr.h */
typedef struct fp_op fp_op;     /* ops/op.h */
typedef struct fp_model fp_model;
typedef struct fp_graph fp_graph;
typedef struct fp_node fp_node;
typedef struct fp_value fp_value;

/* One input slot of a node. */
typedef struct fp_use {
    fp_value *value; /* NULL for an omitted optional input */
    fp_node *node;
    struct fp_use *prev, *next; /* the value's other uses */
} fp_use;

/* What a weight is to the module that an FX graph was exported from. */
typedef enum {
    FP_WEIGHT_BUFFER, /* as the result of a fold is */
    FP_WEIGHT_PARAMETER,
    FP_WEIGHT_UNSAVED_BUFFER, /* non-persistent: it is in no state_dict */
    FP_WEIGHT_CONSTANT,       /* any other tensor or object */
    FP_WEIGHT_TOKEN,          /* it only orders effects, and has neither name nor bytes */
} fp_weight_role;

/* What a file holds for a weight. */
typedef struct {
    /* Its elements, or NULL if they are absent or unreadable (meta, pickled, strings). */
    const fp_expr *data;
    int64_t size_bytes; /* in the file: packed, or sparse; for a view, its whole storage */
    /* Weights with the same non-NULL `storage` are views of one allocation. */
    const void *storage;
    const void *origin;   /* the reader's record, which a writer copies it by; or NULL */
    const fp_node *maker; /* of a short result that a pass stored, and removed; or NULL */
    bool is_sparse;
    bool is_absent; /* its values are in no file: `data` can be planned with, but not read */
    bool is_bound;  /* it has no `origin`, as its elements were bound, merged or converted */
    fp_weight_role role : 8;
    /* FX: its path in the module, "layers.0.bias"; NULL has the writer pick one. */
    const char *name;
} fp_weight;

/* A sequence whose length is known. Its items belong to no graph and have no uses. */
typedef struct {
    int count;
    fp_value **items;
} fp_sequence;

/* What few values have, or many have alike; each is NULL where there is none. A graph may have
 * millions of values, so they and their clones share these. Change one with FP_SET_TRAIT. */
typedef struct {
    const fp_type *given;    /* the user's word on sizes that depend on data */
    const fp_layout *layout; /* NULL when dense in row-major order, or not stated */
    const char *device;      /* FX: "cpu", "cuda:0"; inference fills it in from the operands */
    const fp_dim *number;    /* FX: what a SymInt equals, if that is known */

    /* Set by inference. */
    const fp_dim *elements; /* a short integer tensor's elements, as expressions */
    const fp_sequence *sequence;
} fp_traits;

extern const fp_traits fp_no_traits;

struct fp_value {
    int id;                   /* unique in the model, below model->value_ids, the same in clones */
    bool is_input : 1;        /* listed in graph->inputs; a weight is then only its default */
    bool is_output : 1;       /* listed in graph->outputs */
    bool is_mutable : 1;      /* written in place, directly or through a view: never a constant */
    bool is_rank_doubted : 1; /* set by inference: see fp_infer_doubt_ranks */
    bool requires_grad : 1;   /* FX */
    /* Where in graph->outputs to look for it first; -1 if it is there twice. */
    signed output_place : 24;
    const char *name;
    fp_graph *graph;
    fp_node *producer; /* NULL for inputs and weights */
    const fp_weight *weight;
    fp_use *uses;
    const fp_type *declared; /* as the file states it, or NULL */
    const fp_traits *traits; /* never NULL */
    const void *origin;      /* the reader's record; NULL for a value that a pass made */

    /* Set by inference. */
    fp_type type;
    const fp_expr *constant; /* how to compute it before run time, or NULL */
};

/* How an FX call hands back its outputs. */
typedef enum {
    FP_RETURNS_PLAIN,  /* one value, or a tuple; always a tuple from cond, a loop or a block */
    FP_RETURNS_LIST,   /* one list, as split does */
    FP_RETURNS_BARE,   /* one value, from a higher-order operator */
    FP_RETURNS_NESTED, /* a structure that only `origin` describes */
} fp_returns;

/* As a value's traits, for a node. Change one with FP_SET_NOTE. */
typedef struct {
    fp_site site;
    const char *overload;   /* which of the local functions of that name it calls */
    const char *why_pinned; /* NULL where it is --keep */
    const void *inherited;  /* the `origin` of the node that it was made for */
    const char *kept; /* set by inference: why it is not folded although its inputs are constant */
} fp_notes;

struct fp_node {
    int id;      /* unique in the model, below model->node_ids, the same in clones */
    int version; /* of the operator set that its domain is imported at */
    int input_count, output_count, attr_count;
    unsigned flags : 24; /* of ops/op.h; set by inference */
    bool is_pinned : 1;  /* --keep: passes leave it exactly as it is */
    bool is_stale : 1;   /* inference has yet to see it as it now stands */
    fp_returns returns : 2;
    fp_node *prev, *next;
    fp_graph *graph;
    const char *name;
    const char *domain;    /* "" for ONNX's own; "aten" and so on for FX */
    const char *type;      /* "Conv"; "convolution.default" */
    const fp_attr *attrs;  /* shared between clones */
    const fp_notes *notes; /* never NULL */
    const void *origin;    /* the reader's record; NULL for a node that a pass made */
    const fp_op *op;       /* set by inference; NULL for an operator that we do not know */
    fp_use *inputs;
    fp_value *outputs[]; /* NULL for an omitted optional output */
};

typedef FP_LIST(fp_value *) fp_values;
typedef FP_LIST(fp_node *) fp_nodes;

struct fp_graph {
    fp_model *model;
    fp_node *owner; /* the node whose attribute this is; NULL for the main graph and functions */
    fp_node *first, *last;
    fp_values inputs;
    /* Each belongs to this graph: a reader adds an Identity for an outer value. May repeat. */
    fp_values outputs;
    fp_values weights;
    bool returns_bare; /* FX: its one output as such, not in a tuple */
    const void *origin;
};

/* A model-local function. Attributes in its body may refer to the caller's. */
typedef struct {
    const char *domain, *name, *overload;
    const fp_graph *body;
    int default_count;
    const fp_attr *defaults;
    const void *origin;
} fp_function;

typedef struct {
    const char *domain;
    int version;
} fp_opset;

/* A functional FX graph returns the new contents of a buffer, which are copied in after the call.
 */
typedef struct {
    int output; /* its place among the main graph's outputs */
    int target; /* the id of a weight or input */
} fp_update;

typedef FP_LIST(fp_update) fp_updates;

/* What an FX graph assumes of its inputs' sizes, beyond their ranges. */
typedef struct {
    const char *text;
    fp_dim truth; /* 0 at sizes that the model refuses */
} fp_guard;

typedef enum { FP_ONNX, FP_PT2 } fp_dialect;

struct fp_model {
    fp_arena *arena;
    fp_dims *dims;
    fp_dialect dialect; /* see ops/dialect.h */
    const char *path;
    fp_graph *graph;
    FP_LIST(fp_opset) opsets;
    FP_LIST(fp_function) functions;
    FP_LIST(const char *) files;            /* every file it was read from */
    FP_LIST(const struct fp_file *) opened; /* the same, as io/ holds them */
    const char *cannot_fold;  /* why it can be planned but not written, with the remedy */
    const char *lacks_data;   /* the same, for as long as some weights are absent */
    fp_updates updates;       /* shared between clones */
    FP_LIST(fp_guard) guards; /* likewise */
    bool is_piece; /* cut from a model: it takes its inputs by position, and returns updates too */
    bool is_functional; /* FX: PyTorch has checked that no call writes to its operands */
    bool is_frozen;     /* its dimensions are bound for good, and a writer states what follows */
    bool has_external_data;  /* ONNX: its large weights are, or would be written, in a data file */
    bool has_subgraphs;      /* or once had; if not, nothing need search the nodes for them */
    int node_ids, value_ids; /* for sizing side tables */
    /* Children of `arena`. Each holds one kind of thing, so a walk reads memory in order. */
    fp_arena *node_arena, *slot_arena, *value_arena;
    /* The last that were made, which the next value or node often has too. */
    const fp_traits *latest_traits;
    const fp_notes *latest_notes;
    const void *origin;
};

/* Asks the cache for what lies further on in the same arena. */
static inline void fp_look_ahead(const void *item)
{
    enum { DISTANCE = 2048, LINE = 64, LINES = 3 };
    for (uintptr_t i = 0; i < LINES; i++)
        __builtin_prefetch((const void *)((uintptr_t)item + DISTANCE + i * LINE));
}

/* node->next, for a walk over a whole graph. One over a large graph would otherwise spend most of
 * its time waiting for memory. */
static inline fp_node *fp_node_walk_on(const fp_node *node)
{
    fp_look_ahead(node);
    fp_look_ahead(node->inputs);
    if (node->output_count > 0)
        fp_look_ahead(node->outputs[0]);
    return node->next;
}

#define FP_EACH_NODE(node, graph) \
    for (fp_node *node = (graph)->first; node; node = fp_node_walk_on(node))
#define FP_EACH_USE(use, value) for (fp_use *use = (value)->uses; use; use = use->next)

/* Building. Strings and arrays of attributes are borrowed, and must outlive the model. */

/* A model with an empty main graph. */
fp_model *fp_model_new(fp_arena *arena, fp_dialect dialect, const char *path);
/* Has all that is added to a new model or clone go into `arena`. */
void fp_model_set_arena(fp_model *model, fp_arena *arena);
/* The version at which the model imports a domain, or 0. */
int fp_model_opset(const fp_model *model, const char *domain);
fp_graph *fp_graph_new(fp_model *model, fp_node *owner);
fp_value *fp_value_new(fp_graph *graph, const char *name);
/* A value that is in no graph, such as an attribute's tensor. `weight` may be NULL. */
fp_value *fp_value_apart(fp_arena *arena, fp_type type, const fp_weight *weight);
/* A name for a value that is made from `source`. */
const char *fp_derived_name(const fp_value *source, const char *role);
void fp_graph_add_input(fp_graph *graph, fp_value *value);
void fp_graph_add_output(fp_graph *graph, fp_value *value);
/* Makes a value a weight of its graph, cutting it loose from its producer if it has one. */
void fp_value_set_weight(fp_value *value, const fp_weight *weight);

/* A node with empty slots, placed before `before`, or last if that is NULL. */
fp_node *fp_node_new(fp_graph *graph, fp_node *before, const char *domain, const char *type,
                     int input_count, int output_count);
void fp_node_set_input(fp_node *node, int index, fp_value *value);
/* Takes the value from its former producer, whose slot becomes empty. */
void fp_node_set_output(fp_node *node, int index, fp_value *value);
/* Gives a new node the site, and in the file the stack trace, of the node that it was made for. */
void fp_node_inherit(fp_node *node, const fp_node *made_for);

/* Editing. */

void fp_value_set_traits(fp_value *value, const fp_traits *traits);
void fp_node_set_notes(fp_node *node, const fp_notes *notes);

#define FP_SET_TRAIT(value, field, ...)       \
    do {                                      \
        fp_traits traits_ = *(value)->traits; \
        traits_.field = (__VA_ARGS__);        \
        fp_value_set_traits(value, &traits_); \
    } while (0)

#define FP_SET_NOTE(node, field, ...)     \
    do {                                  \
        fp_notes notes_ = *(node)->notes; \
        notes_.field = (__VA_ARGS__);     \
        fp_node_set_notes(node, &notes_); \
    } while (0)

void fp_node_pin(fp_node *node, const char *why);
void fp_node_resize_inputs(fp_node *node, int input_count);
/* Unlinks a node and its subgraphs from what they read. Its `prev`, `next` and inputs stay
 * readable, so a folded value can still tell what it was made from. */
void fp_node_remove(fp_node *node);
/* Places a node before `before` (or last) in `graph`, which then owns its outputs. */
void fp_node_move(fp_node *node, fp_graph *graph, fp_node *before);
/* Makes the readers of `old` read `new`. If `old` is a graph output, `new` takes over its place
 * and name where it can; where it cannot (it is an input, an output, an outer value, or a sparse or
 * named weight), `old` stays an output and the result is false. */
bool fp_value_forward(fp_value *old, fp_value *new);
/* Has inference look again at all that reads the value. */
void fp_value_touch(const fp_value *value);
/* Frees what has been removed from a clone, the makers of its weights included. The other nodes and
 * values move, so no pointer to one may be kept across this call; ids and all orders stay. */
void fp_model_compact(fp_model *model);

/* Asking. */

/* NULL if omitted or past the end. */
static inline fp_value *fp_node_input(const fp_node *node, int index)
{
    return index >= 0 && index < node->input_count ? node->inputs[index].value : NULL;
}
static inline fp_value *fp_node_output(const fp_node *node, int index)
{
    return index >= 0 && index < node->output_count ? node->outputs[index] : NULL;
}
/* Its index among its node's inputs. */
static inline int fp_use_place(const fp_use *use)
{
    return (int)(use - use->node->inputs);
}

/* Is it this operator of ONNX's own domain? */
bool fp_node_is(const fp_node *node, const char *type);
/* Its name, or failing that its first output's, for messages. */
const char *fp_node_label(const fp_node *node);
/* "node 'head' (Flatten)". */
const char *fp_node_text(fp_arena *arena, const fp_node *node);
/* The node's subgraphs in attribute order; NULL past the last. */
static inline fp_graph *fp_node_subgraph(const fp_node *node, int index)
{
    for (int i = 0; i < node->attr_count && node->graph->model->has_subgraphs; i++) {
        const fp_attr *attr = &node->attrs[i];
        if (attr->kind != FP_ATTR_GRAPHS)
            continue;
        if (index < attr->count)
            return attr->graphs[index];
        index -= attr->count;
    }
    return NULL;
}
/* Appends, once each, the values that the node reads: its inputs, and what its subgraphs take
 * from outside. */
void fp_node_reads(fp_arena *arena, const fp_node *node, fp_values *reads);
/* FX: the device that it is given, or else that of the other values of a node that it meets. */
const char *fp_value_device(const fp_value *value);
static inline bool fp_weight_is_folded(const fp_weight *weight)
{
    return !weight->origin && !weight->is_bound;
}
/* Graph outputs count as read. */
static inline bool fp_value_is_read(const fp_value *value)
{
    return value && (value->uses || value->is_output);
}
/* The node that reads it, if there is exactly one use and it is not a graph output. */
fp_node *fp_value_only_reader(const fp_value *value);
/* The node that made a value before it was folded, or NULL. `makers` is a table by value id. */
const fp_node *fp_value_maker(const fp_value *value, const fp_node *const *makers);
/* Nodes, those of subgraphs included. */
int64_t fp_graph_count_nodes(const fp_graph *graph);
/* Appends the graph and all graphs within it, outer before inner. */
typedef FP_LIST(fp_graph *) fp_graphs;
void fp_graph_collect(fp_arena *arena, fp_graph *graph, fp_graphs *graphs);

/* Sorts this graph and its subgraphs so that values are made before they are read, keeping the
 * given order where it allows. Fails on a cycle. */
FP_MUST_USE fp_status fp_graph_sort(fp_graph *graph, fp_error *err);
/* Checks links, scopes and order. Sanitizer and fuzzer builds do so after the passes. */
FP_MUST_USE fp_status fp_graph_verify(const fp_graph *graph, fp_error *err);

/* Copying. */

/* A copy to edit, with the same ids. It borrows from `model`, which must outlive it. */
fp_model *fp_model_clone(fp_arena *arena, const fp_model *model);
/* The struct alone, with its outputs: nothing links to it. (FP_COPY would leave those out.) */
fp_node *fp_node_likeness(fp_arena *arena, const fp_node *node);
/* A copy of a node without subgraphs, on other inputs. Nothing is known of its outputs. */
fp_node *fp_node_copy(const fp_node *node, fp_node *before, fp_value *const *inputs);
/* Copies the weights and nodes of `body`, with fresh ids, into `graph` before `before`. The body's
 * inputs become `inputs`, and outer values stay as they are. `outputs` receives the counterparts of
 * the body's outputs. */
void fp_graph_splice(fp_graph *graph, fp_node *before, const fp_graph *body,
                     fp_value *const *inputs, fp_value **outputs);
/* Replaces bound symbols in every declared type and layout, and marks all nodes stale. */
void fp_model_bind(fp_model *model, const fp_bindings *bindings);

#endif
