/* PyTorch's caching allocator on one stream, with its default settings. It never gives a segment
 * back, as long as the card has room. */
#ifndef FP_PLANNER_RUNTIMES_TORCH_CACHING_H
#define FP_PLANNER_RUNTIMES_TORCH_CACHING_H

#include "planner/order/flow.h"

typedef struct fp_chunk fp_chunk;
typedef FP_LIST(fp_chunk *) fp_chunks;

/* Starts as {arena}. */
typedef struct {
    fp_arena *arena;
    int64_t reserved_bytes, allocated_bytes, peak_allocated_bytes;
    fp_chunks pools[2]; /* free chunks, by size and then address: small ones, and large */
    fp_chunk *spare;
} fp_cache;

/* NULL for no bytes. */
fp_chunk *fp_cache_take(fp_cache *cache, int64_t size_bytes);
/* `chunk` may be NULL. */
void fp_cache_free(fp_cache *cache, fp_chunk *chunk);

#endif
