/* The plan's account of compiling: strategies, partitions and advice. */
#ifndef FP_PLANNER_PLAN_COMPILE_H
#define FP_PLANNER_PLAN_COMPILE_H

#include "ir/settings.h"
#include "planner/plan/graph.h"

enum { FP_EAGER, FP_OFFLOAD, FP_FOLDPLAN, FP_STRATEGIES };
enum { FP_PHASE_LOAD, FP_PHASE_FOLD, FP_PHASE_BUILD, FP_PHASE_RUN, FP_PHASES };

extern const char *const fp_strategy_names[FP_STRATEGIES], *const fp_phase_names[FP_PHASES];

/* Is `bytes` over a budget that was given? */
static inline bool fp_exceeds(int64_t bytes, int64_t budget)
{
    return budget != FP_NO_SIZE && bytes > budget;
}

typedef struct {
    int64_t host_bytes, device_bytes;
} fp_plan_peaks;

static inline int64_t fp_bytes_on(fp_plan_peaks peaks, bool is_host)
{
    return is_host ? peaks.host_bytes : peaks.device_bytes;
}

static inline const char *fp_side_name(bool is_host)
{
    return is_host ? "host" : "device";
}

typedef struct {
    int64_t host_peak_bytes, device_peak_bytes;
    fp_verdict fits;
    const char *failed_phase; /* "load", "fold", "build" or "run"; or NULL */
    fp_plan_peaks phases[FP_PHASES];
} fp_plan_strategy;

typedef struct {
    fp_ids nodes; /* a stretch of run.order */
    int64_t weight_bytes, host_peak_bytes, device_peak_bytes;
    int64_t boundary_bytes; /* what crosses the cut after it */
    bool resident;          /* its weights stay where the model runs */
    int arrives_at; /* the step from which they are there; unless resident, until its last step */
} fp_plan_partition;

/* How partitions take turns on a card. The times are rough. */
typedef struct {
    int64_t slots; /* partitions in flight: 2 if one is copied while another runs, else 1 */
    int64_t slot_bytes, resident_bytes;
    int64_t weight_room_bytes;           /* all that weights may take on the card */
    int64_t activation_bytes;            /* with the allocator's slack */
    int64_t staging_bytes, pinned_bytes; /* on the host: a ring of buffers; copies of weights */
    double copy_seconds, compute_seconds, call_seconds;
    const char *bound_by; /* "bus" or "arithmetic" */
} fp_plan_stream;

/* Why no partitions fit. */
typedef struct {
    int node;            /* the one that needs most; -1 if only the slack is too much */
    int64_t group_size;  /* nodes that cannot be parted from it, itself included */
    fp_plan_peaks needs; /* budgets under which partitions would fit */
    int64_t slack_bytes; /* the allocator's part of that */
} fp_plan_misfit;

typedef struct {
    const char *text;     /* a sentence that stands alone, its saving included */
    int64_t saving_bytes; /* FP_NO_SIZE where there is none to give */
    const char *kind;     /* of its most drastic change; docs/advice.md lists them */
    fp_verdict then_fits;
    const fp_texts *command; /* the arguments that carry it out; NULL if foldplan has no part */
} fp_plan_advice;

/* The answer to --fit: the largest values of a dimension, FP_NO_SIZE if none fits. */
typedef struct {
    const char *dim;
    int64_t largest;                 /* for which the plan's `fits` is not false */
    int64_t largest_one_piece;       /* likewise, for `run.fits` */
    const char *label;               /* `dim` for people; a stored plan may lack it and the rest */
    fp_texts sizes, sizes_one_piece; /* the two answers as values for --dim, with what follows */
    const char *limit; /* a clause on what stopped the search short of the budget, or NULL */
} fp_plan_fit;

/* Where the compiler comes from: --compiler, the runtime, or neither. */
typedef enum { FP_COMPILER_NAMED, FP_COMPILER_IMPLIED, FP_COMPILER_ASSUMED } fp_compiler_choice;

/* In the JSON, `partitions`, `residency` and `advice` are top-level keys. */
typedef struct {
    const char *compiler;
    fp_compiler_choice compiler_choice;
    fp_texts assumptions;
    int64_t idle_bytes;   /* the CUDA context and --resident, which the run's figures include */
    int64_t slack_bytes;  /* the allocator's, which each partition's figures include */
    int64_t weight_bytes; /* what the nodes of the folded model read, each once */
    fp_plan_strategy strategies[FP_STRATEGIES];
    FP_LIST(fp_plan_partition) partitions; /* one if no cut is needed; none if none fit */
    bool offloads_pieces;                  /* they are built with the module on the host */
    const fp_plan_misfit *misfit;          /* NULL if there are partitions */
    const char *residency;                 /* "all" or "in_turn"; NULL without partitions */
    int64_t resident_peak_bytes;           /* the device peak with all partitions loaded at once */
    int64_t moved_bytes;                   /* what one run loads, when partitions take turns */
    const fp_plan_stream *stream;          /* NULL unless they do so on a card */
    FP_LIST(fp_plan_advice) advice;
    const fp_plan_fit *fit; /* or NULL */
} fp_plan_compile;

#endif
