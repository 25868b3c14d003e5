/* Key-value caches, found by structure and never by name. */
#ifndef FP_PLANNER_RUN_CACHE_H
#define FP_PLANNER_RUN_CACHE_H

#include "planner/plan/run.h"

/* One layer's keys or values. */
typedef struct {
    const fp_value *past;    /* an input, or a weight that the model writes */
    const fp_value *present; /* the output that continues it; NULL if it is written in place */
    const fp_node *writer;   /* adds the new positions to a `present`; or NULL */
    const fp_node *obstacle; /* keeps the two from sharing a buffer; or NULL */
    int axis;                /* of the positions */
} fp_cache_tensor;

typedef struct {
    FP_LIST(fp_cache_tensor) tensors;
    struct fp_map *by_value; /* from each past and present to its entry */
} fp_kv_cache;

/* For an inferred model. */
fp_kv_cache fp_find_cache(fp_arena *arena, const fp_model *model);

/* The entry that the value is the past or present of, or NULL. */
const fp_cache_tensor *fp_cache_entry(const fp_kv_cache *cache, const fp_value *value);

/* The larger of its past and present. */
int64_t fp_cache_tensor_bytes(const fp_sized *sized, const fp_cache_tensor *tensor);

/* All but `is_shared`, which depends on the runtime. NULL if there is no cache. */
fp_plan_cache *fp_describe_cache(fp_arena *arena, const fp_sized *sized, const fp_kv_cache *cache);

#endif
