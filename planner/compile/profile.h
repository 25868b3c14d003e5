/* What a compiler is taken to cost. */
#ifndef FP_PLANNER_COMPILE_PROFILE_H
#define FP_PLANNER_COMPILE_PROFILE_H

#include "ir/settings.h"

typedef struct {
    const char *name;
    const char *basis; /* where the figures come from */
    /* Memory while building, in hundredths of the weights, with the module on the device. */
    int64_t host_percent, device_percent;
    int64_t host_base_bytes, device_base_bytes; /* on top, whatever the weights */
    bool folds, folds_constructors;             /* constructors: arange, full and the like */
    bool decomposes_linear;                     /* into a transpose, which folds, and a product */
    bool is_torch_tensorrt; /* as torch_tensorrt.dynamo.compile; its engines share no memory */
    bool only_loads;        /* its build is the runtime's own loading, which the run's plan knows */
    bool uses_card;         /* it builds on one, even for a runtime that does not */

    const char *runtime; /* optional: what runs a .pt2 that it has built */

    /* What differs between releases of Torch-TensorRT. */
    int release;           /* 15 for 2.15; 0 if none was given */
    bool drops_assertions; /* before folding, so that they hold no intermediate result */
    bool decomposes_attention;
    bool shares_results; /* of identical nodes */
    bool keeps_permutes; /* of large stored weights in the graph, so offloading copies none */
} fp_profile;

/* Torch-TensorRT's releases, as in `release`, that first offer trimming, and trim unasked. */
enum { FP_CAN_TRIM_SINCE = 10, FP_TRIMS_SINCE = 15 };

/* Reads "NAME", "NAME,KEY=VALUE,..." or "KEY=VALUE,...". NULL gives the default. */
FP_MUST_USE fp_status fp_profile_parse(const char *text, fp_profile *profile, fp_error *err);

/* Appends a sentence for each thing that the profile assumes. */
void fp_profile_describe(fp_arena *arena, const fp_profile *profile, bool runs_on_host,
                         fp_texts *assumptions);

/* Reads a number such as "2.5" as 250, and returns what follows it; NULL if there is none. */
const char *fp_hundredths_parse(const char *text, int64_t *hundredths);

/* That many hundredths of `bytes`, rounded up. */
int64_t fp_percent_of(int64_t bytes, int64_t percent);

#endif
